package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// judge decides whether a stage may go on. Hosts that it goes on without become pending.
func (s *stepRun) judge(ctx context.Context, stage *config.Stage, tasks []*journal.Task, tolerance int) error {
	var failures []plan.Note
	var causes []error
	tolerable, untouched, unknown := true, true, false
	for _, task := range tasks {
		if task.Result != journal.Failed && task.Result != journal.Unknown {
			continue
		}
		failures = append(failures, s.failuresOf(task)...)
		causes = append(causes, s.causes[task])
		tolerable = tolerable && task.Tolerable
		untouched = untouched && (stage.IsCheck || task.Unstarted)
		unknown = unknown || task.Result == journal.Unknown
	}
	switch {
	case unknown:
		return taskErrors{"could not be followed to its end on " + joinNotes(failures), causes}
	case ctx.Err() != nil:
		return fmt.Errorf("was stopped: %w", context.Cause(ctx))
	case len(failures) == 0:
		return nil
	case tolerable && len(failures) <= tolerance:
		s.tolerate(stage, tasks)
		return nil
	}
	message := "failed on " + joinNotes(failures)
	if tolerable && tolerance > 0 {
		message += fmt.Sprintf("\n  tolerate allows %d", tolerance)
	}
	if untouched {
		return repeatable{taskErrors{message, causes}}
	}
	return taskErrors{message, causes}
}

// taskErrors is the failures of a stage's tasks, as one message.
type taskErrors struct {
	message string
	causes  []error
}

func (e taskErrors) Error() string   { return e.message }
func (e taskErrors) Unwrap() []error { return e.causes }

func (s *stepRun) failuresOf(task *journal.Task) []plan.Note {
	if len(task.FailedHosts) == 0 || !task.Tolerable {
		return []plan.Note{{Host: placeName(task.Host, s.pipeline.Bastion), Reason: task.Message}}
	}
	var notes []plan.Note
	for _, host := range slices.Sorted(maps.Keys(task.FailedHosts)) {
		notes = append(notes, plan.Note{Host: host, Reason: task.FailedHosts[host]})
	}
	return notes
}

func (s *stepRun) tolerate(stage *config.Stage, tasks []*journal.Task) {
	for _, task := range tasks {
		if task.Result != journal.Failed || task.Tolerated {
			continue
		}
		for _, failure := range s.failuresOf(task) {
			s.remark(s.entry.Step, failure.Host, "tolerated: "+failure.Reason)
			s.edit(func() { s.owe(failure.Host, stage, title(stage)+": "+failure.Reason) })
		}
		s.edit(func() { task.Tolerated = true })
	}
}

// owe notes that a host has missed a stage. A removed host cannot catch up.
func (s *stepRun) owe(host string, stage *config.Stage, reason string) {
	if s.entry.Is(plan.Remove) {
		return
	}
	if s.run.Pending == nil {
		s.run.Pending = map[string]*plan.Pending{}
	}
	if s.run.Pending[host] == nil {
		s.run.Pending[host] = &plan.Pending{Reason: reason, Event: s.entry.EventFor(host)}
	}
	if pending := s.run.Pending[host]; !stage.IsCheck && !slices.Contains(pending.Steps, stage.Name) {
		pending.Steps = append(pending.Steps, stage.Name)
	}
}
