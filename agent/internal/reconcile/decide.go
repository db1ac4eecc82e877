package reconcile

import (
	"context"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// decide asks the gate what to do about the state.
func (op *operation) decide(ctx context.Context) error {
	if err := op.takeApprovals(); err != nil {
		return err
	}
	facts, err := op.engine.facts(op.eval)
	if err != nil {
		return err
	}
	op.result.Decision = gate.Decide(facts, op.request.Trigger)
	if op.result.Decision.Action == gate.Held {
		op.shareKey(ctx)
	}
	if action := op.result.Decision.Action; action == gate.Held || action == gate.Fail {
		// A poke asks only for a look, which it has had. A retry waits for its run.
		return op.engine.Journal.Withdraw(op.pokes...)
	}
	return nil
}

// facts reads what the gate needs to know.
func (e *Engine) facts(eval *evaluation) (gate.Facts, error) {
	hold, err := e.standingHold(eval)
	if err != nil {
		return gate.Facts{}, err
	}
	last, err := e.Journal.LatestChange()
	if err != nil {
		return gate.Facts{}, err
	}
	facts := gate.Facts{
		Plan: eval.plan, Invalid: eval.invalid, Hold: hold, LastChange: last,
		Delay: e.delay(eval), Paused: e.Journal.IsPaused(), EmptyJournal: e.Journal.Empty(),
	}
	finding, err := e.Journal.Finding()
	if finding.Hold.FoundByConnecting() {
		facts.Found = finding.Hold
		facts.FoundApproved = e.Journal.Asked(journal.Approval(finding.Hold.ID))
	}
	return facts, err
}

// standingHold is the hold that an evaluation gives cause for, or nil.
func (e *Engine) standingHold(eval *evaluation) (*gate.Hold, error) {
	latest, err := e.Journal.Latest()
	if err != nil {
		return nil, err
	}
	return eval.change().Hold(latest, e.Journal.Approvals()), nil
}

// delay is nil unless the change would have to wait now, for promotion or for the window.
func (e *Engine) delay(eval *evaluation) *gate.Hold {
	if eval.promotion.blocks && len(eval.plan.Events) > 0 {
		hold := *eval.promotion.hold
		hold.Changes = eval.plan.Changes
		hold.Forced = eval.forced
		return &hold
	}
	if e.pipeline.Window == nil {
		return nil
	}
	return eval.change().WindowHold(e.pipeline.Window, time.Now(), e.Journal.Approvals())
}

// takeApprovals moves the approval of an unknown outcome into its run, and
// withdraws those that the state has left behind.
func (op *operation) takeApprovals() error {
	store := op.engine.Journal
	latest, err := store.Latest()
	if err != nil {
		return err
	}
	if latest != nil && latest.Result == plan.Unknown && store.Asked(journal.Approval(gate.UnknownHoldID(latest))) {
		latest.Result = plan.Failed
		latest.Approved = true
		if err := store.SaveRun(latest); err != nil {
			return err
		}
		// The run has the approval, so the hold must not outlive the request.
		op.engine.saveFinding(gate.Finding{Kind: gate.Due})
		if err := store.Spend(gate.UnknownHoldID(latest)); err != nil {
			return err
		}
	}
	finding, err := store.Finding()
	if err != nil {
		return err
	}
	return store.WithdrawApprovals(op.eval.change().StaleApprovals(op.approvals, finding.Hold)...)
}

// shareKey leaves the journal's key on the bastion when the very first change is
// held. The hold's ID depends on it, and the approval may come from another runner.
func (op *operation) shareKey(ctx context.Context) {
	if op.session == nil || !op.engine.Journal.Empty() {
		return
	}
	if err := op.session.replica.Push(ctx); err != nil {
		op.engine.observe.Warn(err.Error())
	}
}
