package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/targets"
)

// stepRun is one step or check being carried out.
type stepRun struct {
	runner *runner
	index  int
	step   *plan.RunStep
	// stage is nil if the configuration has lost the step.
	stage *config.Stage
	view  *targets.View
	// sickness is what the latest look at the gate found, until a batch changes that.
	sickness *sickness
	// causes are the errors of the tasks that failed. The recorder's lock guards them.
	causes map[*plan.Task]error
	// places says where each of the step's tasks is in the run.
	places map[*plan.Task]journal.TaskAt
	// seen is what the view was made from, and staged is set once the hosts have it.
	seen   viewBasis
	staged bool
	// troubled are the tasks that have ended and not passed, in the batches so far.
	troubled []*plan.Task
}

// viewBasis counts hosts, which a run only ever adds to those that are dropped or pending.
type viewBasis struct{ dropped, pending int }

// takeStep carries out one step of the run, and records how it ended.
func (r *runner) takeStep(ctx context.Context, index int) *failure {
	step := r.run.Steps[index]
	s := &stepRun{runner: r, index: index, step: step, stage: targets.StageOf(r.options.Pipeline, step), causes: map[*plan.Task]error{}}
	failed := s.perform(ctx)
	if failed != nil && interrupted(ctx) {
		return failed
	}
	s.setResult(failed, ctx.Err() != nil)
	if err := s.remember(); err != nil {
		return failedWith(err)
	}
	r.recorder.noteStep(index)
	if err := r.recorder.save(); err != nil {
		return failedWith(err)
	}
	if err := r.recorder.dropReplacedResults(step.Name()); err != nil {
		return failedWith(err)
	}
	r.options.Observe(progress.Event{
		Kind: progress.StepEnded, Step: step.Name(), Type: step.Type, Result: step.Result, Text: step.Message,
		Duration: step.Ended.Sub(step.Started),
	})
	// After a failure the run ends at once, and writes the copy then.
	if failed == nil && r.releases.any() {
		if err := r.releases.pushAndRelease(ctx); err != nil {
			r.options.Observe.Warn(copyIsBehind + ": " + err.Error())
		}
	}
	if step.IsCheck() {
		return failed.after(fmt.Sprintf("check %q", step.Name()))
	}
	return failed.after(fmt.Sprintf("step %q", step.Name()))
}

func (s *stepRun) perform(ctx context.Context) *failure {
	if s.step.Started.IsZero() {
		s.step.Started = time.Now()
	}
	if s.stage == nil {
		return s.giveUpOnLostStep()
	}
	s.runner.noticeLosses(0)
	if s.step.Tasks == nil {
		if failed := s.selectTargets(ctx); failed != nil {
			return failed
		}
	}
	if !plan.HasWork(s.step.Tasks) && len(s.stage.Gate) == 0 {
		return nil
	}
	s.step.Result = plan.Running
	s.runner.recorder.noteStep(s.index)
	s.places = make(map[*plan.Task]journal.TaskAt, len(s.step.Tasks))
	for i, task := range s.step.Tasks {
		s.places[task] = journal.TaskAt{Step: s.index, Task: i}
	}
	s.runner.options.Observe(progress.Event{
		Kind: progress.StepStarted, Step: s.step.Name(), Type: s.step.Type, Hosts: plan.HostsOf(s.step.Tasks),
	})

	for number, tasks := range byBatch(s.step.Tasks) {
		if number > 0 {
			s.runner.noticeLosses(0)
		}
		if failed := s.takeBatch(ctx, tasks); failed != nil {
			return failed
		}
		s.sickness = nil
		if failed := s.passGates(ctx, tasks); failed != nil {
			return failed
		}
	}
	return nil
}

// giveUpOnLostStep ends a step that the configuration lost while its run was open.
func (s *stepRun) giveUpOnLostStep() *failure {
	for _, task := range s.step.Tasks {
		if task.Result == plan.Running && !s.step.IsCheck() {
			task.Result = plan.Unknown
		}
	}
	return &failure{message: "is no longer in the configuration, so it cannot be followed to its end"}
}

// viewOf shows the hosts that are still there, and the results so far.
func (s *stepRun) viewOf(work plan.Work) *targets.View {
	inv := s.runner.options.Inventory
	return inv.View(work, s.runner.recorder.dropped(), s.runner.recorder.resultsFor(inv.Desired))
}

func (s *stepRun) selectTargets(ctx context.Context) *failure {
	if failed := failedWith(context.Cause(ctx)); failed != nil {
		return failed.after("was not started:")
	}
	if failed := s.runner.stoppedByLoss(); failed != nil {
		return failed.after("was not started:")
	}
	s.view = s.viewOf(s.step.Work)
	past := targets.History{Record: s.runner.record, Passed: s.step.Work.Done, Pending: s.runner.run.Pending}
	past.Sick = s.findSick(ctx).hosts
	selection, err := s.view.Select(s.stage, past)
	if err != nil {
		return failedWith(err).after("could not start:")
	}
	s.step.Tasks = selection.Tasks
	s.step.Tolerance = selection.Tolerance
	s.step.Message = selection.Skipped
	for _, host := range selection.Missing {
		s.markPending(host, s.stage, "")
	}
	return nil
}

func byBatch(tasks []*plan.Task) [][]*plan.Task {
	var batches [][]*plan.Task
	for _, task := range tasks {
		if task.Batch == len(batches) {
			batches = append(batches, nil)
		}
		batches[task.Batch] = append(batches[task.Batch], task)
	}
	return batches
}

func (s *stepRun) takeBatch(ctx context.Context, tasks []*plan.Task) *failure {
	// Nothing may stand between muster and a job that is already running.
	started := slices.ContainsFunc(tasks, func(task *plan.Task) bool { return task.Result == plan.Running })
	unstarted := slices.ContainsFunc(tasks, func(task *plan.Task) bool { return task.Result == plan.Queued })
	if failed := s.runner.stoppedByLoss(); failed != nil && unstarted && !started {
		return failed.after("was stopped:")
	}
	if !started && unstarted {
		if failed := s.requireAvailability(ctx, tasks); failed != nil {
			return failed
		}
	}
	if s.needsNewView(tasks[0].Batch) {
		if err := s.stageView(ctx, tasks[0].Batch, started); err != nil && !started {
			return harmless(err).after("could not start:")
		}
	}
	switch {
	case s.stage.IsCheck:
		s.probeAll(ctx, s.stage, s.view, tasks)
	case tasks[0].Runner == "":
		s.runAll(ctx, tasks)
	default:
		s.runInPods(ctx, tasks)
	}
	s.troubled = append(s.troubled, slices.DeleteFunc(slices.Clone(tasks), func(task *plan.Task) bool { return task.Result == plan.Passed })...)
	return s.checkTolerance(ctx, s.stage, s.troubled, s.step.Tolerance)
}

// needsNewView spares a later batch the work, which grows with all the hosts, unless
// something that it can see has changed.
func (s *stepRun) needsNewView(batch int) bool {
	if batch == 0 || !s.staged || s.stage.UsesResults || len(s.stage.Gate) > 0 {
		return true
	}
	now := s.basis()
	seesRunGroups := s.stage.UsesRunGroups || steps.IsShared(s.stage)
	return now.dropped != s.seen.dropped || seesRunGroups && now.pending != s.seen.pending
}

func (s *stepRun) basis() viewBasis {
	return viewBasis{dropped: len(s.runner.recorder.dropped()), pending: len(s.runner.run.Pending)}
}

// stageView keeps the view from selection for the first batch, if nothing it
// shows can have changed. Pending hosts leave the muster_* groups: what they miss
// has been noted, and they get it later.
func (s *stepRun) stageView(ctx context.Context, batch int, started bool) error {
	s.seen = s.basis()
	if s.view == nil || batch > 0 || s.seen.pending > 0 {
		s.view = s.viewOf(s.step.Work.Less(slices.Collect(maps.Keys(s.runner.run.Pending))))
	}
	err := s.stageInventory(ctx, started)
	s.staged = err == nil
	return err
}

func (s *stepRun) stageInventory(ctx context.Context, started bool) error {
	hosts := s.runner.options.Hosts
	if s.runner.checks != inRun {
		hosts.Use(s.view.Staged(s.stage))
		return nil
	}
	if started && ctx.Err() != nil {
		var stop context.CancelFunc
		ctx, stop = tidying(ctx)
		defer stop()
	}
	return hosts.Stage(ctx, s.runner.run.Token, s.view.Staged(s.stage))
}

func (s *stepRun) setResult(failed *failure, cancelled bool) {
	step := s.step
	step.Ended = time.Now()
	switch {
	case step.HasTask(plan.Unknown):
		step.Result = plan.Unknown
	case failed != nil && cancelled:
		step.Result = plan.Cancelled
	case failed != nil:
		step.Result = plan.Failed
	case len(step.Tasks) == 0:
		step.Result = plan.Skipped
	default:
		step.Result = plan.Passed
	}
	if failed != nil {
		step.Message = s.runner.options.Secrets.All.Hide(failed.message)
		return
	}
	if step.Result == plan.Passed && !plan.HasWork(step.Tasks) {
		step.Message = "in an earlier run"
	}
	text := step.Result
	if step.IsCheck() {
		text = "check " + text // a step may have the same name
	}
	if step.Message != "" {
		text += ": " + step.Message
	}
	s.runner.recorder.write(step.Name(), plan.Controller, text)
}

// remember keeps what must hold beyond this run, even if the run fails.
func (s *stepRun) remember() error {
	if s.runner.run.Kind == plan.DiffRun {
		return nil
	}
	if err := s.mendDrift(); err != nil {
		return err
	}
	switch {
	case s.stage == nil || len(s.step.Tasks) == 0:
		return nil
	case s.stage.IsCheck:
		s.recordVerdict()
		return nil
	case s.runner.run.Overrides.AltersStep(), !s.stage.Once && !s.step.Work.Is(plan.Create):
		return nil
	}
	return s.runner.recorder.notePasses(s.runner.record, passesOf(s.runner.options.Desired, s.runner.run, s.step, s.stage))
}

func (s *stepRun) recordVerdict() {
	if s.step.Result == plan.Cancelled || s.runner.recorder.stopReason() != "" {
		return
	}
	round := health.Round{Check: s.step.Name(), Healthy: s.step.Result == plan.Passed, Failures: map[string]string{}}
	for _, task := range s.step.Tasks {
		round.Targets = append(round.Targets, task.Target)
		if task.Result == plan.Failed {
			round.Failures[task.Target] = task.Message
		}
	}
	s.runner.options.Verdicts.Record(round)
}
