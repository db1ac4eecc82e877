package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
)

// checkTolerance decides whether a stage may go on after its tasks so far. The
// hosts that it goes on without become pending.
func (s *stepRun) checkTolerance(ctx context.Context, stage *config.Stage, tasks []*plan.Task, tolerance int) *failure {
	var notes []plan.Note
	failed := &failure{repeatable: true}
	tolerable := true
	unknown := false
	for _, task := range tasks {
		// A job can have been cancelled by another muster.
		if task.Result != plan.Failed && task.Result != plan.Unknown && task.Result != plan.Cancelled {
			continue
		}
		notes = append(notes, s.failuresOf(task)...)
		failed.causes = append(failed.causes, s.causes[task])
		failed.repeatable = failed.repeatable && (stage.IsCheck || task.Unstarted)
		tolerable = tolerable && task.Tolerable
		unknown = unknown || task.Result == plan.Unknown
	}
	loss := s.runner.stoppedByLoss()
	switch {
	case unknown:
		return &failure{message: "could not be followed to its end on " + plan.JoinNotes(notes), causes: failed.causes}
	case ctx.Err() != nil:
		return failedWith(context.Cause(ctx)).after("was stopped:")
	case loss != nil && failed.repeatable:
		return loss.after("was stopped:")
	case len(notes) == 0:
		return nil
	case loss == nil && tolerable && len(notes) <= tolerance:
		s.tolerate(stage, tasks)
		return nil
	}
	failed.message = "failed on " + plan.JoinNotes(notes)
	if loss != nil {
		failed.message += "\n  " + loss.message
	} else if tolerable && tolerance > 0 {
		failed.message += fmt.Sprintf("\n  tolerate allows %d", tolerance)
	}
	return failed
}

func (s *stepRun) failuresOf(task *plan.Task) []plan.Note {
	if len(task.FailedHosts) == 0 || !task.Tolerable {
		return []plan.Note{{Host: targets.TaskLabel(task, s.runner.options.Pipeline.Bastion), Reason: task.Message}}
	}
	var notes []plan.Note
	for _, host := range slices.Sorted(maps.Keys(task.FailedHosts)) {
		notes = append(notes, plan.Note{Host: host, Reason: task.FailedHosts[host]})
	}
	return notes
}

func (s *stepRun) tolerate(stage *config.Stage, tasks []*plan.Task) {
	for _, task := range tasks {
		if task.Result != plan.Failed || task.Tolerated {
			continue
		}
		for _, note := range s.failuresOf(task) {
			s.runner.recorder.remark(s.step.Name(), note.Host, "tolerated: "+note.Reason)
			s.markPending(note.Host, stage, targets.Title(stage)+": "+note.Reason)
		}
		task.Tolerated = true
		if at, own := s.places[task]; own {
			s.runner.recorder.editTask(at, func() {})
		}
	}
}

// markPending notes that a host has missed a stage. A removed host cannot catch up.
func (s *stepRun) markPending(host string, stage *config.Stage, reason string) {
	if s.step.Work.Is(plan.Remove) {
		return
	}
	run := s.runner.run
	if run.Pending == nil {
		run.Pending = map[string]*plan.Pending{}
	}
	if run.Pending[host] == nil {
		run.Pending[host] = &plan.Pending{Reason: reason, Event: s.step.Work.EventFor(host)}
	}
	pending := run.Pending[host]
	if !stage.IsCheck && !slices.Contains(pending.Steps, stage.Name) {
		pending.Steps = append(pending.Steps, stage.Name)
	}
	s.runner.recorder.notePending(host)
}
