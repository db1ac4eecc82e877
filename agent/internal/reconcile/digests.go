package reconcile

import (
	"cmp"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// describeSteps gives each step its digests. The error is that of the first step
// that cannot be evaluated.
func (v *evaluator) describeSteps(eval *evaluation) (steps []plan.Step, invalid error) {
	eval.files = v.newStepFiles(eval.desired.Edition)
	for _, stage := range v.pipeline.Stages {
		if stage.IsCheck {
			continue
		}
		step := plan.Step{Name: stage.Name, On: stage.On}
		if followsChanges(stage) {
			invalid = cmp.Or(invalid, v.digestStep(&step, stage, eval))
		}
		steps = append(steps, step)
	}
	return steps, invalid
}

// followsChanges is false for a check, and for a step that no change of the state starts.
func followsChanges(stage *config.Stage) bool {
	others := []string{plan.Drain, plan.Unhealthy, plan.Manual, plan.Scheduled}
	return slices.ContainsFunc(stage.On, func(event string) bool { return !slices.Contains(others, event) })
}

// digestStep hashes what the journal compares a step by. Other bytes for the same
// step would run it again on every host after an upgrade.
func (v *evaluator) digestStep(step *plan.Step, stage *config.Stage, eval *evaluation) error {
	files, err := eval.files.digest(stage, eval.scope)
	if err != nil {
		return err
	}
	outline, err := stage.Outline()
	if err != nil {
		return err
	}
	eval.files.parts["step "+stage.Name] = codePart{content: slices.Clone(outline)}
	if v.pipeline.Promotion != nil {
		eval.files.addReadParts(stage, eval.scope)
	}
	step.SourceDigest = eval.key.Hash(append(outline, files...))
	digest := func(host *inventory.Host) (string, error) {
		definition, err := stage.Definition(eval.scope, host)
		return eval.key.Hash(append(definition, files...)), err
	}
	step.Digest, err = digest(nil)
	if err != nil || !stage.PerHost {
		return err
	}
	step.HostDigests = map[string]string{}
	for _, host := range eval.built.Inventory.Hosts {
		// An expression may well fail on a host that the step never runs on.
		if perHost, err := digest(host); err == nil {
			step.HostDigests[host.Name] = perHost
		}
	}
	return nil
}
