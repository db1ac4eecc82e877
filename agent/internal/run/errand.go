package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
)

// override lays the operator's --tags and -e over an evaluated step.
func (r *runner) override(step *config.Step, task *plan.Task) error {
	overrides := r.run.Overrides
	if len(overrides.Tags) > 0 {
		step.Tags = overrides.Tags
	}
	if len(overrides.Vars) == 0 {
		return nil
	}
	if r.options.Vars == nil {
		// The job that has them can be followed, and no other may start without them.
		step.Attempts = max(1, task.Progress.Attempt)
		if !task.Progress.Launched {
			return errors.New("the values of its -e stayed with the muster that began the run; run it again")
		}
	}
	if step.Type != config.Ansible {
		step.Env = merged(step.Env, r.options.Vars)
		return nil
	}
	vars := inventory.Vars{}
	for name, value := range r.options.Vars {
		vars[name] = value
	}
	step.ExtraVars = merged(step.ExtraVars, vars)
	return nil
}

func merged[M ~map[string]V, V any](under, over M) M {
	all := M{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// judgeErrand fails one that has not done what it was for. No later run makes up for a
// host that an errand has tolerated, and an operator has asked for every one of them.
func (r *runner) judgeErrand() *failure {
	step := r.run.Steps[0]
	tolerated := slices.SortedFunc(maps.Keys(r.run.Pending), inventory.NaturalCompare)
	didNothing := len(step.PassedTargets()) == 0
	switch {
	case len(tolerated) > 0 && (didNothing || r.run.Kind == plan.ManualRun):
		return &failure{message: fmt.Sprintf("step %q did not pass on %s", step.Name(), plan.Summarise(tolerated))}
	case didNothing && (r.run.Kind == plan.ManualRun || step.Message != targets.ConditionIsFalse):
		return &failure{message: fmt.Sprintf("step %q ran on no host: %s", step.Name(), step.Message)}
	}
	return nil
}

// mendDrift leaves a repair's hosts to commitRepairs.
func (s *stepRun) mendDrift() error {
	if work := s.step.Work; s.step.IsCheck() || work.Is(plan.Remove) || work.Is(plan.Drift) || s.runner.run.Overrides.AltersStep() {
		return nil
	}
	var hosts []string
	for _, task := range s.step.Tasks {
		hosts = append(hosts, task.PassedHosts...)
	}
	return s.runner.options.Verdicts.Mend(s.step.Name(), hosts, false)
}

// commitRepairs waits for the end of the run, since a repair that fails at a later
// check must stay due.
func (r *runner) commitRepairs() error {
	for _, step := range r.run.Steps {
		if step.IsCheck() || !step.Work.Is(plan.Drift) {
			continue
		}
		if err := r.options.Verdicts.Mend(step.Name(), step.PassedTargets(), true); err != nil {
			return err
		}
	}
	return nil
}
