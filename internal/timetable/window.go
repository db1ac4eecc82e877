package timetable

import (
	"slices"
	"time"
)

// Window is the times at which changes may start.
type Window struct {
	// Opens is no interval.
	Opens    *Schedule
	Duration time.Duration
	// Except are the events that need not wait.
	Except []string
}

// Opening is when the window that is open now began, or else when the next will.
func (w *Window) Opening(now time.Time) time.Time { return w.Opens.Next(now.Add(-w.Duration)) }

// IsOpen is true for a nil Window.
func (w *Window) IsOpen(now time.Time) bool { return w == nil || !w.Opening(now).After(now) }

// Admits reports whether a run with these events may start. The window may be nil.
func (w *Window) Admits(events []string, now time.Time) bool {
	return w.IsOpen(now) || !slices.ContainsFunc(events, func(event string) bool { return !slices.Contains(w.Except, event) })
}

// Format writes a time for people, with its day and zone.
func Format(moment time.Time) string { return moment.Format("Mon 2006-01-02 15:04 MST") }
