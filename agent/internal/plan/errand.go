package plan

import (
	"slices"

	"github.com/muster/muster/agent/config"
)

// An errand is one step, run by hand or by the clock. It applies nothing.

// IsErrand reports whether the run is one. The run may be nil.
func (r *Run) IsErrand() bool { return r != nil && (r.Kind == ManualRun || r.Kind == ScheduledRun) }

// Overrides are what an operator has laid over the step of a ManualRun.
type Overrides struct {
	// Playbook is set when no configured step is run.
	Playbook *config.Playbook `json:"playbook,omitempty"`
	Tags     []string         `json:"tags,omitempty"`
	// Vars has only names, since a value may be a secret.
	Vars []string `json:"vars,omitempty"`
}

// AltersStep reports whether the run does other work than the configured step would.
func (o Overrides) AltersStep() bool { return o.Playbook != nil || len(o.Tags)+len(o.Vars) > 0 }

// Everywhere is the work of a step that no change has started. As under --force, all
// the hosts count as updated, so that a step which names muster_updated has them.
func Everywhere(event string, desired *Desired) Work {
	return Work{Events: []string{event}, Updated: HostNames(desired.Inventory.Hosts)}
}

// OnApplied is Everywhere for work that nobody watches. It must not reach, or tell
// others of, a host that has yet to be set up.
func OnApplied(event string, record *Record, desired *Desired) Work {
	work := Work{Events: []string{event}}
	members := record.Counterparts(desired)
	for _, host := range desired.Inventory.Hosts {
		if member := members[host.Name]; member != nil && member.Applied {
			work.Updated = append(work.Updated, host.Name)
		} else {
			work.Hidden = append(work.Hidden, host.Name)
		}
	}
	return work
}

// ScheduleAlone gives a run of some steps, all with the same work, and no check.
func ScheduleAlone(kind RunKind, plan *Plan, work Work, stages ...Stage) *Run {
	run := &Run{Kind: kind, Events: work.Events, Drained: plan.Drained}
	for _, stage := range stages {
		run.Steps = append(run.Steps, stage.queue(work))
	}
	return run
}

// IsSameErrand reports whether two runs are of the same step, asked for in the same way.
func (r *Run) IsSameErrand(other *Run) bool {
	return r.IsErrand() && other.IsErrand() && r.Kind == other.Kind && r.Steps[0].Name() == other.Steps[0].Name() &&
		slices.Equal(r.Steps[0].Work.Limit, other.Steps[0].Work.Limit) && slices.Equal(r.Overrides.Tags, other.Overrides.Tags)
}

// Covers reports whether an errand is of the same step as another, and on all of its hosts.
func (r *Run) Covers(other *Run) bool {
	own := r.Steps[0].Work
	others := other.Steps[0].Work
	return own.Step == others.Step && (own.Limit == nil || others.Limit != nil && len(own.Within(others.Limit).Limit) == len(others.Limit))
}
