package desired

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory/source"
)

const (
	// localQuiet lets a copy, or a burst of writes without the lock, come to an end.
	localQuiet = 400 * time.Millisecond
	// treeQuiet outlasts the gap between two units of `run --all`, in which the next is
	// initialised and none is locked.
	treeQuiet = time.Minute
	// unreportedWait is the longest rest of a quiet period that Settled sleeps through itself.
	unreportedWait = 500 * time.Millisecond
	// longestOvertime is the longest quiet period that Await waits for beyond its limit.
	longestOvertime = 10 * time.Second
)

// quietPeriod is how long v must stay the same before it is acted on. requested
// means that an operator has said that the apply is over, as a webhook also does.
func (f *feed) quietPeriod(v *version, requested bool) time.Duration {
	switch traits := f.source.Traits(); {
	case traits.Once, v == f.absent:
		return 0
	case f.spec.Settle != nil:
		return *f.spec.Settle
	case v.isTree && (requested || f.spec.Trigger == source.TriggerPoke):
		return localQuiet
	case v.isTree:
		return max(treeQuiet, 3*f.interval())
	case traits.File != "" && !v.released:
		return localQuiet
	case traits.ShowsLock, requested, f.spec.Trigger == source.TriggerPoke:
		return 0
	}
	return 3 * f.interval()
}

func (f *feed) settled(ctx context.Context) (*version, error) { return f.settle(ctx, false) }

func (f *feed) settledOnRequest(ctx context.Context) (*version, error) { return f.settle(ctx, true) }

func (f *feed) settle(ctx context.Context, requested bool) (*version, error) {
	for waited := false; ; waited = true {
		began := time.Now()
		v, err := f.read(ctx)
		if err != nil {
			return nil, err
		}
		location := f.source.Traits().Location
		if v.revision.Failure != "" {
			return nil, &WaitError{Source: f.spec.Name, Reason: location + ": " + v.revision.Failure, RetryIn: f.interval(), failed: true}
		}
		// The state is known to be unchanged only up to the start of this read.
		quiet := f.quietPeriod(v, requested)
		if quiet == 0 || began.Sub(v.since) >= quiet {
			return v, nil
		}
		left := max(quiet-time.Since(v.since), time.Millisecond)
		if waited || left > unreportedWait {
			return nil, &WaitError{
				Source:  f.spec.Name,
				Reason:  fmt.Sprintf("%s: the state may still be changing, and must first stay the same for %s (settle)", location, quiet),
				RetryIn: left, settling: v,
			}
		}
		if err := wait.Sleep(ctx, left); err != nil {
			return nil, err
		}
	}
}

// Await is Settled for a command that an operator runs. It waits up to limit
// for a state to act on, and tells report (which may be nil) each new reason.
//
// It waits beyond the limit for a quiet period, as long as the state stays the same,
// if at most ten seconds are left or the backend does not tell when it began.
func (r *Reader) Await(ctx context.Context, limit time.Duration, report func(*WaitError)) (*State, error) {
	deadline := time.Now().Add(limit)
	var reported string
	inOvertime := map[*version]bool{}
	for {
		found, err := r.gather(ctx, (*feed).settledOnRequest)
		notYet, waiting := errors.AsType[*WaitError](err)
		if !waiting {
			return found, err
		}
		pause := min(notYet.RetryIn, time.Until(deadline), r.awaitInterval())
		if pause <= 0 && r.allowsOvertime(notYet, inOvertime) {
			inOvertime[notYet.settling] = true
			pause = notYet.RetryIn
		}
		if pause <= 0 {
			return nil, err
		}
		if report != nil && notYet.Reason != reported {
			reported = notYet.Reason
			report(notYet)
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// allowsOvertime reports whether Await waits for a quiet period beyond its limit.
// It does so for no more versions than there are sources, so that a state which
// keeps changing cannot keep it waiting.
func (r *Reader) allowsOvertime(notYet *WaitError, inOvertime map[*version]bool) bool {
	v := notYet.settling
	if v == nil || !inOvertime[v] && len(inOvertime) >= len(r.feeds) {
		return false
	}
	return notYet.RetryIn <= longestOvertime || v.revision.Modified.IsZero()
}

// ReadWithin is Read that waits up to limit for a *WaitError to pass. With a
// limit it also honours the quiet period, as Await does.
func (r *Reader) ReadWithin(ctx context.Context, limit time.Duration, report func(*WaitError)) (*State, error) {
	if limit <= 0 {
		return r.Read(ctx)
	}
	_, err := r.Await(ctx, limit, report)
	// A state that is unsettled, or from a failed apply, can still be shown.
	notYet, waiting := errors.AsType[*WaitError](err)
	readable := waiting && (notYet.settling != nil || notYet.failed)
	if err != nil && !readable {
		return nil, err
	}
	return r.Read(ctx)
}

// awaitInterval is the pause between reads while an operator waits.
func (r *Reader) awaitInterval() time.Duration {
	for _, f := range r.feeds {
		if traits := f.source.Traits(); traits.File == "" && !traits.Once {
			return time.Second
		}
	}
	return 100 * time.Millisecond
}
