package gate

import (
	"cmp"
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
	// Hold is set while a change is held, or waits for the window or for promotion.
	Hold *Hold

	// The rest is about the work, and takes no notice of a pause.
	// Work is the Name that the phase has without one.
	Work string
	// Cause is one word for why, and Summary a sentence that names no command.
	Cause   string
	Summary string
	// Attention is set when something is wrong, or will not go on without a person.
	Attention bool
}

// phase has a reason that is its summary and then the advice.
func phase(name, cause, summary, advice string) Phase {
	return Phase{Name: name, Cause: cause, Summary: summary, Reason: summary + advice, Attention: name == PhaseFailed}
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

	// The rest is for Attention, and for the reason of an idle pipeline.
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
	phase := s.work()
	phase.Work = phase.Name
	phase.Attention = phase.Attention || len(s.FailingChecks) > 0 || len(s.Pending) > 0 || len(s.Drifted) > 0 ||
		s.errandFailed() && s.Latest.Result != plan.Cancelled
	// A pause stops nothing that has begun.
	if s.Paused && !s.checking() && !s.inRun() {
		phase.Name = PhasePaused
		phase.Reason = s.pausedReason()
	}
	return phase
}

func (s Standing) checking() bool { return s.Finding.Kind == Checking && s.Locked }

func (s Standing) inRun() bool { return s.Latest.IsOpen() && s.Finding.Reason == "" }

func (s Standing) errandFailed() bool {
	return s.Latest.IsErrand() && s.Latest.Result != plan.Passed && !s.Latest.IsOpen()
}

func (s Standing) work() Phase {
	found := s.Finding
	if found.Kind == Checking {
		found.Kind = Clear
	}
	switch {
	case s.checking():
		return phase(PhaseRunning, "checks", "nothing is due", ", and `muster apply` waits for the checks to pass")
	case s.inRun() && s.Locked:
		return phase(PhaseRunning, "run", progressOf(s.Latest), "; `muster logs -f` follows it")
	case s.inRun():
		summary := "run " + s.Latest.ID + " was interrupted, and its step may still be running"
		interrupted := phase(PhaseWaiting, "interrupted", summary, "; to reattach, "+s.next())
		interrupted.Attention = true
		return interrupted
	case found.Kind == Holding && found.Hold.Forced && slices.Contains(s.Approvals, found.Hold.ID):
		return phase(PhaseWaiting, "approved", "the held change "+found.Hold.ID+" is approved", "; run `muster apply --force`")
	case found.Kind == Holding && slices.Contains(s.Approvals, found.Hold.ID):
		return phase(PhaseWaiting, "approved", "the held change "+found.Hold.ID+" is approved", "; "+s.next())
	case found.Kind == Holding:
		return heldPhase(found.Hold, found.Reason)
	case found.Kind == Started && s.Locked:
		return phase(PhaseRunning, "run", "finishing", "")
	case found.Kind == Broken:
		return found.phase(PhaseFailed, "")
	case found.Kind == Waiting && s.Served:
		return found.phase(PhaseWaiting, "")
	case found.Kind == Waiting:
		return found.phase(PhaseWaiting, ". That was so at the last attempt; to look again, "+s.next())
	case found.Kind == Started && s.Latest != nil && s.Latest.Result != plan.Passed:
		return failedPhase(s.Latest)
	case found.Kind != Clear && s.LastChange.IsUnfinished():
		return failedPhase(s.LastChange)
	case found.Kind == Due:
		return phase(PhaseWaiting, "due", "the state has a change that is not applied yet", "; "+s.next())
	case found.Kind == NoLook && s.Served:
		return Phase{
			Name: PhaseWaiting, Cause: "starting", Summary: "the service has yet to finish its first look at the state",
			Reason: "`muster serve` has yet to finish its first look at the state",
		}
	case found.Awaited != nil && slices.Contains(s.Approvals, found.Awaited.ID):
		return phase(PhaseWaiting, "approved", "the promotion "+found.Awaited.ID+" is approved", "; "+s.next())
	case found.Awaited != nil:
		return heldPhase(found.Awaited, found.Awaited.Message())
	}
	return s.idlePhase()
}

func heldPhase(hold *Hold, reason string) Phase {
	if hold.EndsByItself() {
		return Phase{Name: PhaseWaiting, Cause: hold.Guards[0].Name, Summary: hold.Guards[0].Reason, Reason: reason, Hold: hold}
	}
	return Phase{Name: PhaseHeld, Cause: "guard", Summary: plan.JoinGuards(hold.Guards), Reason: reason, Hold: hold, Attention: true}
}

// phase is that of a finding that is Waiting or Broken.
func (f Finding) phase(name, advice string) Phase {
	phase := Phase{Name: name, Cause: f.Cause, Summary: cmp.Or(f.Summary, f.Reason), Reason: f.Reason + advice}
	phase.Attention = name == PhaseFailed || f.Cause == SourceDown.String() || f.Cause == NotApplied.String()
	if name == PhaseFailed {
		phase.Cause = cmp.Or(f.Cause, "error")
	}
	return phase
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
	return doing
}

// failedPhase says why a run did not pass, and what follows.
func failedPhase(run *plan.Run) Phase {
	advice := ". See `muster logs " + run.ID + "`"
	switch {
	case run.Kind != plan.ChangeRun:
	case run.Repeatable:
		advice += "; `muster serve` tries again by itself, and `muster retry` does so now"
	default:
		advice += ", then `muster retry`"
	}
	if run.Result == plan.Cancelled {
		return phase(PhaseFailed, "cancelled", whyItEnded(run), advice)
	}
	return phase(PhaseFailed, "run", whyItEnded(run), advice)
}

func (s Standing) idlePhase() Phase {
	hosts := func(notes []plan.Note) string { return plan.Summarise(plan.NotedHosts(notes)) }
	var summaries, reasons []string
	remark := func(summary, advice string) {
		summaries = append(summaries, summary)
		reasons = append(reasons, summary+advice)
	}
	for _, check := range s.FailingChecks {
		remark(fmt.Sprintf("check %q is failing on %s", check.Name, hosts(check.Hosts)), "")
	}
	if s.errandFailed() {
		remark(fmt.Sprintf("run %s of step %q did not pass", s.Latest.ID, s.Latest.Steps[0].Name()), "; see `muster logs "+s.Latest.ID+"`")
	}
	if len(s.Drifted) > 0 {
		remark("drifted: "+plan.Summarise(s.Drifted), "; `muster diff` shows how")
	}
	if len(s.Pending) > 0 {
		remark("pending, to be tried again alone: "+hosts(s.Pending), "; "+s.next())
	}
	if len(s.Skipped) > 0 {
		remark("skipped: "+hosts(s.Skipped), "")
	}
	switch {
	case len(reasons) > 0:
		return Phase{Name: PhaseIdle, Summary: strings.Join(summaries, "; "), Reason: strings.Join(reasons, "; ")}
	case s.HasApplied:
		return phase(PhaseIdle, "", "the last state that was read is applied", "")
	case s.Served:
		return phase(PhaseIdle, "", "nothing is applied, and the state has no hosts", "")
	}
	return phase(PhaseIdle, "", "nothing is applied yet", "; "+s.next()+", or `muster adopt` for hosts that are set up")
}
