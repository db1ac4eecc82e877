package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/provision"
)

// defaultParallel is how many hosts are worked on at once, unless a step says.
const defaultParallel = 50

// forEach takes a negative parallel for no limit. It passes a panic on to its caller.
func forEach[T any](items []T, parallel int, do func(T)) {
	workers := workgroup.New()
	workers.SetLimit(parallel)
	for _, item := range items {
		workers.Go(func() error {
			do(item)
			return nil
		})
	}
	// No function above returns an error.
	_ = workers.Wait()
}

// jobID names a task's jobs on its host. An open run is picked up by it, so it
// must stay the same from one release to the next.
func jobID(run *plan.Run, step int, task *plan.Task) string {
	return fmt.Sprintf("%s-%d-%s", run.Token, step, cmp.Or(task.Target, fmt.Sprint(task.Batch))) + sliceSuffix(task)
}

// streamName names one attempt's lines in the log. It too must stay the same.
func streamName(step int, task *plan.Task, attempt int) string {
	return fmt.Sprintf("%d.%d.%s.%d", step, task.Batch, task.Target, attempt) + sliceSuffix(task)
}

func (s *stepRun) runAll(ctx context.Context, tasks []*plan.Task) {
	open := slices.DeleteFunc(slices.Clone(tasks), func(task *plan.Task) bool { return !task.IsOpen() })
	forEach(open, cmp.Or(s.stage.Parallel, defaultParallel), func(task *plan.Task) { s.runTask(ctx, task) })
	s.excuseVanished(open)
}

// excuseVanished takes one new look for all the tasks that failed, since a host
// may have failed because it was being destroyed.
func (s *stepRun) excuseVanished(tasks []*plan.Task) {
	failed := slices.DeleteFunc(slices.Clone(tasks), func(task *plan.Task) bool {
		return task.Target == plan.Controller || task.Result != plan.Failed && task.Result != plan.Unknown
	})
	if len(failed) == 0 {
		return
	}
	s.runner.noticeLosses(0)
	for _, task := range failed {
		if s.isDropped(task.Target) {
			s.editTask(task, func() { skipVanished(task) })
		}
	}
}

func (s *stepRun) editTask(task *plan.Task, change func()) {
	s.runner.recorder.editTask(s.places[task], change)
}

func skipVanished(task *plan.Task) {
	task.Result = plan.Skipped
	task.Message = errVanished.Error()
}

// hasVanished asks the source, by a look that all failing tasks share.
func (s *stepRun) hasVanished(target string) bool {
	if target == plan.Controller {
		return false
	}
	s.runner.noticeLosses(lookLife)
	return s.isDropped(target)
}

// isDropped is false for a host that the step is there to remove.
func (s *stepRun) isDropped(host string) bool {
	return !slices.Contains(s.step.Work.Removed, host) && slices.Contains(s.runner.recorder.dropped(), host)
}

func (s *stepRun) runTask(ctx context.Context, task *plan.Task) {
	recorder := s.runner.recorder
	if task.Progress.Attempt == 0 && (ctx.Err() != nil || recorder.stopReason() != "") {
		return
	}
	started := time.Now()
	job, err := s.describe(task)
	var outcome steps.Outcome
	var lost []string
	if err == nil {
		lost = s.prepareMasking(ctx, task, job)
		outcome, err = s.follow(ctx, task, job)
	}
	if err != nil && interrupted(ctx) {
		return
	}
	if err != nil && s.hasVanished(task.Target) {
		err = errVanished
	}
	// Later steps must not take the result of other work for this step's.
	if run := s.runner.run; err == nil && run.Kind != plan.DiffRun && !run.Overrides.AltersStep() {
		recorder.keepResult(s.stage, task.Target, outcome.Result, lost)
	}
	s.editTask(task, func() { s.setOutcome(task, outcome, err) })
	if task.Runner == "" && task.Progress.Attempt > 0 && task.Result != plan.Unknown && task.Result != plan.Skipped {
		s.runner.releases.add(job)
	}
	if recorder.save() != nil {
		return
	}
	for _, host := range task.HostResults() {
		recorder.observe(progress.Event{
			Kind: progress.HostEnded, Step: s.step.Name(), Host: host.Name, Result: host.Result, Text: host.Message,
			Duration: time.Since(started),
		})
	}
}

// describe evaluates the step for one task.
func (s *stepRun) describe(task *plan.Task) (steps.Task, error) {
	job := steps.Task{
		ID: jobID(s.runner.run, s.index, task), Host: s.view.Host(task.Target), Localhost: s.view.IsLocalhost(task.Target),
		Runner: task.Runner, IsSlice: task.Slice > 0, Parallel: s.stage.Parallel,
		Remark: func(text string) { s.runner.recorder.write(s.step.Name(), task.Target, ofSlice(task, text)) },
		Notice: s.noticeFor(task),
	}
	if task.Target != plan.Controller && job.Host == nil && !job.Localhost {
		return job, errVanished
	}
	if task.Limited || task.Slice > 0 {
		job.TakesAdded = !task.Limited
		job.Limit = slices.DeleteFunc(slices.Clone(task.Hosts), func(name string) bool {
			return s.view.Host(name) == nil && !s.view.IsLocalhost(name)
		})
		if len(job.Limit) == 0 && task.Progress.Attempt == 0 {
			return job, errVanished
		}
	}
	if task.IsShared() {
		pending := slices.Sorted(maps.Keys(s.runner.run.Pending))
		job.Exclude = slices.Concat(s.view.Excluded(s.stage), s.view.Listed(pending))
	}
	var err error
	job.Step, err = s.stage.Step(s.view.Scope, job.Host)
	if err == nil {
		job.Step.OutputLimit = s.runner.options.Pipeline.LogLimit
		err = s.runner.override(job.Step, task)
	}
	if err == nil && s.runner.run.Kind == plan.DiffRun {
		s.askForDiff(&job)
	}
	if err != nil && task.Progress.Attempt > 0 {
		err = fmt.Errorf("%w: %w", provision.ErrOutcomeUnknown, err)
	}
	return job, err
}

// follow takes a task through all its tries, or picks it up where it was.
func (s *stepRun) follow(ctx context.Context, task *plan.Task, job steps.Task) (steps.Outcome, error) {
	recorder := s.runner.recorder
	s.editTask(task, func() { task.Result = plan.Running })
	recorder.observe(progress.Event{Kind: progress.HostStarted, Step: s.step.Name(), Host: task.Target})

	var output *stream
	job.Tracker = provision.Tracker{
		Progress: task.Progress,
		Save: func(next provision.Progress) error {
			if isRetry := next.Attempt > max(1, task.Progress.Attempt); isRetry {
				if s.hasVanished(task.Target) {
					return errVanished
				}
				if reason := recorder.stopReason(); reason != "" {
					return errors.New("not tried again: " + reason)
				}
				if err := output.end(); err != nil {
					return err
				}
				job.Notice(fmt.Sprintf("attempt %d of %d", next.Attempt, job.Step.Attempts))
			}
			s.editTask(task, func() { task.Progress = next })
			return recorder.save()
		},
		Output: func(attempt int) io.Writer {
			output = recorder.newStream(s.step.Name(), task.Target, streamName(s.index, task, attempt))
			output.slice = task.Slice
			return output
		},
	}
	outcome, err := s.runner.options.Hosts.Run(ctx, job)
	if err != nil && interrupted(ctx) {
		return outcome, err
	}
	return outcome, cmp.Or(output.end(), err)
}

// setOutcome needs the recorder's lock.
func (s *stepRun) setOutcome(task *plan.Task, outcome steps.Outcome, err error) {
	secrets := &s.runner.options.Secrets.All
	task.PassedHosts = outcome.Passed
	task.FailedHosts = map[string]string{}
	for host, message := range outcome.Failed {
		task.FailedHosts[host] = secrets.Hide(message)
	}
	task.Pace = outcome.Pace
	task.Tallies = outcome.Tallies
	if s.runner.forecasts != nil {
		s.runner.forecasts[s.index] = s.runner.forecasts[s.index].Plus(outcome.Forecast)
	}
	switch {
	case err == nil:
		task.Result = plan.Passed
		return
	case errors.Is(err, errVanished):
		skipVanished(task)
		return
	case errors.Is(err, provision.ErrOutcomeUnknown):
		task.Result = plan.Unknown
	case errors.Is(err, provision.ErrCancelled):
		task.Result = plan.Cancelled
	case s.runner.run.TakenOver && task.Runner == "" && errors.Is(err, provision.ErrLinkLost):
		task.Result = plan.Unknown
		err = fmt.Errorf("the muster that began the run may have started it there: %w", err)
	default:
		task.Result = plan.Failed
		task.Unstarted = errors.Is(err, provision.ErrNotStarted) && task.Progress.Attempt <= 1 && !task.Progress.Launched
		task.Idle = task.Slice > 0 && errors.Is(err, steps.ErrNoHostMatched)
		_, onLocalhost := task.FailedHosts[plan.Localhost]
		task.Tolerable = s.view.Host(task.Target) != nil || errors.Is(err, steps.ErrHostsFailed) && !onLocalhost
	}
	task.Message = secrets.Hide(err.Error())
	s.causes[task] = err
}
