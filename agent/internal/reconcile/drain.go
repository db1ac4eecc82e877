package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
)

// Drain runs the drain steps on live hosts, which are skipped from then on.
func (e *Engine) Drain(ctx context.Context, hosts []string) (Result, error) {
	op := &operation{engine: e, request: command()}
	return op.perform(ctx,
		op.restoreJournal,
		op.finishOpenRun,
		op.readState,
		op.connect,
		op.stopIfPausedOrHeld, // a drain pushes the desired inventory, which a hold keeps back
		op.requireApplied(hosts),
		op.runDrain(hosts),
	)
}

// Undrain lets steps and checks reach drained hosts again. It starts no run.
func (e *Engine) Undrain(ctx context.Context, hosts []string) (Result, error) {
	op := &operation{engine: e, request: command()}
	return op.perform(ctx,
		op.restoreJournal,
		op.finishOpenRun,
		op.readState,
		op.connect,
		op.requireApplied(hosts),
		op.clearDrained(hosts),
	)
}

func (op *operation) stopIfPausedOrHeld(context.Context) error {
	if err := op.takeApprovals(); err != nil {
		return err
	}
	facts, err := op.engine.facts(op.eval)
	switch {
	case err != nil:
		return err
	case facts.Paused:
		op.result.Decision = gate.WaitForResume()
	case facts.Hold != nil:
		op.result.Decision = gate.HeldBy(facts.Hold)
	}
	return nil
}

func (op *operation) requireApplied(names []string) item {
	return func(context.Context) error {
		hosts := op.eval.built.Inventory.ByName()
		known := op.eval.record.Counterparts(op.eval.desired)
		for _, name := range names {
			if hosts[name] == nil {
				return noSuchHost(name)
			}
			if known[name] == nil {
				return conflict("no run has touched " + name + ", so there is nothing to drain it from; " +
					"if it is part of the cluster, run `muster adopt` first")
			}
		}
		return nil
	}
}

func noSuchHost(name string) error {
	return notFound(fmt.Sprintf("there is no host %q in the inventory; `muster hosts` lists them", inventory.Printable(name)))
}

func (op *operation) runDrain(hosts []string) item {
	return func(ctx context.Context) error {
		leaving := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return slices.Contains(op.eval.plan.Drained, name) })
		if len(leaving) == 0 {
			op.engine.observe.Notice("already drained: " + plan.Summarise(hosts))
			return nil
		}
		drain := plan.ScheduleDrain(op.eval.plan, targets.Stages(op.engine.pipeline), leaving)
		if len(drain.Steps) == 0 {
			return fmt.Errorf(`no step has on = ["drain"], so nothing would take %s out of the cluster; add one, `+
				"or use the inventory block's skip to leave hosts alone", plan.Summarise(leaving))
		}
		if err := op.audit(ctx, "drain", strings.Join(leaving, ", ")); err != nil {
			return err
		}
		return op.startRun(ctx, drain, "")
	}
}

func (op *operation) clearDrained(hosts []string) item {
	return func(ctx context.Context) error {
		for _, name := range hosts {
			if !slices.Contains(op.eval.plan.Drained, name) {
				return conflict(name + " is not drained; `muster status` lists the hosts that are")
			}
		}
		if err := op.audit(ctx, "undrain", strings.Join(hosts, ", ")); err != nil {
			return err
		}
		err := op.engine.Journal.EditRecord(func(record *plan.Record) { record.SetDrained(op.eval.desired, hosts, false) })
		if err != nil {
			return err
		}
		op.changed = true
		return op.session.replica.Push(ctx)
	}
}
