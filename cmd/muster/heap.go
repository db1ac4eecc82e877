package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// collectRarely slows the garbage collector for the reading of a state. Nearly
// all that this allocates stays in use, so collections take time and free nothing.
// Expressions do make garbage, so the pace is brisk after the first collection
// that follows doneReading.
func collectRarely() (doneReading func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// The first percentage scales the 4 MB at which Go first collects.
	const first, reading, afterwards = 1000, 400, 80
	var done atomic.Bool
	var setUntilCollected func(percent int)
	setUntilCollected = func(percent int) {
		debug.SetGCPercent(percent)
		// A value that holds a pointer is never batched with others that would keep it alive.
		runtime.AddCleanup(new(*byte), func(struct{}) {
			if done.Load() {
				debug.SetGCPercent(afterwards)
			} else {
				setUntilCollected(reading)
			}
		}, struct{}{})
	}
	setUntilCollected(first)
	return func() { done.Store(true) }
}

// collectBriskly is for the commands that run steps. They mostly wait for hosts, so
// the collector has time to spare, and they often live on a small bastion.
func collectBriskly() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
