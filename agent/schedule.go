package agent

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

func newRun(events []string) *journal.Run {
	now := time.Now()
	return &journal.Run{Token: journal.NewToken(now), Events: events, Result: journal.Running, Started: now}
}

func newStep(stage *config.Stage, work plan.Work) *journal.Step {
	work.Step = stage.Name
	step := &journal.Step{Work: work, Type: stage.Type, Result: journal.Queued}
	if stage.IsCheck {
		step.Type = journal.CheckType
	}
	return step
}

// schedule turns a plan into a run: the remove pass, then the other steps and
// the checks in file order.
func (r *Reconciler) schedule(s *survey) *journal.Run {
	run := newRun(s.plan.Events)
	run.Basis, run.Hosts, run.Drained = s.plan.Basis, s.plan.Hosts, s.plan.Drained
	second := map[string]plan.Work{}
	for _, work := range s.plan.Work {
		if work.Is(plan.Remove) {
			run.Steps = append(run.Steps, newStep(r.pipeline.Step(work.Step), work))
		} else {
			second[work.Step] = work
		}
	}
	for _, stage := range r.pipeline.Stages {
		if stage.IsCheck {
			run.Steps = append(run.Steps, newStep(stage, s.plan.Checked))
		} else if work, due := second[stage.Name]; due {
			run.Steps = append(run.Steps, newStep(stage, work))
		}
	}
	return run
}

// stageOf returns the configuration of a step in the journal, or nil if that is
// gone or has become something else.
func (r *Reconciler) stageOf(step *journal.Step) *config.Stage {
	if step.Type == journal.CheckType {
		return r.pipeline.Check(step.Step)
	}
	if stage := r.pipeline.Step(step.Step); stage != nil && stage.Type == step.Type {
		return stage
	}
	return nil
}

// resume lets a run start where a failed one stopped, provided that the hosts
// and the steps before that point are the same. It reports whether they are.
func resume(run, failed *journal.Run) bool {
	if failed == nil || failed.Result == journal.Passed || failed.Result == journal.Running || failed.Hosts != run.Hosts {
		return false
	}
	// A remove pass that has ended is in the record, and so not in this run.
	removing := len(run.Steps) > 0 && run.Steps[0].Is(plan.Remove)
	var earlier []*journal.Step
	for _, step := range failed.Steps {
		if step.Type != journal.CheckType && (step.Result != journal.Queued || len(step.Done) > 0) && (removing || !step.Is(plan.Remove)) {
			earlier = append(earlier, step)
		}
	}

	passed := map[*journal.Step][]string{}
	for _, step := range run.Steps {
		if step.Type == journal.CheckType || len(earlier) == 0 {
			continue
		}
		at := slices.IndexFunc(earlier, func(old *journal.Step) bool {
			return old.Step == step.Step && old.Is(plan.Remove) == step.Is(plan.Remove)
		})
		switch {
		case at < 0 && slices.ContainsFunc(failed.Steps, func(old *journal.Step) bool { return old.Step == step.Step && old.Type == step.Type }):
			continue // the failed run had yet to reach it
		case at < 0:
			return false // a new step stands before the point of failure
		case earlier[at].Digest == step.Digest:
			passed[step] = passedPlaces(earlier[at])
		case earlier[at].Result == journal.Passed || earlier[at].Result == journal.Skipped || earlier[at].Result == journal.Queued:
			return false
		}
		earlier = earlier[at+1:]
	}
	for step, places := range passed {
		step.Done = append(slices.Clone(step.Done), places...)
	}
	return true
}

// passedPlaces lists where a step has done its job. A playbook that failed has
// done it nowhere: its later plays never ran.
func passedPlaces(step *journal.Step) []string {
	places := slices.Clone(step.Done)
	for _, task := range step.Tasks {
		switch {
		case step.Type != config.Ansible:
			if task.Result == journal.Passed {
				places = append(places, task.Host)
			}
		case task.Result == journal.Passed || task.Tolerated:
			for _, host := range task.Hosts {
				if _, failed := task.FailedHosts[host]; !failed {
					places = append(places, host)
				}
			}
		}
	}
	return places
}

// rehearse lays out every step of a run as it would go if nothing failed, so
// that a mistake in the last step stops the run before the first.
func (r *Reconciler) rehearse(run *journal.Run, f *fleet, record *plan.Record) ([]*layout, error) {
	layouts := make([]*layout, len(run.Steps))
	for i, step := range run.Steps {
		stage, v := r.stageOf(step), f.view(step.Work, nil, nil)
		l, err := v.lay(stage, history{passed: step.Done, once: onceIn(record, step, v)})
		if err != nil {
			return nil, err
		}
		layouts[i] = l
		for _, task := range l.tasks {
			if err := stage.Rehearse(v.scope, v.hosts[task.Host]); err != nil {
				return nil, err
			}
			if !stage.PerHost {
				break
			}
		}
	}
	return layouts, nil
}

// onceIn tells where a `once` step has had its turn.
func onceIn(record *plan.Record, step *journal.Step, v *stageView) func(place string) bool {
	var done map[string]bool
	return func(place string) bool {
		if done == nil {
			done = record.OnceDone(step.Step, v.inventory.Hosts)
		}
		if v.hosts[place] == nil {
			return slices.Contains(record.Once, step.Step)
		}
		return done[place]
	}
}
