package desired

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/inventory/source"
)

const (
	// localQuiet lets a copy, or a burst of writes without the lock, come to an end.
	localQuiet = 400 * time.Millisecond
	// brief is a wait too short to be worth reporting.
	brief = 500 * time.Millisecond
	// patience is how long Await sits out a quiet period when it was given no time.
	patience = 10 * time.Second
)

// quietPeriod is how long v must stand before it is acted on. When asked, an
// operator or a webhook has said that the apply is over, and nothing is guessed.
func (f *feed) quietPeriod(v *version, asked bool) time.Duration {
	switch traits := f.source.Traits(); {
	case traits.Once:
		return 0
	case f.spec.Settle != nil:
		return *f.spec.Settle
	case traits.File != "" && !v.released:
		return localQuiet
	case traits.ShowsLock, asked, f.spec.Trigger == source.TriggerPoke:
		return 0
	}
	return 3 * f.interval()
}

func (f *feed) settled(ctx context.Context) (*version, error) { return f.settle(ctx, false) }

func (f *feed) settledOnRequest(ctx context.Context) (*version, error) { return f.settle(ctx, true) }

func (f *feed) settle(ctx context.Context, asked bool) (*version, error) {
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
		// The state is known to have stood only until this look began.
		quiet := f.quietPeriod(v, asked)
		if quiet == 0 || began.Sub(v.since) >= quiet {
			return v, nil
		}
		left := max(quiet-time.Since(v.since), time.Millisecond)
		if waited || left > brief {
			return nil, &WaitError{
				Source:  f.spec.Name,
				Reason:  fmt.Sprintf("%s: the state may still be changing, and must first stay the same for %s (settle)", location, quiet),
				RetryIn: left, settling: v,
			}
		}
		if err := sleep(ctx, left); err != nil {
			return nil, err
		}
	}
}

// Await is Settled for a command that an operator runs. It waits up to limit
// for a state to act on, and tells report (which may be nil) each new reason.
//
// Whatever the limit, it sits out a quiet period of up to ten seconds, or one
// whose start the backend does not tell, so long as the state stays the same.
func (r *Reader) Await(ctx context.Context, limit time.Duration, report func(*WaitError)) (*State, error) {
	return r.await(ctx, limit, report, (*feed).settledOnRequest)
}

// ReadWithin is Read that waits up to limit for a *WaitError to pass. With a
// limit it also honours the quiet period, as Await does.
func (r *Reader) ReadWithin(ctx context.Context, limit time.Duration, report func(*WaitError)) (*State, error) {
	if limit <= 0 {
		return r.Read(ctx)
	}
	_, err := r.Await(ctx, limit, report)
	if wait, waiting := errors.AsType[*WaitError](err); err != nil && (!waiting || wait.settling == nil && !wait.failed) {
		return nil, err
	}
	return r.Read(ctx)
}

func (r *Reader) await(ctx context.Context, limit time.Duration, report func(*WaitError),
	look func(*feed, context.Context) (*version, error),
) (*State, error) {
	var (
		deadline = time.Now().Add(limit)
		reported string
		satOut   = map[*version]bool{}
	)
	for {
		found, err := r.gather(ctx, look)
		wait, waiting := errors.AsType[*WaitError](err)
		if !waiting {
			return found, err
		}
		pause := min(wait.RetryIn, time.Until(deadline), r.briskInterval())
		if v := wait.settling; pause <= 0 && v != nil && (satOut[v] || len(satOut) < len(r.feeds)) &&
			(wait.RetryIn <= patience || v.revision.Modified.IsZero()) {
			satOut[v], pause = true, wait.RetryIn
		}
		if pause <= 0 {
			return nil, err
		}
		if report != nil && wait.Reason != reported {
			reported = wait.Reason
			report(wait)
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// briskInterval is the pause between looks while an operator waits.
func (r *Reader) briskInterval() time.Duration {
	for _, f := range r.feeds {
		if traits := f.source.Traits(); traits.File == "" && !traits.Once {
			return time.Second
		}
	}
	return 100 * time.Millisecond
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
