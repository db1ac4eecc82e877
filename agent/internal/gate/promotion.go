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
	case last.IsUnfinished() && !last.Code.Is(code) && last.Started.Before(soaked):
		return fmt.Sprintf("run %s brought other code to %s before this had soaked there", last.ID, f.Name)
	case now.Before(soaked):
		return fmt.Sprintf("it must stay healthy in %s until %s", f.Name, timetable.Format(soaked.Local()))
	}
	return ""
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
