package gate

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/timetable"
)

const guardWindow = "window"

// WindowID names the wait for the window. It is not the change's own ID, so that a
// change which is approved by day still runs at night.
func (c Change) WindowID() string { return holdID(c.ID(), guardWindow) }

// IsNamedBy reports whether a hold with that ID is on this change.
func (c Change) IsNamedBy(id string) bool {
	return id == c.ID() || id == c.WindowID() || id == c.PromotionID
}

// WindowHold keeps the change for the window, which may be nil. It is nil if the
// change may start now.
func (c Change) WindowHold(window *timetable.Window, now time.Time, approvals []string) *Hold {
	if window.Admits(c.Plan.Events, now) || slices.Contains(approvals, c.WindowID()) {
		return nil
	}
	reason := "the change waits for the window, until " + timetable.Format(window.Opening(now))
	return &Hold{ID: c.WindowID(), Guards: []plan.Guard{{Name: guardWindow, Reason: reason}}, Changes: c.Plan.Changes, Forced: c.Forced}
}

// EndsByItself reports whether the hold is only a wait, for the window or for promotion. The hold may be nil.
func (h *Hold) EndsByItself() bool { return h.has(guardWindow) || h.has(guardPromotion) }

// DecideErrand says whether a step may be run by hand or by the clock. Any hold stops
// it, because the state or the files are then in doubt. One that only asks whether to
// repair drift does not.
func DecideErrand(facts Facts, trigger Trigger) Decision {
	onlyRepair := facts.Plan.Repairs && facts.Hold != nil && len(facts.Hold.Guards) == 1 && facts.Hold.has("approve")
	switch {
	case facts.Paused && !trigger.Interactive:
		return WaitForResume()
	case facts.Hold != nil && !onlyRepair:
		return HeldBy(facts.Hold)
	}
	return Decision{Action: Run}
}
