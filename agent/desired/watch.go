package desired

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sourcegraph/conc"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory/source"
)

// longestBackOff bounds the pause after failures, unless the interval is longer.
const longestBackOff = 5 * time.Minute

// PokeOnly is whether a source has `trigger = "poke"`, so that only Poke makes
// Watch look at any of them.
func (r *Reader) PokeOnly() bool {
	return slices.ContainsFunc(r.feeds, func(f *feed) bool { return f.spec.Trigger == source.TriggerPoke })
}

// Poke makes Watch look now, and report even if nothing has changed. Under
// PokeOnly it goes on looking until a lock, a quiet period or an outage is
// over. Poke does not block.
func (r *Reader) Poke() {
	for _, f := range r.feeds {
		select {
		case f.poked <- struct{}{}:
		default:
		}
	}
}

// Watch blocks until ctx ends. It calls changed after its first look, and
// whenever Settled would give a new answer: another state, another reason to
// wait, a failure or a recovery. Calls do not overlap, and should return soon.
func (r *Reader) Watch(ctx context.Context, changed func()) {
	var (
		notifier = cmp.Or(r.options.Notifier, &source.Notifier{})
		watching conc.WaitGroup
		calling  sync.Mutex
	)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, f := range r.feeds {
		watching.Go(func() {
			// A panic is passed on only once all have returned.
			defer stop()
			files := notifier.Subscribe()
			defer files.Close()
			w := &watcher{feed: f, files: files, pokeOnly: r.PokeOnly(), changed: func() {
				calling.Lock()
				defer calling.Unlock()
				changed()
			}}
			w.run(ctx)
		})
	}
	watching.Wait()
}

// watcher keeps one source's own pace.
type watcher struct {
	feed     *feed
	files    *source.Subscription
	pokeOnly bool
	changed  func()

	last answer
	// outage gives the pauses while looks fail. It is nil at other times.
	outage *backoff.ExponentialBackOff
	// unnotified is set for a local file whose changes only polling will show.
	unnotified bool
}

type answer struct {
	version *version
	problem string
}

func (w *watcher) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	if w.pokeOnly {
		timer.Stop()
	}
	w.follow()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.feed.poked:
			w.last = answer{}
		case <-w.files.Events():
			w.follow()
		case <-timer.C:
		}
		timer.Stop()
		if pause, again := w.look(ctx); again {
			timer.Reset(pause)
		}
	}
}

func (w *watcher) follow() {
	if !w.pokeOnly {
		file := w.feed.source.Traits().File
		w.unnotified = !w.files.Follow(file) && file != ""
	}
}

func (w *watcher) look(ctx context.Context) (pause time.Duration, again bool) {
	found, err := w.feed.settled(ctx)
	if ctx.Err() != nil {
		return 0, false
	}
	now := answer{version: found}
	if err != nil {
		now.problem = err.Error()
	}
	if now != w.last {
		w.last = now
		w.follow()
		w.changed()
	}

	interval := w.feed.interval()
	if w.unnotified && w.feed.spec.Interval == 0 {
		interval = time.Second
	}
	busy, waiting := errors.AsType[*WaitError](err)
	if err != nil && !waiting {
		return w.backOff(interval), true
	}
	w.outage = nil
	if waiting && !busy.Missing && !busy.failed {
		return min(busy.RetryIn, interval), true
	}
	if w.feed.source.Traits().File != "" {
		// Waking the process costs more than the look, so files are polled together.
		return time.Until(time.Now().Truncate(interval).Add(interval)), !w.pokeOnly
	}
	// Jitter keeps many pipelines from asking one server at the same moment.
	return interval - rand.N(interval/10+1), !w.pokeOnly
}

// backOff doubles with each failure, up to 16 intervals, and is cut by up to half at random.
func (w *watcher) backOff(interval time.Duration) time.Duration {
	if w.outage == nil {
		w.outage = wait.Doubling(2*interval, min(16*interval, max(longestBackOff, interval)))
	}
	pause := w.outage.NextBackOff()
	return pause - rand.N(pause/2+1)
}
