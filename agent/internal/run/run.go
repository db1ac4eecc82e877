// Package run carries out one run: its steps in order, each on its targets. It
// reaches the hosts through an interface, and records what it does before doing it.
package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// Hosts are the machines of a run. The methods are called from many goroutines.
type Hosts interface {
	health.Hosts
	// Use makes inv the source of connection variables, and sends nothing.
	Use(inv *inventory.Inventory)
	// Stage is Use, and puts inv where the run's steps will find it. It may be
	// repeated, also while a step is at work.
	Stage(ctx context.Context, token string, inv *inventory.Inventory) error
	// Publish leaves inv in that place for after the run.
	Publish(ctx context.Context, inv *inventory.Inventory) error
	// Run and Release are those of the task's steps.Kind, on the task's machine.
	Run(ctx context.Context, task steps.Task) (steps.Outcome, error)
	Release(ctx context.Context, task steps.Task)
	// LacksJob reports whether the task's machine is known not to have its first job.
	LacksJob(ctx context.Context, task steps.Task) bool
	// PlaceOf says where a runner makes its pods now, or is empty if that is not known.
	PlaceOf(runner string) string
	// FindsPod reports whether the task's pod is in that place.
	FindsPod(ctx context.Context, task steps.Task) bool
	// Cancel ends the job of a task that no Run follows. The task needs no Step.
	Cancel(ctx context.Context, task steps.Task) error
	// Finish removes the run's secrets. With keepEvents, the jobs that are not
	// released yet can still be judged.
	Finish(ctx context.Context, keepEvents bool) error
}

// Replica is the bastion's copy of the journal.
type Replica interface {
	// Push returns nil only once the copy has all that the journal has.
	Push(ctx context.Context) error
}

// Options are what a run works with.
type Options struct {
	Pipeline *config.Pipeline
	Journal  *journal.Journal
	Replica  Replica
	Hosts    Hosts
	Source   Source
	Verdicts *health.Verdicts
	Observe  progress.Observer

	// Desired is what the run was started for, and Inventory the same with its secrets.
	Desired   *plan.Desired
	Inventory *targets.RunInventory
	Secrets   *redact.Secrets
	// Results are the journal's. The run changes them.
	Results results.Set
	// Vars are the values of the run's Overrides, or nil where they are not known.
	Vars map[string]string
	// WriteFile keeps the inventory block's file current.
	WriteFile func(*inventory.Inventory) error
}

// Ending is how a run ended. The run itself has the result.
type Ending struct {
	// Cause holds the errors of the tasks that failed, unmasked.
	Cause error
	// Hold is set when the run stopped for want of an approval.
	Hold *gate.Hold
}

// runner is one run at work.
type runner struct {
	options    Options
	run        *plan.Run
	recorder   *recorder
	sharedLook *sharedLook
	releases   *releases
	// record is this run's own copy.
	record       *plan.Record
	inSecondPass bool
	checks       checkMode
	// lostSecrets are the hashes of those that a job which is picked up may print, and that are no longer known.
	lostSecrets []string
	// forecasts are those of a DiffRun's steps, by place. The recorder's lock guards them.
	forecasts map[int]ansible.Forecast
}

// Execute takes an open run to its end, whether it is new or was interrupted. The
// preface, if any, says which. With an error the run stays open and its jobs go
// on: muster is shutting down, or can no longer record what it does.
func Execute(ctx context.Context, options Options, run *plan.Run, preface string) (Ending, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	record, err := options.Journal.LoadRecord()
	if err != nil {
		return Ending{}, err
	}
	recorder, err := openRecorder(options, run, stop)
	if err != nil {
		return Ending{}, err
	}
	defer recorder.close()
	r := &runner{
		options: options, run: run, record: record, recorder: recorder,
		sharedLook: newSharedLook(ctx, options.Source, options.Observe),
		releases:   &releases{hosts: options.Hosts, replica: options.Replica},
	}
	defer r.sharedLook.close()
	if err := r.noteSecrets(); err != nil {
		return Ending{}, err
	}

	options.Observe(progress.Event{Kind: progress.RunStarted, Run: run, Text: preface})
	if preface != "" {
		recorder.write("", plan.Controller, preface)
	}
	defer WatchRequest(options.Journal, journal.Cancellation(run), func() { stop(provision.ErrCancelled) })()

	r.removeAbandonedPods(ctx)
	failed := r.takeSteps(ctx)
	r.releases.wait()
	if failed != nil && interrupted(ctx) {
		return Ending{}, fmt.Errorf("run %s stays open, and the next apply or serve picks it up: %w", run.ID, context.Cause(ctx))
	}
	if err := r.finish(ctx, failed); err != nil {
		return Ending{}, err
	}
	if failed == nil {
		return Ending{}, nil
	}
	return Ending{Cause: errors.Join(failed.causes...), Hold: failed.hold}, nil
}

// interrupted reports whether the run must be left open. A cancellation ends it.
func interrupted(ctx context.Context) bool {
	return ctx.Err() != nil && !errors.Is(context.Cause(ctx), provision.ErrCancelled)
}

// takeSteps stops at the first step that fails.
func (r *runner) takeSteps(ctx context.Context) *failure {
	// A job that is running must be followed even if the copy cannot be written.
	if err := r.options.Replica.Push(ctx); err != nil && !r.run.HasStarted() && !r.run.TakenOver {
		return harmless(err)
	}
	for i, step := range r.run.Steps {
		if !step.Work.Is(plan.Remove) {
			if err := r.beginSecondPass(); err != nil {
				return failedWith(err)
			}
		}
		if step.Result == plan.Passed || step.Result == plan.Skipped {
			continue
		}
		if failed := r.takeStep(ctx, i); failed != nil {
			return failed
		}
	}
	if err := r.beginSecondPass(); err != nil {
		return failedWith(err)
	}
	return r.commit(ctx)
}

// beginSecondPass records that the remove steps are done, so the record forgets
// the hosts that are gone and takes in the new ones.
func (r *runner) beginSecondPass() error {
	if r.inSecondPass || r.run.Kind != plan.ChangeRun {
		return nil
	}
	r.inSecondPass = true
	var work []plan.Work
	for _, step := range r.run.Steps {
		work = append(work, step.Work)
	}
	return r.recorder.editRecord(r.record, func(record *plan.Record) { record.BeginSecondPass(r.options.Desired, work) })
}

// commit records what the run has achieved.
func (r *runner) commit(ctx context.Context) *failure {
	if failed := r.stoppedByLoss(); failed != nil {
		return failed
	}
	if r.run.IsErrand() {
		return r.judgeErrand()
	}
	// This takes the run's groups away again, and folds new_* back. Dropped hosts
	// stay in: their removal is the next change, which the guards have yet to see.
	inv := r.options.Inventory.Desired
	err := r.options.Hosts.Publish(ctx, inv)
	if r.run.Kind != plan.ChangeRun {
		if err != nil {
			r.options.Observe.Warn(err.Error())
		}
		return r.commitDrain()
	}
	if err := errors.Join(err, r.options.WriteFile(inv)); err != nil {
		return harmless(err)
	}
	if err := r.commitRepairs(); err != nil {
		return harmless(err)
	}
	return failedWith(r.recorder.editRecord(r.record, func(record *plan.Record) {
		record.DeferAfterRemove(r.options.Desired, r.run)
		record.Commit(r.options.Desired, r.run.Pending, r.recorder.dropped(), time.Now())
	}))
}

func (r *runner) commitDrain() *failure {
	if r.run.Kind != plan.DrainRun {
		return nil
	}
	drained := slices.DeleteFunc(slices.Clone(r.run.Steps[0].Work.Removed), func(name string) bool { return r.run.Pending[name] != nil })
	return failedWith(r.recorder.editRecord(r.record, func(record *plan.Record) { record.SetDrained(r.options.Desired, drained, true) }))
}

// finish closes the run, on every way out of it.
func (r *runner) finish(ctx context.Context, failed *failure) error {
	r.setResult(failed, ctx.Err() != nil)
	ctx, stop := tidying(ctx)
	defer stop()
	// A run that failed before its first step has said why the bastion is out of reach.
	warn := func(problem string, err error) {
		if err != nil && (failed == nil || r.run.HasStarted()) {
			r.options.Observe.Warn(problem + ": " + err.Error())
		}
	}
	// Secrets go first: once the run is closed, it may be long before anything comes back for them.
	warn("the run's files could not be removed", r.options.Hosts.Finish(ctx, r.releases.any()))
	if err := r.options.Journal.End(r.run); err != nil {
		return err
	}
	before := r.options.Journal.Predecessor(r.run)
	recovers := failed == nil && before != nil && before.Result != plan.Passed
	warn("the journal could not be tidied", errors.Join(
		r.options.Journal.Withdraw(journal.Cancellation(r.run)),
		r.options.Journal.Prune(retentionOf(r.options.Pipeline), r.run.Ended)))
	warn(copyIsBehind, r.releases.pushAndRelease(ctx))
	r.releases.wait()
	r.options.Observe(progress.Event{Kind: progress.RunEnded, Run: r.run, Recovers: recovers})
	return nil
}

func retentionOf(pipeline *config.Pipeline) journal.Retention {
	keep := pipeline.Retention
	return journal.Retention{Runs: keep.Runs, Age: keep.Age, Bytes: keep.Bytes}
}

func (r *runner) setResult(failed *failure, cancelled bool) {
	run := r.run
	run.Ended = time.Now()
	if failed == nil {
		run.Result = plan.Passed
		return
	}
	run.Error = r.options.Secrets.All.Hide(failed.message)
	switch {
	case run.HasStep(plan.Unknown):
		run.Result = plan.Unknown
	case cancelled:
		run.Result = plan.Cancelled
		run.Error = "cancelled"
	default:
		run.Result = plan.Failed
		run.Repeatable = failed.repeatable && !mayHideJobs(run)
	}
	r.recorder.write("", plan.Controller, run.Error)
}

// mayHideJobs reports whether another muster may have started jobs of the run that
// this one has not looked for.
func mayHideJobs(run *plan.Run) bool {
	return run.TakenOver && slices.ContainsFunc(run.Steps, func(step *plan.RunStep) bool {
		return !step.IsCheck() && (step.Result == plan.Queued || step.HasTask(plan.Queued))
	})
}

// tidyTimeout bounds the housekeeping that follows a step or a run.
const tidyTimeout = 30 * time.Second

// tidying is a context for work that is due even when ctx has been cancelled.
func tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
}
