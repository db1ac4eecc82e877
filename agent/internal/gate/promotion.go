package gate

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/timetable"
)

const guardPromotion = "promotion"

// Forerunner is the workspace before this one in a promotion.
type Forerunner struct {
	Name   string
	Record *plan.Record
	// LastChange may be nil.
	LastChange *plan.Run
	// Failing names its checks that fail. HealthySince is when the last of the others began to pass.
	Failing      []string
	HealthySince time.Time
}

// Doubt says why the code that it has applied is not proven. It is empty once that is.
func (f Forerunner) Doubt(soak time.Duration, now time.Time) string {
	code := f.Record.Code
	if code == nil || len(f.Record.Members) == 0 {
		return f.NotPassed()
	}
	soaked := slices.MaxFunc([]time.Time{code.Since, f.HealthySince}, time.Time.Compare).Add(soak)
	last := f.LastChange
	switch {
	case len(f.Failing) > 0:
		return fmt.Sprintf("the check %s is failing in %s", plan.Summarise(f.Failing), f.Name)
	case code.Lacking != "":
		return fmt.Sprintf("it has reached no host of the group %s in %s; they are stopped, skipped, drained or pending", code.Lacking, f.Name)
	case last.IsUnfinished() && !last.Code.Is(code):
		return fmt.Sprintf("run %s has brought other code to %s", last.ID, f.Name)
	case last.IsUnfinished() && !last.IsOpen():
		return f.NotPassed()
	case now.Before(soaked):
		return fmt.Sprintf("it must stay healthy in %s until %s", f.Name, timetable.Format(soaked.Local()))
	}
	return ""
}

// Proven is the newest code that may be promoted, or nil.
func (f Forerunner) Proven(soak time.Duration, now time.Time) *plan.Code {
	record := f.Record
	switch {
	case f.Doubt(soak, now) == "":
		return record.Code
	case record.Proven.Is(record.Code) && (!f.LastChange.IsUnfinished() || f.LastChange.Code.Is(record.Code)):
		// It is back on the hosts, so the doubt is about this very code.
		return nil
	}
	return record.Proven
}

// NotPassed is the doubt on code that it has not applied.
func (f Forerunner) NotPassed() string {
	last := f.LastChange
	switch {
	case last.IsOpen():
		return fmt.Sprintf("it has not passed in %s, where run %s is under way", f.Name, last.ID)
	case last.IsUnfinished():
		return fmt.Sprintf("it has not passed in %s, where run %s has failed", f.Name, last.ID)
	case len(f.Record.Members) == 0:
		return fmt.Sprintf("it has not passed in %s, which has no applied host in this state directory", f.Name)
	}
	return "it has not passed in " + f.Name
}

// PromotionID names the wait of some code, given by its commits and its parts.
func PromotionID(code *plan.Code) string {
	return holdID(fmt.Sprint(code.Commits, code.Parts), guardPromotion)
}

// PromotionHold is for code that is not proven yet. what names it.
func PromotionHold(id, what, doubt string) *Hold {
	return &Hold{ID: id, Guards: []plan.Guard{{Name: guardPromotion, Reason: what + " waits for promotion: " + doubt}}}
}

// IsPromotion reports whether approving the hold lets unproven code through.
func (h *Hold) IsPromotion() bool { return h.has(guardPromotion) }
