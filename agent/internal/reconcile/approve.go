package reconcile

import (
	"context"
	"fmt"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/inventory"
)

// Approve records the approval of the held change, for the daemon or the next
// Apply. That change must be the one that id names, or with no id the one that was
// last reported as held: the operator has seen no other. It needs no lock.
func (e *Engine) Approve(ctx context.Context, id string) (*gate.Hold, error) {
	if err := e.Journal.Verify(); err != nil {
		return nil, err
	}
	finding, err := e.Journal.Finding()
	if err != nil {
		return nil, err
	}
	hold, err := e.presentHold(ctx, finding.Hold)
	if err != nil {
		return nil, err
	}
	if err := e.requireSeen(hold, finding.Hold, id); err != nil {
		return nil, err
	}
	return hold, e.Journal.Ask(journal.Approval(hold.ID))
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
	case id != "" && id != hold.ID:
		return conflict(fmt.Sprintf("%s is stale: the change that is held now is %s. Review it with `muster plan`",
			inventory.Printable(id), hold.ID))
	}
	return nil
}

// presentHold looks at the source to see what would be held now. Where that cannot
// be told without running, the reported hold stands.
func (e *Engine) presentHold(ctx context.Context, reported *gate.Hold) (*gate.Hold, error) {
	state, unreadable := e.source.Read(ctx)
	if unreadable != nil {
		missing, _, err := e.missingHold(unreadable)
		if missing != nil || err != nil {
			return missing, err
		}
		if reported == nil {
			return nil, conflict("nothing is held, and the state cannot be read: " + unreadable.Error())
		}
		return reported, nil
	}
	if e.Journal.Empty() && reported == nil && e.pipeline.Bastion == config.OnBastion {
		// On a new CI runner, what is held follows from the bastion's journal.
		op := &operation{engine: e, request: command()}
		result, err := op.perform(ctx, op.restoreJournal)
		if err != nil || result.Decision.Action == gate.Held {
			return result.Decision.Hold, err
		}
		if result.Decision.Stops() {
			return nil, conflict(result.Decision.Reason)
		}
	}
	eval, err := e.evaluator.evaluate(state, evaluateOptions{})
	if err != nil {
		return nil, err
	}
	hold, err := e.standingHold(eval)
	// The hold of `apply --force` has this change's ID, and no cause without the flag.
	if hold == nil && reported != nil && (reported.FoundByConnecting() || reported.ID == eval.change().ID()) {
		return reported, err
	}
	return hold, err
}
