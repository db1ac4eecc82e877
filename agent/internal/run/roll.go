package run

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
)

// sickness is how a roll's gate stands before a batch.
type sickness struct {
	// hosts are in service, and not known to pass the gate. They are sorted.
	hosts []string
	// members are all the hosts that the gate is about.
	members []string
}

// findSick tries each check of a roll's gate once, on all of its hosts. Hosts that
// the run has yet to set up are not sick: they are not in service.
func (s *stepRun) findSick(ctx context.Context) *sickness {
	if s.sickness != nil {
		return s.sickness
	}
	s.sickness = &sickness{}
	if s.stage.Batch.IsZero() || len(s.stage.Gate) == 0 {
		return s.sickness
	}
	view := s.gateView()
	if runs, known, _ := s.stage.When(view.Scope, nil); known && !runs {
		return s.sickness
	}
	s.runner.options.Hosts.Use(view.Staged(s.stage))
	sick := map[string]bool{}
	for _, name := range s.stage.Gate {
		failing, members := s.probeMembers(ctx, s.runner.options.Pipeline.Check(name), view)
		maps.Copy(sick, plan.SetOf(failing))
		s.sickness.members = append(s.sickness.members, members...)
	}
	s.sickness.hosts = slices.Sorted(maps.Keys(sick))
	return s.sickness
}

// probeMembers gives a check whose hosts cannot be selected as failing, under its title.
func (s *stepRun) probeMembers(ctx context.Context, check *config.Stage, view *targets.View) (failing, members []string) {
	selection, err := view.Select(check, targets.History{})
	if err == nil {
		failing, err = view.Unprobed(check)
	}
	if err != nil {
		return []string{targets.Title(check)}, nil
	}
	members = slices.Concat(plan.HostsOf(selection.Tasks), failing)

	awaited := plan.SetOf(s.step.Work.Added)
	for _, target := range s.step.PassedTargets() {
		delete(awaited, target)
	}
	// A check of the cluster as a whole cannot pass before the cluster is there.
	awaited[plan.Controller] = s.step.Work.Is(plan.Create)
	awaited[plan.Localhost] = s.step.Work.Is(plan.Create)

	options := s.runner.options
	prober := health.NewProber(options.Hosts, check, view, &options.Secrets.All, cmp.Or(check.Parallel, defaultParallel))
	var mu sync.Mutex
	forEach(selection.Tasks, -1, func(task *plan.Task) {
		if awaited[task.Target] || prober.Once(ctx, task.Target) == nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		failing = append(failing, targets.Label(task.Target, options.Pipeline.Bastion))
	})
	return failing, members
}

// requireAvailability holds the run if a batch and the sick hosts together would
// be more than the step's max_unavailable.
func (s *stepRun) requireAvailability(ctx context.Context, tasks []*plan.Task) *failure {
	if s.stage.MaxUnavailable.IsZero() {
		return nil
	}
	sick := s.findSick(ctx)
	if ctx.Err() != nil {
		return failedWith(context.Cause(ctx)).after("was stopped:")
	}
	members := plan.SetOf(sick.members)
	for _, task := range s.step.Tasks {
		maps.Copy(members, plan.SetOf(task.Targets()))
	}
	limit := max(1, s.stage.MaxUnavailable.Of(len(members)))
	batch := slices.DeleteFunc(plan.HostsOf(tasks), s.isDropped)
	if len(plan.SetOf(slices.Concat(batch, sick.hosts))) <= limit {
		return nil
	}
	hold := gate.UnavailableHold(s.runner.run, s.step.Name(), batch, sick.hosts, limit)
	if s.runner.options.Journal.Asked(journal.Approval(hold.ID)) {
		s.runner.recorder.remark(s.step.Name(), plan.Controller, "goes beyond max_unavailable, as approved in "+hold.ID)
		return nil
	}
	return &failure{message: "was held: " + plan.JoinGuards(hold.Guards), repeatable: true, hold: hold}
}
