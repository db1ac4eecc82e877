package plan

import "slices"

// Resume lets a run start where a failed one stopped, provided that the hosts
// and the steps before that point are the same. It reports whether they are.
// The failed run may be nil.
func Resume(run, failed *Run) bool {
	if failed == nil || failed.Result == Passed || failed.IsOpen() || failed.HostsDigest != run.HostsDigest {
		return false
	}
	reached := reachedSteps(run, failed)
	passed := map[*RunStep][]string{}
	waived := map[*RunStep]bool{}
	for _, step := range run.Steps {
		if step.IsCheck() || len(reached) == 0 {
			continue
		}
		at := slices.IndexFunc(reached, func(old *RunStep) bool {
			return old.Name() == step.Name() && old.Work.Is(Remove) == step.Work.Is(Remove)
		})
		if at < 0 {
			if hasStep(failed, step) {
				continue // the failed run had yet to reach it
			}
			return false // a new step stands before the point of failure
		}
		switch old := reached[at]; {
		case old.Work.Digest == step.Work.Digest:
			passed[step] = old.PassedTargets()
			waived[step] = old.Work.Waived
		case old.Result == Passed || old.Result == Skipped || old.Result == Queued:
			return false // a step before the point of failure has changed
		}
		reached = reached[at+1:]
	}
	for step, targets := range passed {
		step.Work.Done = slices.Concat(step.Work.Done, targets)
		step.Work.Waived = waived[step]
	}
	run.Resumes = slices.Clone(failed.Resumes)
	if slices.ContainsFunc(failed.Steps, hasOwnPasses) {
		run.Resumes = append(run.Resumes, failed.ID)
	}
	return true
}

// hasOwnPasses reports whether a step has passed anywhere in its own run.
func hasOwnPasses(step *RunStep) bool {
	return !step.IsCheck() && slices.ContainsFunc(step.Tasks, func(task *Task) bool {
		return task.Result == Passed && !task.Inherited || len(task.PassedHosts) > 0
	})
}

// reachedSteps lists the steps that the failed run took up or inherited.
func reachedSteps(run, failed *Run) []*RunStep {
	// A remove pass that has ended is in the record, and so not in the new run.
	stillRemoving := len(run.Steps) > 0 && run.Steps[0].Work.Is(Remove)
	var reached []*RunStep
	for _, step := range failed.Steps {
		untouched := step.Result == Queued && len(step.Work.Done) == 0 && !step.Work.Waived
		if step.IsCheck() || untouched || step.Work.Is(Remove) && !stillRemoving {
			continue
		}
		reached = append(reached, step)
	}
	return reached
}

func hasStep(run *Run, step *RunStep) bool {
	return slices.ContainsFunc(run.Steps, func(other *RunStep) bool {
		return other.Name() == step.Name() && other.Type == step.Type
	})
}
