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
	// hosts are not known to pass the gate. They are sorted.
	hosts []string
	// members are all the hosts that the gate is about.
	members []string
}

// findSick tries each check of a roll's gate once, on all of its hosts.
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
		failing, err = view.Resting(check, s.runner.record, s.runner.options.Desired)
	}
	if err != nil {
		return []string{targets.Title(check)}, nil
	}
	members = slices.Concat(plan.HostsOf(selection.Tasks), failing)

	// Nothing can pass before the cluster is there, not even a check of it as a whole.
	var awaited map[string]bool
	if s.step.Work.Is(plan.Create) {
		awaited = s.newHosts()
		awaited[plan.Controller] = true
		awaited[plan.Localhost] = true
	}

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

// newHosts are those that the run adds, and that this step has yet to pass on.
func (s *stepRun) newHosts() map[string]bool {
	hosts := plan.SetOf(s.step.Work.Added)
	for _, target := range s.step.PassedTargets() {
		delete(hosts, target)
	}
	return hosts
}

// unavailable leaves out the new hosts that are only waiting for their turn. They do
// count against a batch that takes a host out of service, if the step is an update
// or an earlier one has set them up: the cluster may be relying on them by then.
func (s *stepRun) unavailable(sick, batch []string) []string {
	isNew := s.newHosts()
	onlyNew := !slices.ContainsFunc(batch, func(host string) bool { return !isNew[host] })
	setUp := map[string]bool{}
	for _, earlier := range s.runner.run.Steps[:s.index] {
		if !earlier.IsCheck() && !earlier.Work.Is(plan.Remove) {
			maps.Copy(setUp, plan.SetOf(earlier.PassedTargets()))
		}
	}
	return slices.DeleteFunc(slices.Clone(sick), func(host string) bool {
		return isNew[host] && (onlyNew || !setUp[host] && !s.step.Work.Is(plan.Update))
	})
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
	unavailable := s.unavailable(sick.hosts, batch)
	if len(plan.SetOf(slices.Concat(batch, unavailable))) <= limit {
		return nil
	}
	hold := gate.UnavailableHold(s.runner.run, s.step.Name(), batch, unavailable, limit)
	if s.runner.options.Journal.Asked(journal.Approval(hold.ID)) {
		s.runner.recorder.remark(s.step.Name(), plan.Controller, "goes beyond max_unavailable, as approved in "+hold.ID)
		return nil
	}
	return &failure{message: "was held: " + plan.JoinGuards(hold.Guards), repeatable: true, hold: hold}
}
