package agent

import (
	"context"
	"errors"
	"reflect"

	"github.com/muster/muster/agent/internal/journal"
)

const pausedReason = "paused: no run starts until `muster resume`"

// sourceError is a state that cannot be read.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// runError is a run that did not pass.
type runError struct{ run *journal.Run }

func (e runError) Error() string {
	if e.run.Result == journal.Cancelled {
		return "run " + e.run.ID + " was cancelled"
	}
	return e.run.Error
}

// failureAdvice says what follows a run that did not pass.
func failureAdvice(run *journal.Run) string {
	advice := "See `muster logs " + run.ID + "`"
	switch {
	case run.Errand:
		return advice
	case run.Repeatable:
		return advice + "; `muster serve` tries again by itself, and `muster retry` does so now"
	}
	return advice + ", then `muster retry`"
}

// conclude records how a reconcile ended, for `status`.
func (r *Reconciler) conclude(ctx context.Context, outcome error) {
	if ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrCancelled) {
		return // a shutdown says nothing about the pipeline
	}
	held, isHeld := errors.AsType[*HeldError](outcome)
	_, isWaiting := errors.AsType[*WaitingError](outcome)
	_, isSource := errors.AsType[sourceError](outcome)
	failed, isRun := errors.AsType[runError](outcome)

	phase := &journal.Phase{Phase: PhaseIdle}
	switch {
	case outcome == nil:
	case isHeld:
		phase.Phase, phase.Hold = PhaseHeld, held.stored
	case isWaiting && outcome.Error() == pausedReason:
		return // the request itself says so, for just as long as it stands
	case isWaiting:
		phase.Phase = PhaseWaiting
	case isSource:
		phase.Phase, phase.Reason = PhaseWaiting, "the state cannot be read, so the last inventory stays in place: "+outcome.Error()
	case isRun:
		phase.Phase, phase.Reason = PhaseFailed, outcome.Error()+". "+failureAdvice(failed.run)
	default:
		phase.Phase = PhaseFailed
	}
	if phase.Reason == "" && outcome != nil {
		phase.Reason = outcome.Error()
	}

	was, changed := r.enter(phase)
	switch {
	case !changed:
	case isHeld && (was.Hold == nil || was.Hold.ID != held.Hold.ID):
		r.emit(Event{Kind: Held, Hold: held.Hold})
	case isSource:
		r.emit(Event{Kind: SourceFailed, Text: outcome.Error()})
	}
}

// enter saves a phase unless it is the present one.
func (r *Reconciler) enter(phase *journal.Phase) (was *journal.Phase, changed bool) {
	r.bookkeeping.Lock()
	defer r.bookkeeping.Unlock()
	was, err := r.journal.Phase()
	if err != nil {
		return was, false
	}
	if s := r.latest.Load(); s != nil {
		phase.Skipped = s.plan.Skipped
	} else {
		phase.Skipped = was.Skipped
	}
	if phase.Phase == PhaseWaiting {
		// A lock that comes and goes neither lifts a hold nor announces it again.
		phase.Hold = was.Hold
	}
	if phase.Phase == was.Phase && phase.Reason == was.Reason && reflect.DeepEqual(phase.Skipped, was.Skipped) {
		return was, false
	}
	r.log.Debug("phase changed", "phase", phase.Phase, "reason", phase.Reason)
	if err := r.journal.SavePhase(phase); err != nil {
		r.warn(err.Error())
	}
	return was, true
}
