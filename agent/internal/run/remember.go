package run

import (
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
)

// passesOf says where a `once` step or a create step has passed, so that no later
// run repeats it there. The stage may be nil.
func passesOf(desired *plan.Desired, run *plan.Run, step *plan.RunStep, stage *config.Stage) plan.Passes {
	passes := plan.Passes{Step: plan.Step{Name: step.Name()}}
	if stage != nil && stage.Once {
		passes.Once = step.PassedTargets()
	}
	at := slices.IndexFunc(desired.Steps, func(planned plan.Step) bool { return planned.Name == step.Name() })
	if at < 0 || !step.Work.Is(plan.Create) {
		return passes
	}
	passes.Step = desired.Steps[at]
	if step.Result != plan.Passed {
		passes.Created = step.PassedTargets()
		return passes
	}
	dropped := plan.SetOf(run.Dropped)
	passes.Whole = true
	passes.Created = slices.DeleteFunc(slices.Clone(step.Work.Added), func(host string) bool {
		pending := run.Pending[host]
		return dropped[host] || pending != nil && slices.Contains(pending.Steps, step.Name())
	})
	return passes
}
