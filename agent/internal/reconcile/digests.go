package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/filetree"
	"github.com/muster/muster/inventory"
)

// describeSteps gives each step its digests. The error is that of the first step
// that cannot be evaluated.
func (v *evaluator) describeSteps(eval *evaluation) (steps []plan.Step, invalid error) {
	treeDigests := map[string]string{}
	for _, stage := range v.pipeline.Stages {
		if stage.IsCheck {
			continue
		}
		step := plan.Step{Name: stage.Name, On: stage.On}
		if followsChanges(stage) {
			invalid = cmp.Or(invalid, v.digestStep(&step, stage, eval, treeDigests))
		}
		steps = append(steps, step)
	}
	return steps, invalid
}

// followsChanges is false for a check, and for a step that only drains or repairs.
func followsChanges(stage *config.Stage) bool {
	return slices.ContainsFunc(stage.On, func(event string) bool { return event != plan.Drain && event != plan.Unhealthy })
}

// digestStep hashes what the journal compares a step by. Other bytes for the same
// step would run it again on every host after an upgrade.
func (v *evaluator) digestStep(step *plan.Step, stage *config.Stage, eval *evaluation, treeDigests map[string]string) error {
	files, err := v.digestFiles(stage, eval.scope, treeDigests)
	if err != nil {
		return err
	}
	outline, err := stage.Outline()
	if err != nil {
		return err
	}
	step.Outline = eval.key.Hash(append(outline, files...))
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

// digestFiles leaves the paths out, so that a checkout may move. Steps often share
// a folder, so known keeps the digest of each path.
func (v *evaluator) digestFiles(stage *config.Stage, scope *config.Scope, known map[string]string) ([]byte, error) {
	paths, err := stage.Files(scope)
	if err != nil {
		return nil, err
	}
	var digests []byte
	for _, path := range paths {
		if _, seen := known[path]; !seen {
			digest, err := filetree.Digest(path, v.stateDir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			known[path] = digest
		}
		digests = append(digests, known[path]...)
		digests = append(digests, 0)
	}
	return digests, nil
}

// FilesStamp changes whenever local files would give the last state another plan.
// It finds a step's files as a plan does, and reads none of their content. It is
// empty when no file matters.
func (e *Engine) FilesStamp() string {
	eval := e.latest.Load()
	if eval == nil {
		return ""
	}
	var stamp strings.Builder
	seen := map[string]bool{}
	for _, stage := range e.pipeline.Stages {
		if !followsChanges(stage) {
			continue
		}
		// A failure is part of the stamp, so that its end is noticed too.
		paths, err := stage.Files(eval.scope)
		if err != nil {
			fmt.Fprintln(&stamp, err)
		}
		for _, path := range paths {
			if !seen[path] {
				seen[path] = true
				tree, err := filetree.Stamp(path, e.evaluator.stateDir)
				fmt.Fprintln(&stamp, path, tree, err)
			}
		}
	}
	if e.pipeline.ReadsFiles() {
		// Only evaluating the expressions tells which files they read.
		again, err := e.evaluator.evaluate(eval.state, evaluateOptions{readOnly: true})
		if err != nil {
			return stamp.String() + err.Error()
		}
		stamp.WriteString(again.plan.Basis)
	}
	return stamp.String()
}
