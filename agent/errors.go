package agent

import (
	"errors"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/provision"
)

// HeldError says that a change waits for `muster approve`.
type HeldError struct {
	Hold *Hold
}

func (e *HeldError) Error() string {
	hold := gate.Hold{ID: e.Hold.ID, Forced: e.Hold.Forced}
	for _, guard := range e.Hold.Guards {
		hold.Guards = append(hold.Guards, plan.Guard{Name: guard.Name, Reason: guard.Reason})
	}
	return hold.Message()
}

// WaitingError says that nothing was done and nothing is wrong: the source is
// busy, the pipeline is paused, or another muster is at work.
type WaitingError struct {
	Reason string
	// Cause is locked, missing, unsettled, paused, busy or not_applied.
	Cause string
}

func (e *WaitingError) Error() string { return e.Reason }

var (
	// ErrCancelled, as the cause of a context, stops the running step. A context
	// that ends for any other cause leaves the step running, to be reattached.
	ErrCancelled = provision.ErrCancelled
	// ErrNotFound is wrapped by errors about a run, step or host that does not exist.
	ErrNotFound = reconcile.ErrNotFound
	// ErrConflict is wrapped when a request does not fit the pipeline's phase,
	// such as approving with a stale ID or cancelling with nothing running.
	ErrConflict = reconcile.ErrConflict
	// ErrInvalid is wrapped when a request is wrong in itself, such as tags for a script.
	ErrInvalid = reconcile.ErrInvalid
)

// errorOf is nil for a decision that lets work go on.
func errorOf(decision gate.Decision) error {
	switch {
	case !decision.Stops():
		return nil
	case decision.Err != nil:
		return decision.Err
	case decision.Action == gate.Held:
		return &HeldError{Hold: viewHold(decision.Hold)}
	case decision.Action == gate.Wait:
		return &WaitingError{Reason: decision.Reason, Cause: decision.Cause.String()}
	}
	return errors.New(decision.Reason)
}
