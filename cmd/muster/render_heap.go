package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// delayFirstCollection lets the heap reach 40 MB, ten times what Go starts with,
// before it is collected at the usual pace. Nearly all that reading a state
// allocates stays in use, so early collections take time and free nothing.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const usual = 100
	debug.SetGCPercent(10 * usual)
	// A value that holds a pointer is never batched with others that would keep it alive.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
