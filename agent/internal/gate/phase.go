package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/timetable"
)

// The names of the phases.
const (
	PhaseIdle    = "idle"
	PhaseWaiting = "waiting"
	PhaseRunning = "running"
	PhaseFailed  = "failed"
	PhaseHeld    = "held"
	PhasePaused  = "paused"
)

// Phase is where a pipeline stands.
type Phase struct {
	Name string
	// Reason says why, and what to do about it.
	Reason string
	// Hold is set in PhaseHeld, and while a change waits for the window or for promotion.
	Hold *Hold
}

// Standing is what a phase is computed from.
type Standing struct {
	Finding Finding
	// Latest is the latest run, and LastChange the latest ChangeRun. Either may be nil.
	Latest     *plan.Run
	LastChange *plan.Run
	Approvals  []string
	Paused     bool
	// PausedUntil and PausedFor may be zero.
	PausedUntil time.Time
	PausedFor   string
	// Locked is set while a muster is at work, and Served while a daemon watches.
	Locked bool
	Served bool

	// The rest is only for the reason of an idle pipeline.
	HasApplied    bool
	FailingChecks []FailingCheck
	Pending       []plan.Note
	Skipped       []plan.Note
	Drifted       []string
}

// FailingCheck is a check that is unhealthy.
type FailingCheck struct {
	Name  string
	Hosts []plan.Note
}

// Phase is the only place where a phase is computed.
func (s Standing) Phase() Phase {
	found := s.Finding
	if found.Kind == Checking && !s.Locked {
		found.Kind = Clear
	}
	switch {
	case found.Kind == Checking:
		return Phase{Name: PhaseRunning, Reason: "nothing is due, and `muster apply` waits for the checks to pass"}
	case s.Latest.IsOpen() && found.Reason == "" && s.Locked:
		return Phase{Name: PhaseRunning, Reason: progressOf(s.Latest)}
	case s.Latest.IsOpen() && found.Reason == "":
		return Phase{Name: PhaseWaiting, Reason: fmt.Sprintf(
			"run %s was interrupted, and its step may still be running; to reattach, %s", s.Latest.ID, s.next())}
	case s.Paused:
		return Phase{Name: PhasePaused, Reason: s.pausedReason()}
	case found.Kind == Holding && found.Hold.Forced && slices.Contains(s.Approvals, found.Hold.ID):
		return Phase{Name: PhaseWaiting, Reason: "the held change " + found.Hold.ID + " is approved; run `muster apply --force`"}
	case found.Kind == Holding && slices.Contains(s.Approvals, found.Hold.ID):
		return Phase{Name: PhaseWaiting, Reason: "the held change " + found.Hold.ID + " is approved; " + s.next()}
	case found.Kind == Holding && found.Hold.EndsByItself():
		return Phase{Name: PhaseWaiting, Reason: found.Reason, Hold: found.Hold}
	case found.Kind == Holding:
		return Phase{Name: PhaseHeld, Reason: found.Reason, Hold: found.Hold}
	case found.Kind == Started && s.Locked:
		return Phase{Name: PhaseRunning, Reason: "finishing"}
	case found.Kind == Broken:
		return Phase{Name: PhaseFailed, Reason: found.Reason}
	case found.Kind == Waiting && s.Served:
		return Phase{Name: PhaseWaiting, Reason: found.Reason}
	case found.Kind == Waiting:
		return Phase{Name: PhaseWaiting, Reason: found.Reason + ". That was so at the last attempt; to look again, " + s.next()}
	case found.Kind == Started && s.Latest != nil && s.Latest.Result != plan.Passed:
		return Phase{Name: PhaseFailed, Reason: failureReason(s.Latest)}
	case found.Kind != Clear && s.LastChange.IsUnfinished():
		return Phase{Name: PhaseFailed, Reason: failureReason(s.LastChange)}
	case found.Kind == Due:
		return Phase{Name: PhaseWaiting, Reason: "the state has a change that is not applied yet; " + s.next()}
	case found.Kind == NoLook && s.Served:
		return Phase{Name: PhaseWaiting, Reason: "`muster serve` has yet to finish its first look at the state"}
	case found.Awaited != nil && slices.Contains(s.Approvals, found.Awaited.ID):
		return Phase{Name: PhaseWaiting, Reason: "the promotion " + found.Awaited.ID + " is approved; " + s.next()}
	case found.Awaited != nil:
		return Phase{Name: PhaseWaiting, Reason: found.Awaited.Message(), Hold: found.Awaited}
	}
	return Phase{Name: PhaseIdle, Reason: s.idleReason()}
}

func (s Standing) pausedReason() string {
	reason := pausedReason
	if !s.PausedUntil.IsZero() {
		reason += ", or " + timetable.Format(s.PausedUntil.Local())
	}
	if s.PausedFor != "" {
		reason += " (" + s.PausedFor + ")"
	}
	return reason
}

func (s Standing) next() string {
	if s.Served {
		return "`muster serve` takes it from here"
	}
	return "run `muster apply`"
}

func progressOf(run *plan.Run) string {
	doing := "run " + run.ID + " (" + strings.Join(run.Events, ", ") + ")"
	for _, step := range run.Steps {
		if step.Result == plan.Running || step.Result == plan.Queued {
			doing += fmt.Sprintf(" is at %q", step.Name())
			break
		}
	}
	return doing + "; `muster logs -f` follows it"
}

// failureReason says why a run did not pass, and what follows.
func failureReason(run *plan.Run) string {
	reason := whyItEnded(run) + ". See `muster logs " + run.ID + "`"
	switch {
	case run.Kind != plan.ChangeRun:
		return reason
	case run.Repeatable:
		return reason + "; `muster serve` tries again by itself, and `muster retry` does so now"
	}
	return reason + ", then `muster retry`"
}

func (s Standing) idleReason() string {
	hosts := func(notes []plan.Note) string { return plan.Summarise(plan.NotedHosts(notes)) }
	var remarks []string
	for _, check := range s.FailingChecks {
		remarks = append(remarks, fmt.Sprintf("check %q is failing on %s", check.Name, hosts(check.Hosts)))
	}
	if s.Latest.IsErrand() && s.Latest.Result != plan.Passed {
		remarks = append(remarks, fmt.Sprintf("run %s of step %q did not pass; see `muster logs %[1]s`", s.Latest.ID, s.Latest.Steps[0].Name()))
	}
	if len(s.Drifted) > 0 {
		remarks = append(remarks, "drifted: "+plan.Summarise(s.Drifted)+"; `muster diff` shows how")
	}
	if len(s.Pending) > 0 {
		remarks = append(remarks, "pending, to be tried again alone: "+hosts(s.Pending)+"; "+s.next())
	}
	if len(s.Skipped) > 0 {
		remarks = append(remarks, "skipped: "+hosts(s.Skipped))
	}
	switch {
	case len(remarks) > 0:
		return strings.Join(remarks, "; ")
	case s.HasApplied:
		return "the last state that was read is applied"
	case s.Served:
		return "nothing is applied, and the state has no hosts"
	}
	return "nothing is applied yet; " + s.next() + ", or `muster adopt` for hosts that are set up"
}
