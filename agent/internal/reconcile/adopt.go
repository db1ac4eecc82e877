package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/prose"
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
			op.connectToOverwrite,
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

// connectToOverwrite only warns, since an adoption stands without the bastion.
func (op *operation) connectToOverwrite(ctx context.Context) error {
	if op.eval.invalid != nil {
		return op.eval.invalid
	}
	if err := op.lockBastion(ctx); err != nil {
		op.disconnect()
		op.unreached = err
		return nil //nolint:nilerr // it is kept for the warning
	}
	replica := op.session.replica
	state, _, err := replica.Compare(ctx)
	var unfinished []*plan.Run
	if err == nil && state == journal.Ahead {
		unfinished, err = replica.GiveUp(ctx)
	}
	if err != nil {
		op.engine.observe.Warn("adopt overwrites the bastion's copy of the journal, which cannot be read: " + err.Error())
	}
	for _, run := range unfinished {
		standing := "has not ended, and its step may still be running"
		if !run.IsOpen() {
			standing = "did not pass (" + cmp.Or(run.Error, run.Result) + ")"
		}
		op.engine.observe.Warn("the bastion has run " + run.ID + ", which " + standing + ". Adopt overwrites that, " +
			"so the work that the run left undone counts as done; `muster apply --force` runs the update steps again")
	}
	return nil
}

func (op *operation) lockBastion(ctx context.Context) (err error) {
	op.session, err = op.engine.connector.open(op.eval.built, op.eval.built.Inventory, op.eval.checkouts)
	if err != nil {
		return err
	}
	busy, err := op.session.lock(ctx, false)
	if busy != "" {
		return errors.New(busy)
	}
	return err
}

func (op *operation) recordAdoption(ctx context.Context) error {
	// Ctrl-C during the wait for the bastion must adopt nothing.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := op.audit(ctx, "adopt", prose.Count(len(op.eval.built.Inventory.Hosts), "host")); err != nil {
		return err
	}
	if err := op.leaveCode(true); err != nil {
		return err
	}
	if err := op.editRecord(op.eval.adoptInto); err != nil {
		return err
	}
	return op.eval.writeFile(op.eval.built.Inventory)
}

// adoptInto makes a record say that the evaluated state is applied.
func (e *evaluation) adoptInto(record *plan.Record) {
	record.Accept(e.desired, time.Now())
	everywhere := append(plan.HostNames(e.built.Inventory.Hosts), plan.Controller)
	for _, stage := range e.pipeline.Stages {
		if stage.Once && setsUp(stage) {
			record.PassOnce(stage.Name, everywhere)
		}
	}
}

// setsUp reports whether hosts that are in service must have been through the step.
func setsUp(stage *config.Stage) bool {
	return slices.ContainsFunc(stage.On, func(event string) bool {
		return event == plan.Create || event == plan.Add || event == plan.Update
	})
}

func (op *operation) publishAdoption(ctx context.Context) error {
	err := op.unreached
	if op.session != nil {
		if err = op.session.hosts.Publish(ctx, op.eval.built.Inventory); err == nil {
			err = op.session.replica.Push(ctx)
		}
	}
	if err != nil {
		op.engine.observe.Warn("adopted here, but the inventory and the journal's copy could not be put in place: " + err.Error())
	}
	return nil
}
