package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/inventory"
)

// Approve records the approval of the held change, for the daemon or the next
// apply. That change must be the one that id names, or with no id the one that
// was last reported as held: the operator has seen no other.
func (r *Reconciler) Approve(ctx context.Context, id string) (*Hold, error) {
	if err := r.journal.Verify(); err != nil {
		return nil, err
	}
	phase, err := r.journal.Phase()
	if err != nil {
		return nil, err
	}
	hold, err := r.presentHold(ctx, phase.Hold)
	if err != nil {
		return nil, err
	}
	switch {
	case hold == nil && id == "":
		return nil, refusal{ErrConflict, "nothing is held, so there is nothing to approve"}
	case hold == nil:
		return nil, refusal{ErrConflict, fmt.Sprintf("%s is stale: nothing is held now", inventory.Printable(id))}
	case id == "" && phase.Hold != nil && phase.Hold.ID != hold.ID && !r.journal.Asked(journal.Approval(phase.Hold.ID)):
		return nil, refusal{ErrConflict, fmt.Sprintf("the change is no longer the %s that was reported. Review it with `muster plan`, "+
			"then run `muster approve %s`", phase.Hold.ID, hold.ID)}
	case id != "" && id != hold.ID:
		return nil, refusal{ErrConflict, fmt.Sprintf("%s is stale: the change that is held now is %s. Review it with `muster plan`",
			inventory.Printable(id), hold.ID)}
	}
	return viewHold(hold), r.journal.Ask(journal.Approval(hold.ID))
}

// presentHold looks at the source to see what would be held now. Where that
// cannot be told without running, the recorded hold stands.
func (r *Reconciler) presentHold(ctx context.Context, recorded *journal.Hold) (*journal.Hold, error) {
	state, err := r.reader.Read(ctx)
	if err != nil {
		if missing, _, failure := r.missingHold(err); missing != nil || failure != nil {
			return missing, failure
		}
		if recorded == nil {
			return nil, refusal{ErrConflict, "nothing is held, and the state cannot be read: " + err.Error()}
		}
		return recorded, nil
	}
	if r.journal.Empty() && recorded == nil && r.pipeline.Bastion == config.OnBastion {
		// On a new CI runner, what is held follows from the bastion's journal.
		if _, err := r.attend(ctx, mandate{errand: noErrand}); err != nil {
			return nil, err
		}
	}
	s, err := r.survey(state, surveyOptions{})
	if err != nil {
		return nil, err
	}
	hold, err := r.standingHold(s)
	// The hold on an apply --force is one that only that flag gives cause for.
	if hold == nil && recorded != nil && (foundByConnecting(recorded) || recorded.ID == planHoldID(s)) {
		return recorded, err
	}
	return hold, err
}

// noErrand leaves a reconcile with only what precedes any errand: restoring the
// journal from the bastion, and ending a run that is open.
func noErrand(context.Context, *survey, *session) error { return nil }

func foundByConnecting(hold *journal.Hold) bool {
	return hold.Guards[0].Name == guardHostKey || hold.Guards[0].Name == guardAhead
}

// Cancel stops the open run, ends its jobs, and returns it once it has ended.
func (r *Reconciler) Cancel(ctx context.Context) (*Run, error) {
	run, err := r.openRun()
	if err != nil {
		return nil, err
	}
	if run == nil {
		return nil, refusal{ErrConflict, "no run is under way, so there is nothing to cancel"}
	}
	if err := r.journal.Ask(journal.Cancellation(run)); err != nil {
		return nil, err
	}
	for {
		if !r.journal.Locked() && !r.journal.Served() {
			// Nobody is following the run, so its jobs must be reached from here.
			_, err = r.exclusively(ctx, mandate{attended: true, errand: noErrand})
		}
		if now, failure := r.journal.Run(run.ID); failure != nil {
			return nil, failure
		} else if now.Result != journal.Running {
			return viewRun(now), nil
		}
		if _, busy := errors.AsType[*busyError](err); err != nil && !busy {
			return nil, fmt.Errorf("run %s will be cancelled as soon as its hosts can be reached: %w", run.ID, err)
		}
		if err := sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// Pause keeps any run from starting. One that is under way goes on.
func (r *Reconciler) Pause() error {
	if err := r.journal.Verify(); err != nil {
		return err
	}
	return r.journal.Ask(journal.Pause)
}

// Resume ends a Pause.
func (r *Reconciler) Resume() error {
	if err := r.journal.Verify(); err != nil {
		return err
	}
	return r.journal.Withdraw(journal.Pause)
}
