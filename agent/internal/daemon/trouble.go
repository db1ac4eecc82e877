package daemon

import (
	"fmt"
	"time"

	"github.com/sourcegraph/conc/panics"
)

// StuckAfter is how long a turn may take beyond its SourceTime. It covers the
// sources' default time-out. Waiting for hosts does not count, since that has limits of its own.
const StuckAfter = 5 * time.Minute

// contain turns a panic into the end of this pipeline alone. Jobs go on, as after a crash.
func (l *loop) contain(work func()) {
	caught := panics.Try(work)
	if caught == nil {
		return
	}
	l.retire()
	// A panic that was passed on from another goroutine has that one's stack.
	for inner, passedOn := caught, true; passedOn; inner, passedOn = caught.Value.(*panics.Recovered) {
		caught = inner
	}
	l.pipeline.Log.Error("the pipeline has stopped on a fault in muster", "panic", caught.Value, "stack", string(caught.Stack))
	l.fault.Store(new(fmt.Sprintf("muster stopped serving this pipeline on a fault of its own (%v). "+
		"Report it with the service's log, then restart the service", caught.Value)))
}

// busy marks the loop as at work until done.
func (l *loop) busy() (done func()) {
	l.busySince.Store(new(time.Now()))
	return func() { l.busySince.Store(nil) }
}

// isStuck belongs to the Service's own loop.
func (l *loop) isStuck(now time.Time) bool {
	since := l.busySince.Load()
	if since != nil && l.pipeline.Engine.AwaitsHosts() {
		l.busySince.CompareAndSwap(since, &now)
		since = &now
	}
	stuck := since != nil && now.Sub(*since) > StuckAfter+l.pipeline.SourceTime
	if stuck && !l.wasStuck {
		l.pipeline.Log.Error("the pipeline is stuck", "since", *since)
	}
	l.wasStuck = stuck
	return stuck
}
