package daemon

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/reconcile"
)

const (
	// filesInterval is how often the files of steps are looked at, unless they are
	// so many that this would take more than one part in filesShare of the time.
	filesInterval = 3 * time.Second
	filesShare    = 30
	// busyPause is the wait for another muster, whose end nothing announces.
	busyPause = time.Second
)

// loop keeps one pipeline. However many changes arrive during a run, they wake it
// once, and so become one next run.
type loop struct {
	pipeline *Pipeline
	monitor  *health.Monitor
	// active ends when the pipeline is reloaded, which does not stop a run.
	active context.Context
	retire context.CancelFunc

	wake       chan struct{}
	checkFiles chan struct{}
	// filesDue is when the files are next looked at. It is nil while there are none.
	filesDue atomic.Pointer[time.Time]
	// alarm is when a schedule, the window or the end of a pause next calls for a turn, or nil.
	// It is held against the wall clock, which a timer does not follow.
	alarm atomic.Pointer[time.Time]
	// busySince is nil while the loop waits to be woken.
	busySince atomic.Pointer[time.Time]
	// fault is set by a panic.
	fault atomic.Pointer[string]
	// journal and wasStuck belong to the Service's own loop.
	journal  *journal.Watcher
	wasStuck bool

	// The rest belongs to run. stopServing is nil until the journal is marked as served.
	stopServing func()
	filesStamp  string
	retries     retries
	complaint   string
	outage      outage
}

func newLoop(ctx context.Context, pipeline *Pipeline) *loop {
	l := &loop{pipeline: pipeline, wake: make(chan struct{}, 1), checkFiles: make(chan struct{}, 1)}
	l.active, l.retire = context.WithCancel(ctx)
	l.monitor = &health.Monitor{Verdicts: pipeline.Verdicts, Running: pipeline.Engine.Running, Alarm: func() { signal(l.wake) }}
	l.journal = pipeline.Journal.Watch()
	l.contain(l.markServed)
	return l
}

// markServed leaves a journal alone that is damaged or too new.
func (l *loop) markServed() {
	if l.stopServing == nil && l.pipeline.Journal.Verify() == nil {
		// A journal that cannot be written is reported by the next turn.
		l.stopServing, _ = l.pipeline.Journal.Serve()
	}
}

func (l *loop) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer func() {
		l.retire()
		helpers.Wait()
		l.monitor.Close()
		if fault := l.fault.Load(); fault != nil {
			l.contain(func() { l.pipeline.Engine.Halt(*fault) })
		}
		if l.stopServing != nil {
			l.stopServing()
		}
	}()
	helpers.Go(func() { l.contain(func() { l.monitor.Run(l.active) }) })
	helpers.Go(func() { l.contain(l.watchSource) })
	if poll := l.pipeline.Poll; poll != nil {
		helpers.Go(func() { l.contain(func() { poll(l.active) }) })
	}
	l.contain(func() { l.takeTurns(ctx) })
}

func (l *loop) watchSource() { l.pipeline.Source.Watch(l.active, func() { signal(l.wake) }) }

func (l *loop) takeTurns(ctx context.Context) {
	if len(l.pipeline.Journal.Pokes()) > 0 {
		// The source is then watched until it has a state to act on.
		l.pipeline.Source.Poke()
	}

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.active.Done():
			return
		case <-l.checkFiles:
			if !l.filesChanged() {
				continue
			}
		case <-l.wake:
		case <-timer.C:
		}
		if l.active.Err() != nil {
			return
		}
		timer.Stop()
		if pause := cmp.Or(l.turn(ctx), l.pipeline.Revisit); pause > 0 {
			timer.Reset(pause)
		}
	}
}

// beat wakes the loop for what no source announces: a command's request, another
// muster's work, and the files of steps.
func (l *loop) beat(now time.Time) {
	if l.journal.Changed() {
		signal(l.wake)
	}
	if alarm := l.alarm.Load(); alarm != nil && !now.Before(*alarm) && l.alarm.CompareAndSwap(alarm, nil) {
		signal(l.wake)
	}
	if due := l.filesDue.Load(); due != nil && !now.Before(*due) {
		signal(l.checkFiles)
	}
}

func (l *loop) filesChanged() bool {
	defer l.busy()()
	return l.stampFiles() != l.filesStamp
}

func (l *loop) stampFiles() string {
	l.filesDue.Store(nil)
	began := time.Now()
	stamp := l.pipeline.Engine.FilesStamp()
	if stamp != "" {
		l.filesDue.Store(new(began.Add(max(filesInterval, filesShare*time.Since(began)))))
	}
	return stamp
}

// turn applies once, and returns how soon to do so again unprompted, if at all.
func (l *loop) turn(ctx context.Context) time.Duration {
	defer l.busy()()
	l.markServed()
	// The stamp comes first, so that an edit during the turn is noticed after it.
	l.filesStamp = l.stampFiles()
	began := time.Now()
	backedOff := l.retries.due()
	result, err := l.pipeline.Engine.Apply(ctx, reconcile.Request{Trigger: gate.Trigger{BackedOff: backedOff}})
	if result.Recorded != "" {
		l.pipeline.Observe.Notice(result.Recorded)
	}
	if err == nil && !result.Decision.Stops() && len(result.Runs) == 0 {
		result, err = l.pipeline.Engine.Repair(ctx)
	}
	scheduled, unkept := l.keepSchedules(ctx, result, err)
	if ctx.Err() != nil {
		return 0
	}
	l.setAlarm(began)
	if l.filesStamp == "" && l.stampFiles() != "" {
		// The first state has only now shown which files there are.
		signal(l.checkFiles)
	}
	l.aimChecks(len(result.Runs)+len(scheduled.Runs) > 0)
	err = cmp.Or(err, unkept)
	l.complain(result.Decision, err)
	if result.Decision.WaitsFor(gate.Busy) || scheduled.Decision.WaitsFor(gate.Busy) {
		return busyPause
	}
	l.outage.note(result.Decision, err, l.pipeline.Observe)
	return l.retries.next(l.leftOver(result.Decision, err), backedOff, len(result.Runs) > 0)
}

// keepSchedules carries out one thing that is due by the clock. A change then has the next turn.
func (l *loop) keepSchedules(ctx context.Context, applied reconcile.Result, failure error) (reconcile.Result, error) {
	if applied.Decision.Run.IsErrand() {
		// The turn got no further than an errand that was left open.
		signal(l.wake)
	}
	if failure != nil || ctx.Err() != nil || applied.Decision.WaitsFor(gate.Busy) {
		return reconcile.Result{}, nil //nolint:nilerr // the caller reports that failure
	}
	result, done, err := l.pipeline.Engine.RunDue(ctx)
	if done {
		signal(l.wake)
	}
	return result, err
}

// setAlarm counts from the start of the turn, so that no time is lost that came during it.
func (l *loop) setAlarm(since time.Time) {
	if alarm := l.pipeline.Engine.NextAlarm(since); !alarm.IsZero() {
		l.alarm.Store(new(alarm.Round(0)))
	} else {
		l.alarm.Store(nil)
	}
}

func (l *loop) aimChecks(ran bool) {
	if ran {
		l.monitor.RunEnded()
	}
	subject, err := l.pipeline.Subject()
	if err != nil {
		l.pipeline.Log.Error("cannot run the checks", "error", err)
	}
	l.monitor.Aim(subject)
}

// leftOver tells what the turn has left that is safe to try again.
func (l *loop) leftOver(decision gate.Decision, failure error) leftOver {
	store := l.pipeline.Journal
	switch {
	case failure != nil:
		return someWork
	case decision.WaitsForState():
		// The watch may have missed the outage, and would then announce no recovery.
		if !l.pipeline.Source.PokeOnly() || store.AwaitsWork() {
			return aLook
		}
	case decision.Action == gate.Held && decision.Hold.FoundByConnecting():
		// Nothing announces that the old key, or the old record, is back.
		return someWork
	case decision.Action == gate.Fail && decision.Repeatable:
		return someWork
	case !decision.Stops():
		if record, err := store.Record(); err == nil && len(record.PendingHosts()) > 0 {
			return someWork
		}
	}
	return nothing
}

// complain logs each new reason for not being done once. Holds, failed runs and
// outages have events of their own.
func (l *loop) complain(decision gate.Decision, failure error) {
	complaint := decision.Reason
	if failure != nil {
		complaint = failure.Error()
	}
	if complaint == l.complaint {
		return
	}
	l.complaint = complaint
	switch {
	case failure != nil || decision.Action == gate.Fail && decision.Run == nil:
		l.pipeline.Log.Error("cannot reconcile", "error", complaint)
	case decision.Action == gate.Wait && decision.Cause != gate.SourceDown, decision.Hold.EndsByItself():
		l.pipeline.Log.Info("waiting", "reason", complaint)
	}
}
