package reconcile

import (
	"context"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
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
	session, err := e.connector.open(eval.built, eval.built.Inventory, eval.checkouts)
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
	store := op.engine.Journal
	if err := store.Withdraw(journal.StopChecks); err != nil {
		return err
	}
	op.engine.saveFinding(gate.Finding{Kind: gate.Checking})
	checking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer run.WatchRequest(store, journal.StopChecks, func() { stop(provision.ErrCancelled) })()

	failed := run.AwaitChecks(checking, checks.options, checks.run, op.eval.record)
	op.result.Checks = checks.run.Steps
	if ctx.Err() != nil {
		return failed
	}
	op.result.Decision = checksDecision(failed)
	return nil
}

// stopChecks cancels a diff, or an apply that only awaits its checks. They are in no
// run, so the one that it gives has no ID.
func (e *Engine) stopChecks(ctx context.Context) (*plan.Run, error) {
	checking := func() bool {
		finding, err := e.Journal.Finding()
		return err == nil && finding.Kind == gate.Checking && e.Journal.Locked() || e.Journal.Diffing()
	}
	if !checking() {
		return nil, conflict("no run is under way, so there is nothing to cancel")
	}
	e.auditOrWarn(ctx, journal.Entry{Action: "cancel", Subject: "the checks or the diff"})
	if err := e.Journal.Ask(journal.StopChecks); err != nil {
		return nil, err
	}
	for checking() {
		if err := wait.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
	return &plan.Run{Result: plan.Cancelled}, e.Journal.Withdraw(journal.StopChecks)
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
