package reconcile

import (
	"context"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
)

// Check tries every check once. It changes nothing on the hosts, and needs no lock.
// The decision is Fail when a check fails.
func (e *Engine) Check(ctx context.Context) (Result, error) {
	if err := e.Journal.Verify(); err != nil {
		return Result{}, err
	}
	eval, err := e.evaluateNow(ctx)
	if err != nil {
		return Result{}, err
	}
	session, err := e.connector.open(eval.built, eval.built.Inventory)
	if err != nil {
		return Result{}, err
	}
	defer session.close()
	e.warnOfGuesses(session)
	checks, err := e.prepareChecks(eval, session)
	if checks == nil {
		return Result{}, err
	}
	// A key that cannot be trusted fails that host's check, and the others go on.
	_ = session.hosts.Verify(ctx, checks.hosts)
	failed := run.TryChecks(ctx, checks.options, checks.run, eval.record)
	return Result{Checks: checks.run.Steps, Decision: checksDecision(failed)}, nil
}

// checkInPlaceOfRun tells an operator whose apply ran nothing whether the hosts are well.
func (op *operation) checkInPlaceOfRun(ctx context.Context) error {
	if !op.request.Trigger.Interactive || len(op.result.Runs) > 0 {
		return nil
	}
	checks, err := op.engine.prepareChecks(op.eval, op.session)
	if checks == nil {
		return err
	}
	if err := op.session.hosts.Verify(ctx, checks.hosts); err != nil {
		return op.holdOnNewKeys(err)
	}
	failed := run.AwaitChecks(ctx, checks.options, checks.run, op.eval.record)
	op.result.Checks = checks.run.Steps
	if ctx.Err() != nil {
		return failed
	}
	op.result.Decision = checksDecision(failed)
	return nil
}

func checksDecision(failed error) gate.Decision {
	if failed == nil {
		return gate.Decision{Action: gate.Nothing}
	}
	return gate.Decision{Action: gate.Fail, Reason: failed.Error(), Err: failed}
}

// preparedChecks are a pipeline's checks, rehearsed for use outside any run.
type preparedChecks struct {
	run     *plan.Run
	options run.Options
	hosts   []*inventory.Host
}

// prepareChecks gives nil for a pipeline that has none.
func (e *Engine) prepareChecks(eval *evaluation, session *session) (*preparedChecks, error) {
	checks := plan.ScheduleChecks(eval.plan, targets.Stages(e.pipeline))
	if len(checks.Steps) == 0 {
		return nil, nil
	}
	options, err := e.runOptions(eval, session, checks, eval.desired)
	if err != nil {
		return nil, err
	}
	selections, err := options.Inventory.Rehearse(e.pipeline, checks, eval.record)
	if err != nil {
		return nil, err
	}
	return &preparedChecks{run: checks, options: options, hosts: options.Inventory.HostsInUse(checks, selections)}, nil
}
