package targets

import (
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// Stages describes a pipeline's steps and checks for scheduling.
func Stages(pipeline *config.Pipeline) []plan.Stage {
	stages := make([]plan.Stage, len(pipeline.Stages))
	for i, stage := range pipeline.Stages {
		stages[i] = Describe(stage)
	}
	return stages
}

// Describe is Stages for one.
func Describe(stage *config.Stage) plan.Stage {
	if stage.IsCheck {
		return plan.Stage{Name: stage.Name, Type: plan.CheckType}
	}
	return plan.Stage{Name: stage.Name, Type: stage.Type, On: stage.On}
}

// StageOf returns the configuration of a run's step, or nil if that is gone or
// has become something else.
func StageOf(pipeline *config.Pipeline, step *plan.RunStep) *config.Stage {
	if step.IsCheck() {
		return pipeline.Check(step.Name())
	}
	if stage := pipeline.Step(step.Name()); stage != nil && stage.Type == step.Type {
		return stage
	}
	return nil
}

// Rehearse selects and evaluates every step of a new run as it would go if
// nothing failed, so that a mistake in the last step stops the run before the first.
func (r *RunInventory) Rehearse(pipeline *config.Pipeline, run *plan.Run, record *plan.Record) ([]*Selection, error) {
	selections := make([]*Selection, len(run.Steps))
	for i, step := range run.Steps {
		stage := StageOf(pipeline, step)
		view := r.View(step.Work, nil, nil)
		selection, err := view.Select(stage, History{Record: record, Passed: step.Work.Done})
		if err != nil {
			return nil, err
		}
		selections[i] = selection
		for _, task := range selection.Tasks {
			if err := stage.Rehearse(view.Scope, view.Host(task.Target)); err != nil {
				return nil, err
			}
			if !stage.PerHost {
				break
			}
		}
	}
	return selections, nil
}

// HostsInUse lists the hosts that a rehearsed run will connect to. It leaves out
// removed hosts, which are expected not to answer.
func (r *RunInventory) HostsInUse(run *plan.Run, selections []*Selection) []*inventory.Host {
	used := map[string]bool{}
	for i, selection := range selections {
		names := plan.HostsOf(selection.Tasks)
		if work := run.Steps[i].Work; work.Is(plan.Remove) {
			names = without(names, work.Removed)
		}
		for _, name := range names {
			used[name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Desired.Hosts), func(host *inventory.Host) bool { return !used[host.Name] })
}
