package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/agent/internal/targets"
)

// checkMode is how checks are tried.
type checkMode int

const (
	// inRun waits for each check, on the inventory that the run has staged.
	inRun checkMode = iota
	// awaitEach waits for each check, and stops at the first that fails.
	awaitEach
	// tryEach gives every check a single try.
	tryEach
)

// AwaitChecks takes checks as a run would, and journals only their verdicts. The
// error says which check failed.
func AwaitChecks(ctx context.Context, options Options, checks *plan.Run, record *plan.Record) error {
	return takeChecks(ctx, options, checks, record, awaitEach)
}

// TryChecks is AwaitChecks with a single try for each, and goes on after a failure.
func TryChecks(ctx context.Context, options Options, checks *plan.Run, record *plan.Record) error {
	return takeChecks(ctx, options, checks, record, tryEach)
}

// newUnrecordedRunner is for work that is in no run of the journal.
func newUnrecordedRunner(ctx context.Context, options Options, run *plan.Run, record *plan.Record, mode checkMode) *runner {
	recorder := newRecorder(options, run, nil)
	recorder.store = discard{}
	recorder.log = discard{}
	return &runner{
		options: options, run: run, record: record, recorder: recorder, checks: mode,
		sharedLook: newSharedLook(ctx, options.Source, options.Observe), releases: &releases{hosts: options.Hosts, replica: discard{}},
	}
}

func takeChecks(ctx context.Context, options Options, checks *plan.Run, record *plan.Record, mode checkMode) error {
	r := newUnrecordedRunner(ctx, options, checks, record, mode)
	defer r.sharedLook.close()

	var failures []error
	for i := range checks.Steps {
		failed := r.takeStep(ctx, i)
		if failed == nil {
			continue
		}
		failures = append(failures, errors.New(options.Secrets.All.Hide(failed.message)))
		if mode == awaitEach || ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

// discard is the store, the log and the replica of work outside a run.
type discard struct{}

func (discard) PrepareEdits(*plan.Run, journal.Edits) func() error {
	return func() error { return nil }
}
func (discard) SavePasses(*plan.Record, plan.Passes) error  { return nil }
func (discard) AddResults(*results.Step) error              { return nil }
func (discard) DropReplacedResults(string) error            { return nil }
func (discard) SaveMoved(*plan.Record, results.Moves) error { return nil }
func (discard) Append(journal.Origin, ...string) error      { return nil }
func (discard) Push(context.Context) error                  { return nil }
func (discard) Had(string) int                              { return 0 }
func (discard) Close() error                                { return nil }

// passGates holds a rolling step back until its checks pass on the batch.
func (s *stepRun) passGates(ctx context.Context, batch []*plan.Task) *failure {
	past := targets.History{Record: s.runner.record, Pending: s.runner.run.Pending}
	for _, task := range batch {
		past.Among = append(past.Among, task.Targets()...)
	}
	for _, name := range s.stage.Gate {
		check := s.runner.options.Pipeline.Check(name)
		if failed := s.passGate(ctx, check, past); failed != nil {
			return failed.after("stopped at its gate: " + targets.Title(check))
		}
	}
	return nil
}

// gateView shows all the hosts, also when the step is only for pending ones.
func (s *stepRun) gateView() *targets.View {
	work := s.step.Work
	work.Only = nil
	work.Limit = nil
	return s.viewOf(work)
}

func (s *stepRun) passGate(ctx context.Context, check *config.Stage, past targets.History) *failure {
	view := s.gateView()
	past.Pending = s.runner.run.Pending
	selection, err := view.Select(check, past)
	if err != nil {
		return failedWith(err)
	}
	s.runner.recorder.remark(s.step.Name(), plan.Controller, "waiting for "+targets.Title(check))
	s.probeAll(ctx, check, view, selection.Tasks)
	return s.checkTolerance(ctx, check, selection.Tasks, selection.Tolerance)
}

// probeAll waits for a check to pass at each of its targets. They all wait at
// once, so that none is out of time before its turn; only the probes are limited.
func (s *stepRun) probeAll(ctx context.Context, check *config.Stage, view *targets.View, tasks []*plan.Task) {
	recorder := s.runner.recorder
	prober := health.NewProber(s.runner.options.Hosts, check, view, &recorder.secrets.All, cmp.Or(check.Parallel, defaultParallel))
	deadline := time.Now().Add(check.Timeout)
	observe := recorder.observe
	if isGate := check != s.stage; isGate {
		observe = func(progress.Event) {}
	}
	forEach(tasks, -1, func(task *plan.Task) {
		started := time.Now()
		observe(progress.Event{Kind: progress.HostStarted, Step: check.Name, Host: task.Target})
		err := s.probe(ctx, prober, task.Target, deadline)
		recorder.edit(func() {
			switch {
			case err == nil:
				task.Result = plan.Passed
				task.Message = ""
			case errors.Is(err, errVanished):
				skipVanished(task)
			case ctx.Err() != nil:
				task.Result = plan.Cancelled
			default:
				task.Result = plan.Failed
				task.Message = recorder.secrets.All.Hide(err.Error())
				task.Tolerable = view.Host(task.Target) != nil
				s.causes[task] = err
			}
		})
		observe(progress.Event{
			Kind: progress.HostEnded, Step: check.Name, Host: task.Target, Result: task.Result, Text: task.Message, Duration: time.Since(started),
		})
	})
}

func (s *stepRun) probe(ctx context.Context, prober *health.Prober, target string, deadline time.Time) error {
	if s.runner.checks == tryEach {
		return prober.Once(ctx, target)
	}
	recorder := s.runner.recorder
	return prober.Await(ctx, target, health.Patience{
		Deadline: deadline,
		Report:   func(reason string) { recorder.remark(s.step.Name(), target, "not yet: "+reason) },
		GiveUp: func() error {
			if s.hasVanished(target) {
				return errVanished
			}
			if reason := recorder.stopReason(); reason != "" {
				return errors.New(reason)
			}
			return nil
		},
	})
}
