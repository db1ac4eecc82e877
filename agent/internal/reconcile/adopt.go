package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/wait"
)

// Adopt records the present inventory as applied, and runs nothing. It outwaits a
// daemon's look at the state, but not a run.
func (e *Engine) Adopt(ctx context.Context) (Result, error) {
	op := &operation{engine: e, request: command()}
	op.request.Force = true // so that no host is left waiting after an upgrade
	for {
		result, err := op.attempt(ctx,
			op.refuseOpenRun,
			op.recordReplacements,
			op.readState,
			op.recordAdoption,
			op.noteAppliedFiles,
			op.publishAdoption,
		)
		if err != nil || !result.Decision.WaitsFor(gate.Busy) {
			return result, err
		}
		if open, _ := e.Journal.OpenRun(); open != nil {
			return Result{}, conflict("run " + open.ID + " is under way; wait for it, or end it with `muster cancel`")
		}
		if err := wait.Sleep(ctx, lockPoll); err != nil {
			return Result{}, err
		}
	}
}

func (op *operation) refuseOpenRun(context.Context) error {
	open, err := op.engine.Journal.OpenRun()
	if open == nil {
		return err
	}
	return conflict("run " + open.ID + " is still open; finish it with `muster apply` or end it with `muster cancel`")
}

func (op *operation) recordAdoption(context.Context) error {
	eval := op.eval
	if eval.invalid != nil {
		return eval.invalid
	}
	if err := op.leaveCode(true); err != nil {
		return err
	}
	everywhere := append(plan.HostNames(eval.built.Inventory.Hosts), plan.Controller)
	err := op.editRecord(func(record *plan.Record) {
		record.Accept(eval.desired, time.Now())
		for _, stage := range op.engine.pipeline.Stages {
			if stage.Once && setsUp(stage) {
				record.PassOnce(stage.Name, everywhere)
			}
		}
	})
	if err != nil {
		return err
	}
	return eval.writeFile(eval.built.Inventory)
}

// setsUp reports whether hosts that are in service must have been through the step.
func setsUp(stage *config.Stage) bool {
	return slices.ContainsFunc(stage.On, func(event string) bool {
		return event == plan.Create || event == plan.Add || event == plan.Update
	})
}

// publishAdoption only warns, since the adoption stands without the bastion.
func (op *operation) publishAdoption(ctx context.Context) error {
	if err := op.overwriteBastion(ctx); err != nil {
		op.engine.observe.Warn("adopted here, but the inventory and the journal's copy could not be put in place: " + err.Error())
	}
	return nil
}

func (op *operation) overwriteBastion(ctx context.Context) (err error) {
	inv := op.eval.built.Inventory
	op.session, err = op.engine.connector.open(op.eval.built, inv, op.eval.checkouts)
	if err != nil {
		return err
	}
	busy, err := op.session.lock(ctx, false)
	if err != nil {
		return err
	}
	if busy != "" {
		return errors.New(busy)
	}
	if err := op.session.hosts.Publish(ctx, inv); err != nil {
		return err
	}
	return op.session.replica.Push(ctx)
}
