package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/timetable"
)

// Drift is the drift block.
type Drift struct {
	// Steps names playbook steps.
	Steps    []string
	Schedule *timetable.Schedule
	Repair   bool
}

// readSchedule gives nil for one that is left out, not known yet, or wrong.
func readSchedule(r reader) *timetable.Schedule {
	text, given := r.Scalar("schedule", "text")
	if !given {
		return nil
	}
	schedule, err := timetable.Parse(text)
	if err != nil {
		r.Invalid("schedule", "%v", err)
	}
	return schedule
}

// decodeSchedule refuses the event without the attribute, and the other way round.
// Either alone would be a step that never runs.
func (s *Stage) decodeSchedule(r reader) {
	s.Schedule = readSchedule(r)
	switch scheduled := slices.Contains(s.On, "schedule"); {
	case scheduled && s.Once:
		r.Invalid("on", `has "schedule", but once is set, so the step would run only the first time`)
	case scheduled:
		r.Require("schedule")
	case r.Has("schedule") && (!r.Has("on") || !refersTo("workspace", r.Attribute("on").Expr)):
		r.Invalid("schedule", `has no effect without the event. Add on = ["schedule"]`)
	default:
		s.Schedule = nil
	}
}

func decodeDrift(r reader) *Drift {
	if !r.Present() {
		return nil
	}
	r.Require("schedule")
	if !r.Has("steps") {
		r.Fail(r.Node.DefRange(), "Missing required argument",
			"drift needs steps. They must be named, because a task with check_mode: false really runs.")
	}
	return &Drift{Steps: r.Texts("steps"), Schedule: readSchedule(r), Repair: r.Flag("repair", false)}
}

func (p *Pipeline) checkDriftSteps() (diags hcl.Diagnostics) {
	if p.Drift == nil {
		return nil
	}
	at := findBlock(p.file, "drift").Body.Attributes["steps"].Expr.Range()
	for _, name := range p.Drift.Steps {
		switch step := p.Step(name); {
		case step == nil:
			diags = append(diags, attr.Problem(at, "Unknown step", "No step is named %q. %s", name, attr.Suggest(name, p.stageNames(false))))
		case step.Type != Ansible && step.Type != "":
			diags = append(diags, attr.Problem(at, "Not a playbook", "Step %q is of type %s, and only a playbook has a check mode.", name, step.Type))
		case step.Once:
			diags = append(diags, attr.Problem(at, "Step runs once", "Step %q has once = true, so it would not be run again to look for drift.", name))
		}
	}
	return diags
}

func decodeWindow(r reader) *timetable.Window {
	if !r.Present() {
		return nil
	}
	r.Require("schedule")
	r.Require("duration")
	window := &timetable.Window{Opens: readSchedule(r), Duration: r.Limit("duration", 0)}
	if except := r.Value("except"); len(r.TextsOf("except", except)) > 0 {
		window.Except = r.Choices("except", nil, []string{"create", "add", "update", "remove", "after_remove", "unhealthy", "drift"})
	}
	if slices.Contains(window.Except, "remove") {
		window.Except = append(window.Except, "after_remove")
	}
	if window.Opens == nil {
		return nil
	}
	if window.Opens.IsInterval() {
		r.Invalid("schedule", `must say when the window opens, as in "0 22 * * MON-THU"; @every names no time of day`)
	}
	return window
}
