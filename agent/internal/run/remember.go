package run

import (
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
)

// rememberPasses notes in the record where a `once` step or a create step has
// passed, so that no later run repeats it there. The stage may be nil.
func rememberPasses(record *plan.Record, desired *plan.Desired, run *plan.Run, step *plan.RunStep, stage *config.Stage) {
	if stage != nil && stage.Once {
		record.PassOnce(step.Name(), step.PassedTargets())
	}
	at := slices.IndexFunc(desired.Steps, func(planned plan.Step) bool { return planned.Name == step.Name() })
	if at < 0 || !step.Work.Is(plan.Create) {
		return
	}
	if step.Result != plan.Passed {
		record.PassCreate(desired.Steps[at], step.PassedTargets(), false)
		return
	}
	dropped := plan.SetOf(run.Dropped)
	created := slices.DeleteFunc(slices.Clone(step.Work.Added), func(host string) bool {
		pending := run.Pending[host]
		return dropped[host] || pending != nil && slices.Contains(pending.Steps, step.Name())
	})
	record.PassCreate(desired.Steps[at], created, true)
}
