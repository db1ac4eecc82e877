package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/provision"
)

// runInPods is runAll for tasks that have a runner. Each pod goes as soon as the
// journal has its outcome, since another slice may be waiting for the room.
func (s *stepRun) runInPods(ctx context.Context, tasks []*plan.Task) {
	s.announce(ctx, tasks)
	forEach(tasks, -1, func(task *plan.Task) {
		if task.IsOpen() {
			s.runTask(ctx, task)
		}
		// An earlier process may have made the pod of a task that has not begun, or left that of one that has ended.
		if !interrupted(ctx) && !task.Inherited && task.Result != plan.Unknown {
			s.runner.options.Hosts.Release(ctx, steps.Task{ID: jobID(s.runner.run, s.index, task), Runner: task.Runner, Notice: s.noticeFor(task)})
		}
	})
	s.weighIdleSlices(tasks)
}

// announce tells the bastion's copy that the tasks are about to run, and fails those
// of which it cannot. A muster that takes over from the copy cannot tell a pod that was
// never made from one that has gone, so it must know which tasks may have begun.
func (s *stepRun) announce(ctx context.Context, tasks []*plan.Task) {
	var fresh []*plan.Task
	for _, task := range tasks {
		if !task.IsOpen() || task.Progress.Attempt > 0 {
			continue
		}
		place := s.runner.options.Hosts.PlaceOf(task.Runner)
		s.editTask(task, func() {
			task.Result = plan.Running
			task.Place = place
		})
		fresh = append(fresh, task)
	}
	if len(fresh) == 0 {
		return
	}
	err := s.runner.recorder.save()
	if err == nil {
		err = s.runner.releases.replica.Push(ctx)
	}
	for _, task := range fresh {
		s.editTask(task, func() {
			task.Result = plan.Queued
			// Once ctx has ended, the task is not started in any case.
			if err != nil && ctx.Err() == nil {
				s.setOutcome(task, steps.Outcome{}, provision.NotStarted(fmt.Errorf("%s: %w", copyIsBehind, err)))
			}
		})
	}
	// A failure has stopped the run by way of abort.
	_ = s.runner.recorder.save()
}

// RequirePods keeps a run open whose runner now leads elsewhere. Its pods would
// otherwise be taken for lost, and go on working with nobody to stop them.
func RequirePods(ctx context.Context, hosts Hosts, run *plan.Run) error {
	for index, step := range run.Steps {
		for _, task := range step.Tasks {
			if task.Place == "" || task.Result != plan.Running || task.Progress.Attempt == 0 {
				continue
			}
			now := hosts.PlaceOf(task.Runner)
			// A cluster may have several addresses.
			if now != task.Place && !hosts.FindsPod(ctx, steps.Task{ID: jobID(run, index, task), Runner: task.Runner}) {
				return fmt.Errorf("step %q is running in %s, and the runner %q now leads to %s; put its block and its kubeconfig back until the run has ended",
					step.Name(), task.Place, task.Runner, cmp.Or(now, "no cluster"))
			}
		}
	}
	return nil
}

// removeAbandonedPods ends those whose outcome the run before this one could not
// learn. They were kept to be looked at, and must not work beside their successors.
func (r *runner) removeAbandonedPods(ctx context.Context) {
	hasRunner := func(stage *config.Stage) bool { return stage.Runner != "" }
	if r.run.HasStarted() || !slices.ContainsFunc(r.options.Pipeline.Stages, hasRunner) {
		return
	}
	before := r.options.Journal.Predecessor(r.run)
	if before == nil {
		return
	}
	for index, step := range before.Steps {
		forEach(step.Tasks, defaultParallel, func(task *plan.Task) {
			if task.Runner != "" && task.Result == plan.Unknown {
				r.options.Hosts.Release(ctx, steps.Task{ID: jobID(before, index, task), Runner: task.Runner, Notice: r.options.Observe.Warn})
			}
		})
	}
}

// weighIdleSlices settles those whose hosts no play has matched. That is a failure
// only if it is true of the whole step.
func (s *stepRun) weighIdleSlices(tasks []*plan.Task) {
	worked := len(s.step.Work.Done) > 0 || slices.ContainsFunc(s.step.Tasks, func(task *plan.Task) bool {
		return task.Result == plan.Passed && len(task.PassedHosts)+len(task.FailedHosts) > 0 || task.Tolerated
	})
	// One slice that has not passed is enough to stop the step.
	stopped := slices.ContainsFunc(tasks, func(task *plan.Task) bool {
		return !task.Idle && task.Result != plan.Passed && task.Result != plan.Skipped
	})
	for _, task := range tasks {
		switch {
		case !task.Idle:
		case worked:
			s.editTask(task, func() {
				task.Result = plan.Passed
				task.Message = ""
			})
		case stopped:
			s.editTask(task, func() { task.Result = plan.Skipped })
		default:
			s.editTask(task, func() { task.Result = plan.Failed })
			stopped = true
		}
	}
}

// sliceSuffix sets a slice's job and lines apart from those of the rest of its batch.
func sliceSuffix(task *plan.Task) string {
	if task.Slice == 0 {
		return ""
	}
	return ".slice" + strconv.Itoa(task.Slice)
}

// ofSlice says whose a line of muster's own is.
func ofSlice(task *plan.Task, text string) string {
	if task.Slice == 0 {
		return text
	}
	return fmt.Sprintf("slice %d: %s", task.Slice, text)
}

func (s *stepRun) noticeFor(task *plan.Task) func(string) {
	return func(text string) { s.runner.recorder.remark(s.step.Name(), task.Target, ofSlice(task, text)) }
}
