package reconcile

import (
	"context"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
)

// Repair runs the unhealthy steps, if a check that had passed keeps failing and
// the repair block allows it. The failing checks then gate the run.
func (e *Engine) Repair(ctx context.Context) (Result, error) {
	due, err := e.Verdicts.RepairDue(time.Now())
	if len(due.Checks) == 0 || !e.pipeline.Window.Admits([]string{plan.Unhealthy}, time.Now()) {
		return Result{}, err
	}
	op := &operation{engine: e, reconciles: true}
	return op.perform(ctx,
		op.finishOpenRun,
		op.readState,
		op.connect,
		op.decide,
		op.runRepair,
	)
}

// runRepair gives way to a change, which the daemon's next turn takes up.
func (op *operation) runRepair(ctx context.Context) error {
	if op.result.Decision.Action != gate.Nothing || op.session == nil {
		return nil
	}
	verdicts := op.engine.Verdicts
	due, err := verdicts.RepairDue(time.Now())
	if len(due.Checks) == 0 {
		return err
	}
	if err := verdicts.CountRepair(time.Now()); err != nil {
		return err
	}
	return op.startRun(ctx, plan.ScheduleRepair(op.eval.plan, targets.Stages(op.engine.pipeline), due.Checks, due.Hosts), "")
}
