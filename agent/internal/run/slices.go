package run

import (
	"context"
	"fmt"
	"slices"
	"strconv"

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
		switch {
		case !task.IsOpen() || task.Progress.Attempt > 0:
		case task.Result == plan.Running && s.runner.run.TakenOver:
			s.editTask(task, func() { task.Progress.Attempt = 1 })
		default:
			s.editTask(task, func() { task.Result = plan.Running })
			fresh = append(fresh, task)
		}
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

// weighIdleSlices settles those whose hosts no play has matched. That is a failure
// only if it is true of the whole step.
func (s *stepRun) weighIdleSlices(tasks []*plan.Task) {
	worked := len(s.step.Work.Done) > 0 || slices.ContainsFunc(s.step.Tasks, func(task *plan.Task) bool {
		return len(task.PassedHosts) > 0 || len(task.FailedHosts) > 0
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
