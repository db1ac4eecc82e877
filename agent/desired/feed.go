package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/inventory/state"
)

// WaitError means that there is no state to act on now, and that waiting may be
// all that is needed.
type WaitError struct {
	// Source is the name of the source that is waited for. For a unit that is
	// Missing it is as in inventory.Host.
	Source string
	// Reason names the state and says what is wrong. Its text stays the same for as
	// long as the problem does.
	Reason string
	// Locked is set while an operation holds the lock, and Missing while there
	// is no state.
	Locked, Missing bool
	// RetryIn is when to read again.
	RetryIn time.Duration

	// settling is the state whose quiet period is not over.
	settling *version
	// failed is set for the state of an apply that failed.
	failed bool
	// uninitialised is set with Missing if the state's backend could not be asked.
	uninitialised bool
}

func (e *WaitError) Error() string { return e.Reason }

// version is one revision of one source's state. It is read-only.
type version struct {
	// snapshot is nil if there are units, and for an optional source with no state.
	snapshot *state.Snapshot
	units    []unit
	isTree   bool
	// numbered is set if the units' names are only their places in a pipe.
	numbered bool
	// members are those of the scaling groups, by ARN. They are nil unless they are live.
	members  map[string][]discover.Member
	revision source.Revision
	// since is when the state last changed, as far as can be told.
	since time.Time
	// released is set if the read before this one found the state locked.
	released bool
}

// fetcher is a source.Source, which describes the methods.
type fetcher interface {
	Fetch(ctx context.Context, previous source.Revision) (io.ReadCloser, source.Revision, error)
	Traits() source.Traits
	Workspace() string
}

// lister is the rest of a source.Source.
type lister interface {
	Units() (units []source.Unit, isTree bool, err error)
}

// feed is one source, with the version that was last read from it.
type feed struct {
	spec   source.Spec
	source fetcher
	tree   lister
	// keep is wanted, with the keys to this source's state.
	keep, wanted state.Keep
	poked        chan struct{}
	// recorded is Options.Recorded.
	recorded func() ([]Recorded, error)
	// absent is the version of an optional source that has no state.
	absent *version
	// roster is nil unless the source has live members. A tree has one for all its units.
	roster *roster

	// reading guards the rest. Unlike with a mutex, waiting for it can be cancelled.
	reading  *semaphore.Weighted
	revision source.Revision
	// current is the state at that revision. If it could not be read, failure says why.
	current *version
	failure error
	// readAt is when the last successful read began.
	readAt time.Time
	locked bool
	// branches are a tree's units, and busyAt is when one was last found locked or changing.
	branches []branch
	busyAt   time.Time
}

func newFeed(spec source.Spec, opened *source.Source, wanted state.Keep) *feed {
	keep := wanted
	if keep.Keys == nil {
		keep.Keys = state.NewKeyring(opened.Keys)
	}
	return &feed{
		spec: spec, source: opened, tree: opened, keep: keep, wanted: wanted, absent: &version{},
		poked: make(chan struct{}, 1), reading: semaphore.NewWeighted(1),
	}
}

func (f *feed) read(ctx context.Context) (*version, error) {
	v, err := f.look(ctx)
	wait, waiting := errors.AsType[*WaitError](err)
	switch {
	case err == nil:
	case !waiting || !wait.Missing || wait.uninitialised:
		return nil, err
	case f.spec.Optional:
		v = f.absent
	default:
		// The folder may have been a tree, whose last unit has gone.
		if gone, is := errors.AsType[*WaitError](f.checkRecorded(f.absent)); is && gone.Source != f.spec.Name {
			return nil, gone
		}
		return nil, err
	}
	if err := f.checkRecorded(v); err != nil {
		return nil, err
	}
	if v.isTree && !f.spec.Optional && len(f.sourcesOf(v)) == 0 {
		return nil, f.explain(v.vacancy())
	}
	return f.withMembers(ctx, v)
}

// look gives what the source holds now.
func (f *feed) look(ctx context.Context) (*version, error) {
	if err := f.reading.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer f.reading.Release(1)
	began := time.Now()
	units, isTree, err := f.tree.Units()
	if err != nil {
		return nil, fmt.Errorf("find the units: %w", err)
	}
	if isTree {
		if err := f.refreshTree(ctx, units); err != nil {
			return nil, err
		}
		return f.current, nil
	}
	err = f.refresh(ctx)
	busy, isBusy := errors.AsType[*source.BusyError](err)
	f.locked = isBusy && busy.Locked
	if err != nil {
		return nil, f.explain(err)
	}
	f.readAt = began
	return f.current, nil
}

func (f *feed) refresh(ctx context.Context) error {
	body, revision, err := f.source.Fetch(ctx, f.revision)
	if errors.Is(err, source.ErrUnchanged) {
		return f.failure
	}
	if err != nil {
		return err
	}
	found := time.Now()
	read, err := f.decode(body)
	if closeErr := body.Close(); closeErr != nil {
		err = closeErr
	}
	f.revision = revision
	f.current = nil
	f.failure = err
	if err != nil {
		// The same revision may read well later, as with another passphrase.
		if !errors.Is(err, state.ErrIncomplete) {
			f.revision = source.Revision{}
		}
		return err
	}

	since := found
	if modified := revision.Modified; !modified.IsZero() && modified.Before(found) {
		// The backend's clock may be wrong. The change cannot be older than the previous read.
		since = modified
		if since.Before(f.readAt) {
			since = found
		}
	}
	read.revision = revision
	read.since = since
	read.released = f.locked
	f.current = read
	return nil
}

// explain names the state, and sorts what can be waited for from what cannot.
func (f *feed) explain(err error) error {
	traits := f.source.Traits()
	err = fmt.Errorf("%s: %w", traits.Location, err)
	busy, isBusy := errors.AsType[*source.BusyError](err)
	missing := errors.Is(err, source.ErrNoState)
	if traits.Once || !isBusy && !missing && !errors.Is(err, state.ErrIncomplete) {
		return err
	}
	wait := &WaitError{Source: f.spec.Name, Reason: err.Error(), Locked: isBusy && busy.Locked, Missing: missing, RetryIn: f.interval()}
	wait.uninitialised = errors.Is(err, source.ErrUninitialised)
	if isBusy {
		// No event tells that a local lock is gone, and asking costs next to nothing.
		soon := 5 * time.Second
		if traits.File != "" {
			soon = 100 * time.Millisecond
		}
		wait.RetryIn = min(wait.RetryIn, soon)
	}
	return wait
}

func (f *feed) interval() time.Duration {
	return cmp.Or(f.spec.Interval, f.source.Traits().Interval, time.Minute)
}
