package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	site "github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// stepRun is one step or check being carried out.
type stepRun struct {
	*execution
	index int
	entry *journal.Step
	stage *config.Stage
	view  *stageView
	// causes are the errors of the tasks that failed, and finished the tasks
	// whose files are still on their hosts. The ledger's lock guards both.
	causes   map[*journal.Task]error
	finished []site.Task
}

// step carries out one entry of the run, and records how it ended.
func (x *execution) step(ctx context.Context, index int) error {
	entry := x.run.Steps[index]
	s := &stepRun{execution: x, index: index, entry: entry, stage: x.stageOf(entry), causes: map[*journal.Task]error{}}
	failure := s.perform(ctx)
	if x.interruption(ctx, failure) != nil {
		return failure
	}
	s.conclude(ctx, failure)
	if err := errors.Join(s.remember(), x.save()); err != nil {
		return err
	}
	x.emit(Event{
		Kind: StepEnded, Step: entry.Step, Type: entry.Type, Result: entry.Result, Text: entry.Message,
		Duration: entry.Ended.Sub(entry.Started),
	})
	s.release(ctx, failure == nil)
	if failure == nil {
		return nil
	}
	kind := "step"
	if entry.Type == journal.CheckType {
		kind = "check"
	}
	return fmt.Errorf("%s %q %w", kind, entry.Step, failure)
}

func (s *stepRun) perform(ctx context.Context) error {
	if s.entry.Started.IsZero() {
		s.entry.Started = time.Now()
	}
	if s.stage == nil {
		return s.orphan()
	}
	s.look(ctx)
	if s.entry.Tasks == nil {
		if err := context.Cause(ctx); err != nil {
			return fmt.Errorf("was not started: %w", err)
		}
		if s.lostEveryHost() {
			return fmt.Errorf("was not started: %w", errAllVanished)
		}
		if err := s.lay(); err != nil {
			return fmt.Errorf("could not start: %w", err)
		}
		if len(s.run.Pending) > 0 {
			s.look(ctx)
		}
	}
	if !slices.ContainsFunc(s.entry.Tasks, func(task *journal.Task) bool { return !task.Inherited }) && len(s.stage.Gate) == 0 {
		return nil
	}
	s.edit(func() { s.entry.Result = journal.Running })
	s.emit(Event{Kind: StepStarted, Step: s.entry.Step, Type: s.entry.Type, Hosts: placesOf(s.entry.Tasks)})

	for batch, tasks := range byBatch(s.entry.Tasks) {
		if batch > 0 {
			s.look(ctx)
		}
		if err := s.batch(ctx, tasks); err != nil {
			return err
		}
		if err := s.gate(ctx, tasks); err != nil {
			return err
		}
	}
	return nil
}

// orphan ends a step that the configuration lost while its run was open.
func (s *stepRun) orphan() error {
	for _, task := range s.entry.Tasks {
		if task.Result == journal.Running && s.entry.Type != journal.CheckType {
			task.Result = journal.Unknown
		}
	}
	return errors.New("is no longer in the configuration, so it cannot be followed to its end")
}

// look brings the view up to date with the source and with earlier results.
func (s *stepRun) look(ctx context.Context) {
	s.dropVanished(ctx)
	work := s.entry.Work
	if s.entry.Tasks != nil {
		// Once it is known what pending hosts miss, the step is no longer about them.
		work = work.Less(slices.Collect(maps.Keys(s.run.Pending)))
	}
	s.view = s.fleet.view(work, s.dropped(), s.scopeResults(s.fleet.desired))
}

func (s *stepRun) lay() error {
	l, err := s.view.lay(s.stage, history{
		passed: s.entry.Done, once: onceIn(s.record, s.entry, s.view), pending: s.run.Pending, tolerated: s.record.PendingHosts(),
	})
	if err != nil {
		return err
	}
	s.edit(func() {
		s.entry.Tasks, s.entry.Tolerance, s.entry.Message = l.tasks, l.tolerance, l.skipped
		for _, host := range l.owing {
			s.owe(host, s.stage, "")
		}
	})
	return nil
}

func byBatch(tasks []*journal.Task) [][]*journal.Task {
	var batches [][]*journal.Task
	for _, task := range tasks {
		if task.Batch == len(batches) {
			batches = append(batches, nil)
		}
		batches[task.Batch] = append(batches[task.Batch], task)
	}
	return batches
}

// placesOf names the hosts of some tasks, leaving out what earlier runs did.
func placesOf(tasks []*journal.Task) []string {
	var places []string
	for _, task := range tasks {
		if !task.Inherited {
			places = append(places, taskPlaces(task)...)
		}
	}
	return slices.DeleteFunc(places, func(place string) bool { return place == nowhere })
}

func taskPlaces(task *journal.Task) []string {
	if task.Hosts != nil {
		return task.Hosts
	}
	return []string{task.Host}
}

func (s *stepRun) batch(ctx context.Context, tasks []*journal.Task) error {
	started := slices.ContainsFunc(tasks, func(task *journal.Task) bool { return task.Result == journal.Running })
	if s.run.ID == "" {
		s.sess.Use(s.view.staged)
	} else if err := s.stageInventory(ctx, started); err != nil {
		return err
	}
	if s.stage.IsCheck {
		s.probeAll(ctx, s.stage, s.view, tasks)
	} else {
		s.runAll(ctx, tasks)
	}
	return s.judge(ctx, s.stage, s.entry.Tasks, s.entry.Tolerance)
}

// stageInventory must not stand between muster and a job that is already running.
func (s *stepRun) stageInventory(ctx context.Context, started bool) error {
	if started && ctx.Err() != nil {
		var stop context.CancelFunc
		ctx, stop = tidying(ctx)
		defer stop()
	}
	err := s.sess.Stage(ctx, s.run.Token, s.view.staged)
	if err != nil && !started {
		return repeatable{fmt.Errorf("could not start: %w", err)}
	}
	return nil
}

// gate holds a rolling step back until its checks pass on the batch.
func (s *stepRun) gate(ctx context.Context, batch []*journal.Task) error {
	var among []string
	for _, task := range batch {
		among = append(among, taskPlaces(task)...)
	}
	for _, name := range s.stage.Gate {
		check := s.pipeline.Check(name)
		work := s.entry.Work
		work.Only = nil
		view := s.fleet.view(work, s.dropped(), s.scopeResults(s.fleet.desired))
		l, err := view.lay(check, history{among: among, pending: s.run.Pending, tolerated: s.record.PendingHosts()})
		if err == nil {
			s.remark(s.entry.Step, nowhere, "waiting for "+title(check))
			s.probeAll(ctx, check, view, l.tasks)
			err = s.judge(ctx, check, l.tasks, l.tolerance)
		}
		if err != nil {
			return fmt.Errorf("stopped at its gate: %s %w", title(check), err)
		}
	}
	return nil
}

func (s *stepRun) conclude(ctx context.Context, failure error) {
	entry := s.entry
	has := func(result string) bool {
		return slices.ContainsFunc(entry.Tasks, func(task *journal.Task) bool { return task.Result == result })
	}
	s.edit(func() {
		entry.Ended = time.Now()
		switch {
		case has(journal.Unknown):
			entry.Result = journal.Unknown
		case failure != nil && ctx.Err() != nil:
			entry.Result = journal.Cancelled
		case failure != nil:
			entry.Result = journal.Failed
		case len(entry.Tasks) == 0:
			entry.Result = journal.Skipped
		default:
			entry.Result = journal.Passed
			if !slices.ContainsFunc(entry.Tasks, func(task *journal.Task) bool { return !task.Inherited }) {
				entry.Message = "in an earlier run"
			}
		}
		if failure != nil {
			entry.Message = s.mask.hide(failure.Error())
		}
	})
	if failure == nil {
		text := entry.Result
		if entry.Type == journal.CheckType {
			text = "check " + text // a step may have the same name
		}
		if entry.Message != "" {
			text += ": " + entry.Message
		}
		s.write(entry.Step, nowhere, text)
	}
}

// remember puts in the record what must hold beyond this run, even if it fails.
func (s *stepRun) remember() error {
	entry := s.entry
	switch {
	case s.stage == nil || len(entry.Tasks) == 0:
		return nil
	case s.stage.IsCheck:
		if entry.Result != journal.Cancelled {
			s.recordVerdict(entry.Step, verdictOf(entry.Tasks, entry.Result == journal.Passed, s.pipeline.Bastion))
		}
		return nil
	case !s.stage.Once && !entry.Is(plan.Create):
		return nil
	}
	passed := passedPlaces(entry)
	if s.stage.Once {
		s.record.PassOnce(entry.Step, passed)
	}
	at := slices.IndexFunc(s.wanted.Steps, func(step plan.Step) bool { return step.Name == entry.Step })
	if entry.Is(plan.Create) && at >= 0 {
		whole := entry.Result == journal.Passed
		if whole {
			dropped := plan.SetOf(s.dropped())
			passed = slices.DeleteFunc(slices.Clone(entry.Added), func(host string) bool {
				return dropped[host] || s.run.Pending[host] != nil && slices.Contains(s.run.Pending[host].Steps, entry.Step)
			})
		}
		s.record.PassCreate(s.wanted.Steps[at], passed, whole)
	}
	return s.journal.SaveRecord(s.record)
}

// release clears the step's jobs from their hosts, once no muster could need to
// attach to them: the bastion's copy of the journal must have their outcome too.
func (s *stepRun) release(ctx context.Context, goesOn bool) {
	if len(s.finished) == 0 {
		return
	}
	tidy, stop := tidying(ctx)
	if err := s.sess.mirror(tidy); err != nil && goesOn {
		s.warn("the bastion's copy of the journal is behind: " + err.Error())
	}
	s.releasing.Go(func() {
		defer stop()
		forEach(s.finished, defaultParallel, func(task site.Task) { s.sess.Release(tidy, task) })
	})
}
