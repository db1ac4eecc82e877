// Package backend holds what every place that keeps state has in common: the
// answers to a fetch, Terraform's lock record and the settings of a backend.
package backend

import (
	"context"
	"errors"
	"io"
	"time"
)

// Backend reads one workspace's state. It never writes and never takes a lock.
type Backend interface {
	// Fetch gives the state as it was at a moment when no apply held its lock,
	// or ErrUnchanged, ErrNoState or a *BusyError. A lock is reported before the
	// other two. Closing the stream gives a *BusyError if what was read may be
	// torn. Calls do not overlap, and errors hold no credentials.
	Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error)
	// Traits connects to nothing.
	Traits() Traits
}

// Traits says how a backend is to be watched.
type Traits struct {
	// Location names the state to an operator, and holds no credentials.
	Location string
	// File is the path of a state on this machine.
	File string
	// ShowsLock is whether Fetch can tell that an apply is under way.
	ShowsLock bool
	// Once is whether the state is a stream, which never changes.
	Once bool
	// Interval is a pause between polls that the backend can bear.
	Interval time.Duration
}

// Revision identifies one version of a state. The zero value matches none.
type Revision struct {
	// ID is opaque, and differs whenever the content does.
	ID string
	// Modified is when the state was written, if the backend tells.
	Modified time.Time
	// Warning is something about this version that an operator should know.
	Warning string
	// Failure is set when the backend knows that the apply which wrote this
	// version failed. Such a state can be shown, but not acted on.
	Failure string
}

var (
	// ErrUnchanged means that the state is still the previous revision.
	ErrUnchanged = errors.New("the state is unchanged")
	// ErrNoState means that nothing has been written there, or that it is gone.
	ErrNoState = errors.New("there is no state")
)

// BusyError means that the state is not that of a finished apply.
type BusyError struct {
	// Reason says what is going on.
	Reason string
	// Locked is whether an operation holds the state's lock.
	Locked bool
}

func (e *BusyError) Error() string { return e.Reason }

// Changing is the answer when the state was written to during a fetch.
func Changing() *BusyError { return &BusyError{Reason: "the state changed while it was being read"} }
