package agent

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agent/internal/journal"
)

const (
	firstBackoff   = 2 * time.Second
	longestBackoff = 5 * time.Minute
	// filesInterval is how often the files of steps are looked at.
	filesInterval = 3 * time.Second
)

// watcher is the daemon's loop for one pipeline. However many changes arrive
// during a run, they wake it once, and so become one next run.
type watcher struct {
	*Reconciler
	monitor *monitor
	// active ends when the pipeline is reloaded, which does not stop a run.
	active context.Context
	retire context.CancelFunc

	wake  chan struct{}
	poked atomic.Bool
	// stopServing is nil when the journal could not be marked as served.
	stopServing func()

	// Only glance uses these.
	journalChanged time.Time
	filesChecked   time.Time
	checkFiles     chan struct{}

	// Only run uses these.
	filesStamp uint64
	backoff    time.Duration
	retryAt    time.Time
	complaint  string
}

func newWatcher(ctx context.Context, r *Reconciler) *watcher {
	w := &watcher{Reconciler: r, wake: make(chan struct{}, 1), checkFiles: make(chan struct{}, 1)}
	w.active, w.retire = context.WithCancel(ctx)
	w.monitor = newMonitor(r, func() { signal(w.wake) })
	w.journalChanged = r.journal.Changed()
	w.announce()
	return w
}

// announce marks the journal as served, unless it is one that must stay untouched.
func (w *watcher) announce() {
	if w.stopServing == nil && w.journal.Verify() == nil {
		w.stopServing, _ = w.journal.Serve()
	}
}

func (w *watcher) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer func() {
		w.retire()
		helpers.Wait()
		if w.stopServing != nil {
			w.stopServing()
		}
	}()
	helpers.Go(func() { w.monitor.run(w.active) })
	helpers.Go(func() {
		w.reader.Watch(w.active, func() {
			w.poked.Store(true)
			signal(w.wake)
		})
	})

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-w.active.Done():
			return
		case <-w.checkFiles:
			if w.stampFiles() == w.filesStamp {
				continue
			}
		case <-w.wake:
		case <-timer.C:
		}
		if w.active.Err() != nil {
			return
		}
		timer.Stop()
		if again := w.look(ctx); again > 0 {
			timer.Reset(again)
		}
	}
}

// glance wakes the loop for what no source announces: a command's request,
// another muster's work, and the files of steps.
func (w *watcher) glance(now time.Time) {
	if changed := w.journal.Changed(); !changed.Equal(w.journalChanged) {
		w.journalChanged = changed
		signal(w.wake)
	}
	if s := w.latest.Load(); s != nil && len(s.files) > 0 && now.Sub(w.filesChecked) >= filesInterval {
		w.filesChecked = now
		signal(w.checkFiles)
	}
}

// stampFiles changes when a step's files may have. It reads no content.
func (w *watcher) stampFiles() uint64 {
	stamp := fnv.New64a()
	s := w.latest.Load()
	if s == nil {
		return 0
	}
	for _, root := range s.files {
		root, _ = filepath.EvalSymlinks(root)
		// A file that cannot be read is left out, which is a change too.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == ".git" && entry.IsDir() {
				return fs.SkipDir
			}
			if err == nil && !entry.IsDir() {
				if file, err := entry.Info(); err == nil {
					fmt.Fprintln(stamp, path, file.Size(), file.ModTime().UnixNano())
				}
			}
			return nil
		})
	}
	return stamp.Sum64()
}

// look reconciles once, and returns how soon to do so again unprompted, if at all.
func (w *watcher) look(ctx context.Context) time.Duration {
	w.announce()
	w.filesStamp = w.stampFiles()
	poked := w.poked.Swap(false)
	m := mandate{
		backedOff: !w.retryAt.IsZero() && !time.Now().Before(w.retryAt),
		unpoked:   w.reader.PokeOnly() && !poked && len(w.journal.Approvals()) == 0,
	}
	outcome, err := w.exclusively(ctx, m)
	if err == nil && len(outcome.Runs) == 0 {
		err = w.repairIfWanted(ctx)
	}
	if ctx.Err() != nil {
		return 0
	}
	w.monitor.follow(w.latest.Load(), len(outcome.Runs) > 0)
	w.complain(err)
	if outcome.Recorded != "" {
		w.notice(outcome.Recorded)
	}
	if _, waiting := errors.AsType[*WaitingError](err); waiting && poked {
		w.poked.Store(true) // the poke has not had its run yet
	}
	if _, busy := errors.AsType[*busyError](err); busy {
		return time.Second
	}
	return w.nextTry(err, m.backedOff, len(outcome.Runs) > 0)
}

func (w *watcher) repairIfWanted(ctx context.Context) error {
	health, err := w.journal.Health()
	if err != nil {
		return err
	}
	if checks, _ := w.wantsRepair(health, time.Now()); len(checks) == 0 {
		return nil
	}
	_, err = w.exclusively(ctx, mandate{errand: w.repair})
	if _, busy := errors.AsType[*busyError](err); !busy {
		w.conclude(ctx, err)
	}
	w.monitor.follow(w.latest.Load(), true)
	return err
}

// nextTry backs off for as long as something is left that is safe to repeat.
func (w *watcher) nextTry(outcome error, tried, ran bool) time.Duration {
	if !w.hasUnfinished(outcome) {
		w.backoff, w.retryAt = 0, time.Time{}
		return 0
	}
	if ran && !tried {
		w.backoff = 0
	}
	if tried || ran || w.retryAt.IsZero() {
		w.backoff = min(max(2*w.backoff, firstBackoff), longestBackoff)
		w.retryAt = time.Now().Add(w.backoff + rand.N(w.backoff/4))
	}
	return max(time.Until(w.retryAt), time.Millisecond)
}

func (w *watcher) hasUnfinished(outcome error) bool {
	if outcome == nil {
		record, err := w.journal.Record()
		return err == nil && len(record.PendingHosts()) > 0
	}
	if failed, ok := errors.AsType[runError](outcome); ok {
		return failed.run.Repeatable && !failed.run.Errand
	}
	if held, ok := errors.AsType[*HeldError](outcome); ok {
		// Nothing announces that the old key, or the old record, is back.
		return foundByConnecting(held.stored)
	}
	_, waiting := errors.AsType[*WaitingError](outcome)
	_, unreadable := errors.AsType[sourceError](outcome)
	return !waiting && !unreadable
}

// complain logs each new reason for not being done once.
func (w *watcher) complain(outcome error) {
	complaint := ""
	if outcome != nil {
		complaint = outcome.Error()
	}
	if complaint == w.complaint {
		return
	}
	w.complaint = complaint
	_, waiting := errors.AsType[*WaitingError](outcome)
	_, held := errors.AsType[*HeldError](outcome)
	_, ran := errors.AsType[runError](outcome)
	_, unreadable := errors.AsType[sourceError](outcome)
	_, broken := errors.AsType[*journal.Error](outcome)
	switch {
	case waiting:
		w.log.Info("waiting", "reason", complaint)
	case broken, outcome != nil && !held && !ran && !unreadable:
		w.log.Error("cannot reconcile", "error", complaint)
	}
}
