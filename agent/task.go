package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/agent/config"
	site "github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/provision"
)

// defaultParallel is how many hosts are worked on at once, unless a step says.
const defaultParallel = 50

func forEach[T any](items []T, parallel int, do func(T)) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	// No function above returns an error.
	_ = group.Wait()
}

func (s *stepRun) runAll(ctx context.Context, tasks []*journal.Task) {
	open := slices.DeleteFunc(slices.Clone(tasks), func(task *journal.Task) bool {
		return task.Result != journal.Queued && task.Result != journal.Running
	})
	forEach(open, cmp.Or(s.stage.Parallel, defaultParallel), func(task *journal.Task) { s.runTask(ctx, task) })
}

func (s *stepRun) runTask(ctx context.Context, task *journal.Task) {
	if ctx.Err() != nil && task.Progress.Attempt == 0 {
		return
	}
	started := time.Now()
	job, outcome, err := s.attempt(ctx, task)
	if s.interruption(ctx, err) != nil {
		return
	}
	if err == nil {
		s.keep(s.stage, task.Host, outcome.Result)
	}
	vanished := task.Host != nowhere && err != nil && s.hasVanished(ctx, task.Host)
	s.edit(func() {
		s.settle(task, outcome, err)
		if vanished || errors.Is(err, errVanished) {
			task.Result, task.Message = journal.Skipped, errVanished.Error()
		}
		if task.Progress.Attempt > 0 && task.Result != journal.Unknown && task.Result != journal.Skipped {
			s.finished = append(s.finished, job)
		}
	})
	if s.save() != nil {
		return
	}
	for _, host := range viewTask(task) {
		s.emit(Event{
			Kind: HostEnded, Step: s.entry.Step, Host: host.Name, Result: host.Result, Text: host.Message, Duration: time.Since(started),
		})
	}
}

// attempt takes a task through all its tries, or picks it up where it was.
func (s *stepRun) attempt(ctx context.Context, task *journal.Task) (job site.Task, outcome site.Outcome, err error) {
	job, err = s.describe(task)
	if err != nil {
		return job, outcome, err
	}
	s.mask.add(job.Step.Secrets)
	s.edit(func() { task.Result = journal.Running })
	s.emit(Event{Kind: HostStarted, Step: s.entry.Step, Host: task.Host})

	var output *stream
	job.Tracker = provision.Tracker{
		Progress: task.Progress,
		Save: func(progress provision.Progress) error {
			if progress.Attempt > max(1, task.Progress.Attempt) {
				if task.Host != nowhere && s.hasVanished(ctx, task.Host) {
					return errVanished
				}
				if err := output.end(); err != nil {
					return err
				}
				s.remark(s.entry.Step, task.Host, fmt.Sprintf("attempt %d of %d", progress.Attempt, job.Step.Attempts))
			}
			s.edit(func() { task.Progress = progress })
			return s.save()
		},
		Output: func(attempt int) io.Writer {
			output = s.newStream(s.entry.Step, task.Host, fmt.Sprintf("%d.%d.%s.%d", s.index, task.Batch, task.Host, attempt))
			return output
		},
	}
	outcome, err = s.sess.Run(ctx, job)
	if s.interruption(ctx, err) == nil {
		if broken := output.end(); broken != nil {
			return job, outcome, broken
		}
	}
	return job, outcome, err
}

// describe evaluates the step for one task.
func (s *stepRun) describe(task *journal.Task) (site.Task, error) {
	job := site.Task{
		ID:       fmt.Sprintf("%s-%d-%s", s.run.Token, s.index, cmp.Or(task.Host, fmt.Sprint(task.Batch))),
		Host:     s.view.hosts[task.Host],
		Parallel: s.stage.Parallel,
	}
	if task.Host != nowhere && job.Host == nil {
		if task.Host != journal.Localhost {
			return job, errVanished
		}
		job.Localhost = true
	}
	if s.stage.Type == config.Ansible {
		if task.Limited {
			job.Limit = slices.DeleteFunc(slices.Clone(task.Hosts), func(name string) bool {
				return s.view.hosts[name] == nil && name != journal.Localhost
			})
			if len(job.Limit) == 0 && task.Progress.Attempt == 0 {
				return job, errVanished
			}
		}
		job.Exclude = append(s.view.untouchables(s.stage), present(slices.Sorted(maps.Keys(s.run.Pending)), s.view.hosts)...)
	}
	var err error
	if job.Step, err = s.stage.Step(s.view.scope, job.Host); err != nil && task.Progress.Attempt > 0 {
		err = fmt.Errorf("%w: %w", provision.ErrOutcomeUnknown, err)
	}
	return job, err
}

// settle writes an outcome into its task. The caller holds the ledger's lock.
func (s *stepRun) settle(task *journal.Task, outcome site.Outcome, err error) {
	task.PassedHosts = outcome.Passed
	for host, message := range outcome.Failed {
		if task.FailedHosts == nil {
			task.FailedHosts = map[string]string{}
		}
		task.FailedHosts[host] = s.mask.hide(message)
	}
	switch {
	case err == nil:
		task.Result = journal.Passed
		return
	case errors.Is(err, provision.ErrOutcomeUnknown):
		task.Result = journal.Unknown
	case errors.Is(err, provision.ErrCancelled):
		task.Result = journal.Cancelled
	default:
		task.Result = journal.Failed
		task.Unstarted = errors.Is(err, provision.ErrNotStarted) && task.Progress.Attempt <= 1 && !task.Progress.Launched
		_, onLocalhost := task.FailedHosts[journal.Localhost]
		task.Tolerable = s.view.hosts[task.Host] != nil || errors.Is(err, site.ErrHostsFailed) && !onLocalhost
	}
	task.Message, s.causes[task] = s.mask.hide(err.Error()), err
}
