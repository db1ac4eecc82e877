package agent

import (
	"errors"
	"strings"

	"github.com/muster/muster/agent/internal/journal"
)

// HeldError says that a change waits for `muster approve`.
type HeldError struct {
	Hold   *Hold
	stored *journal.Hold
}

func (e *HeldError) Error() string {
	reasons := make([]string, len(e.Hold.Guards))
	for i, guard := range e.Hold.Guards {
		reasons[i] = guard.Reason
	}
	return "held: " + strings.Join(reasons, "; ") + ". Review it with `muster plan`, then run `muster approve " + e.Hold.ID + "`"
}

// WaitingError says that nothing was done and nothing is wrong: the source is
// busy, the pipeline is paused, or another muster is at work.
type WaitingError struct{ Reason string }

func (e *WaitingError) Error() string { return e.Reason }

var (
	// ErrNotFound is wrapped by errors about a run, step or host that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict is wrapped when a request does not fit the pipeline's phase,
	// such as approving with a stale ID or cancelling with nothing running.
	ErrConflict = errors.New("conflict")
)

// refusal is an error with its own words that still matches a sentinel.
type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }
