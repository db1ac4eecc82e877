package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// errand is a run of the steps for one event that no change of state fires.
func (r *Reconciler) errand(s *survey, work plan.Work) *journal.Run {
	run := newRun(work.Events)
	run.Errand, run.Drained = true, s.plan.Drained
	for _, stage := range r.pipeline.Stages {
		if slices.Contains(stage.On, work.Events[0]) {
			run.Steps = append(run.Steps, newStep(stage, work))
		}
	}
	return run
}

// Leaving names the live hosts that a Terraform plan would destroy or replace.
func (r *Reconciler) Leaving(ctx context.Context, terraformPlan io.Reader) ([]string, error) {
	after, err := r.reader.Preview(ctx, terraformPlan)
	if err != nil {
		return nil, err
	}
	before, err := r.reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	now, err := r.survey(before, surveyOptions{readOnly: true})
	if err != nil {
		return nil, err
	}
	later, err := r.survey(after, surveyOptions{readOnly: true})
	if err != nil {
		return nil, err
	}
	return plan.Leaving(now.desired, later.desired), nil
}

// Drain runs the drain steps on live hosts, which are skipped from then on.
func (r *Reconciler) Drain(ctx context.Context, hosts []string) (Outcome, error) {
	var drained Outcome
	outcome, err := r.attend(ctx, mandate{errand: func(ctx context.Context, s *survey, sess *session) error {
		if r.journal.Asked(journal.Pause) {
			return &WaitingError{pausedReason}
		}
		// A drain pushes the desired inventory, which a hold keeps back.
		if err := cmp.Or(r.guard(s), s.requireApplied(hosts)); err != nil {
			return err
		}
		leaving := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return slices.Contains(s.plan.Drained, name) })
		if len(leaving) == 0 {
			r.notice("already drained: " + plan.Summarise(hosts))
			return nil
		}
		run := r.errand(s, plan.Work{Events: []string{plan.Drain}, Removed: leaving})
		if len(run.Steps) == 0 {
			return fmt.Errorf(`no step has on = ["drain"], so nothing would take %s out of the cluster; add one, `+
				"or use the inventory block's skip to leave hosts alone", plan.Summarise(leaving))
		}
		return r.launch(ctx, s, sess, run, r.newFleet(s, s.desired, run.Drained), "", &drained)
	}})
	outcome.Runs = append(outcome.Runs, drained.Runs...)
	if len(drained.Runs) > 0 {
		r.conclude(ctx, err)
	}
	return outcome, err
}

// Undrain lets steps and checks reach drained hosts again. It runs nothing.
func (r *Reconciler) Undrain(ctx context.Context, hosts []string) error {
	_, err := r.attend(ctx, mandate{errand: func(ctx context.Context, s *survey, sess *session) error {
		if err := s.requireApplied(hosts); err != nil {
			return err
		}
		for _, name := range hosts {
			if !slices.Contains(s.plan.Drained, name) {
				return refusal{ErrConflict, name + " is not drained; `muster status` lists the hosts that are"}
			}
		}
		if err := r.editRecord(func(record *plan.Record) { record.SetDrained(s.desired, hosts, false) }); err != nil {
			return err
		}
		return sess.mirror(ctx)
	}})
	return err
}

func (s *survey) requireApplied(names []string) error {
	hosts, known := s.built.Inventory.ByName(), s.record.Counterparts(s.desired)
	for _, name := range names {
		switch {
		case hosts[name] == nil:
			return noSuchHost(name)
		case known[name] == nil:
			return refusal{ErrConflict, "no run has touched " + name + ", so there is nothing to drain it from; " +
				"if it is part of the cluster, run `muster adopt` first"}
		}
	}
	return nil
}

func noSuchHost(name string) error {
	return refusal{ErrNotFound, fmt.Sprintf("there is no host %q in the inventory; `muster hosts` lists them", inventory.Printable(name))}
}

// repair runs the unhealthy steps if a check that once passed is failing and
// the rate limit allows. The failing checks then gate the run.
func (r *Reconciler) repair(ctx context.Context, s *survey, sess *session) error {
	health, err := r.journal.Health()
	if err != nil {
		return err
	}
	checks, hosts := r.wantsRepair(health, time.Now())
	if len(checks) == 0 {
		return nil
	}
	run := r.errand(s, plan.Work{Events: []string{plan.Unhealthy}})
	run.Unhealthy = hosts
	for _, name := range checks {
		run.Steps = append(run.Steps, newStep(r.pipeline.Check(name), plan.Work{}))
	}
	err = r.editHealth(func(health *journal.Health) bool {
		health.Repairs = append(recent(health.Repairs, run.Started), run.Started)
		return true
	})
	if err != nil {
		return err
	}
	f := r.newFleet(s, s.desired, run.Drained)
	f.unhealthy = hosts
	return r.launch(ctx, s, sess, run, f, "", &Outcome{})
}

// wantsRepair names the checks that call for a repair now, and their failing hosts.
func (r *Reconciler) wantsRepair(health *journal.Health, now time.Time) (checks, hosts []string) {
	repairs, limit := recent(health.Repairs, now), r.pipeline.Repair
	if len(repairs) >= limit.PerDay || len(repairs) > 0 && now.Sub(repairs[len(repairs)-1]) < limit.Interval {
		return nil, nil
	}
	repairable := false
	for _, stage := range r.pipeline.Stages {
		repairable = repairable || slices.Contains(stage.On, plan.Unhealthy)
		if verdict := health.Checks[stage.Name]; stage.IsCheck && verdict.HasPassed && verdict.Watched && !verdict.Healthy {
			checks = append(checks, stage.Name)
			for _, failure := range verdict.Failing {
				hosts = append(hosts, failure.Host)
			}
		}
	}
	if !repairable {
		return nil, nil
	}
	return checks, hosts
}

func recent(times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(t time.Time) bool { return now.Sub(t) >= 24*time.Hour })
}
