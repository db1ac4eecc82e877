package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// Approve records the approval of the held change, for the daemon or the next
// Apply. That change must be the one that id names, or with no id the one that was
// last reported as held: the operator has seen no other. It needs no lock.
//
// The decision is Held, with the hold that has been approved, unless something must
// be waited for first. A host that shows a new key counts as replaced.
func (e *Engine) Approve(ctx context.Context, id string) (gate.Decision, error) {
	return e.approve(ctx, id, false)
}

// ApproveSameMachine is Approve for hosts whose key alone has changed.
func (e *Engine) ApproveSameMachine(ctx context.Context, id string) (gate.Decision, error) {
	return e.approve(ctx, id, true)
}

func (e *Engine) approve(ctx context.Context, id string, sameMachine bool) (gate.Decision, error) {
	if err := e.Journal.Verify(); err != nil {
		return gate.Decision{}, err
	}
	reported, err := e.Journal.Finding()
	if err != nil {
		return gate.Decision{}, err
	}
	reported.Hold = cmp.Or(reported.Hold, reported.Awaited)
	if e.Journal.Empty() && reported.Hold == nil && e.pipeline.Bastion == config.OnBastion {
		// On a new CI runner, what is held follows from the bastion's journal.
		op := &operation{engine: e, request: command()}
		result, err := op.perform(ctx, op.restoreJournal)
		if err != nil || result.Decision.Action == gate.Wait {
			return result.Decision, err
		}
		reported.Hold = result.Decision.Hold
	}
	hold, eval, err := e.presentHold(ctx, reported.Hold)
	if err != nil {
		return gate.Decision{}, err
	}
	if eval != nil && eval.promotion.hold != nil && eval.promotion.hold.ID == id {
		hold = eval.promotion.hold
	}
	if err := e.requireSeen(hold, reported.Hold, id); err != nil {
		return gate.Decision{}, err
	}
	if sameMachine && len(hold.Keys) == 0 {
		return gate.Decision{}, conflict("the held change " + hold.ID + " is not about host keys; approve it without --same-machine")
	}
	e.warnIfItCannotRun(eval)
	entry := journal.Entry{Action: "approve", Subject: hold.ID, Guards: hold.GuardNames()}
	settleKeys := e.declareReplaced
	if sameMachine {
		entry.Subject += ", as the same machine"
		settleKeys = e.declareSame
	}
	if err := e.audit(ctx, entry); err != nil {
		return gate.Decision{}, err
	}
	if err := settleKeys(hold); err != nil {
		return gate.Decision{}, err
	}
	if eval != nil && !hold.EndsByItself() {
		if delay := e.delay(eval); delay != nil {
			e.observe.Warn(delay.Message())
		}
	}
	actor := ActorOf(ctx)
	return gate.HeldBy(hold), e.Journal.Approve(plan.Approval{Hold: hold.ID, By: actor.called(), Time: time.Now().UTC(), Reason: actor.Reason})
}

// warnIfItCannotRun takes nil for a state that could not be read.
func (e *Engine) warnIfItCannotRun(eval *evaluation) {
	if eval == nil {
		return
	}
	if err := e.previewSteps(eval, &Preview{}); err != nil {
		e.observe.Warn("this change cannot run as it stands, whether it is approved or not: " + err.Error())
	}
}

func (e *Engine) requireSeen(hold, reported *gate.Hold, id string) error {
	switch {
	case hold == nil && id == "":
		return conflict("nothing is held, so there is nothing to approve")
	case hold == nil:
		return conflict(fmt.Sprintf("%s is stale: nothing is held now", inventory.Printable(id)))
	case id == "" && reported != nil && reported.ID != hold.ID && !e.Journal.Asked(journal.Approval(reported.ID)):
		return conflict(fmt.Sprintf("the change is no longer the %s that was reported. Review it with `muster plan`, "+
			"then run `muster approve %s`", reported.ID, hold.ID))
	case id == "" && reported != nil && reported.ID != hold.ID && hold.IsPromotion():
		return conflict(fmt.Sprintf("%s is approved already. To also let through code that is not proven, run `muster approve %s`", reported.ID, hold.ID))
	case id != "" && id != hold.ID:
		return conflict(fmt.Sprintf("%s is stale: the change that is held now is %s. Review it with `muster plan`",
			inventory.Printable(id), hold.ID))
	}
	return nil
}

// presentHold looks at the source to see what would be held now. Where that cannot
// be told without running, the reported hold stands. The evaluation is nil if the
// state cannot be read.
func (e *Engine) presentHold(ctx context.Context, reported *gate.Hold) (*gate.Hold, *evaluation, error) {
	state, unreadable := e.source.Read(ctx)
	if unreadable != nil {
		missing, _, err := e.missingHold(unreadable)
		if missing != nil || err != nil {
			return missing, nil, err
		}
		if reported == nil {
			return nil, nil, conflict("nothing is held, and the state cannot be read: " + unreadable.Error())
		}
		return reported, nil, nil
	}
	e.fetch(ctx, unlessKnown)
	eval, err := e.evaluateAsHeld(state, evaluateOptions{})
	if err != nil {
		return nil, nil, err
	}
	hold, err := e.standingHold(eval)
	if hold == nil && reported.FoundByConnecting() {
		hold = reported
	}
	hold = cmp.Or(hold, e.delay(eval), eval.promotion.hold)
	if hold == nil && reported != nil && eval.change().IsNamedBy(reported.ID) {
		hold = reported
	}
	return hold, eval, err
}

// evaluateAsHeld adds --force if the change was held with that flag, so that `plan`
// shows, and `approve` finds, what was held.
func (e *Engine) evaluateAsHeld(state *desired.State, options evaluateOptions) (*evaluation, error) {
	eval, err := e.evaluator.evaluate(state, options)
	if err != nil || !e.heldWithForce(eval) {
		return eval, err
	}
	options.force = true
	return e.evaluator.evaluate(state, options)
}

// heldWithForce reports whether the last hold was of `apply --force` on this change.
func (e *Engine) heldWithForce(eval *evaluation) bool {
	finding, _ := e.Journal.Finding()
	return finding.Hold != nil && finding.Hold.Forced && eval.change().IsNamedBy(finding.Hold.ID)
}
