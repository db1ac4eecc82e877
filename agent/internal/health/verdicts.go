package health

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
)

// Verdicts keeps the latest verdict of each of a pipeline's checks.
type Verdicts struct {
	Pipeline *config.Pipeline
	Journal  *journal.Journal
	Observe  progress.Observer
}

// Round is one check's outcome on all its targets.
type Round struct {
	Check   string
	Healthy bool
	// Watched is set for a round of the daemon's, which has passed the thresholds.
	Watched bool
	Targets []string
	// Failures gives the masked reason of each target that fails.
	Failures map[string]string
}

// Record keeps a round's verdict, and announces a change of health.
func (v *Verdicts) Record(round Round) {
	verdict := v.verdictOf(round)
	var was journal.Verdict
	err := v.Journal.EditHealth(func(health *journal.Health) bool {
		var known bool
		was, known = health.Checks[round.Check]
		verdict.HasPassed = was.HasPassed || verdict.Healthy
		verdict.Since = was.Since
		if !known || was.Healthy != verdict.Healthy {
			verdict.Since = time.Now()
		}
		health.Checks[round.Check] = verdict
		return !known || !sameVerdict(was, verdict)
	})
	if err != nil {
		v.Observe.Warn(err.Error())
		return
	}
	if err := v.Journal.NoteChecked(round.Check, time.Now()); err != nil {
		v.Observe.Warn(err.Error())
	}
	if !was.HasPassed || was.Healthy == verdict.Healthy {
		return
	}
	event := progress.Event{Kind: progress.HealthChanged, Step: round.Check, Result: plan.Passed, Text: "healthy again"}
	if !verdict.Healthy {
		event.Result = plan.Failed
		event.Text = "failing on " + plan.JoinNotes(verdict.Failing)
	}
	v.Observe(event)
}

func (v *Verdicts) verdictOf(round Round) journal.Verdict {
	verdict := journal.Verdict{Healthy: round.Healthy, Watched: round.Watched}
	for _, target := range round.Targets {
		if target != plan.Controller {
			verdict.Probed = append(verdict.Probed, target)
		}
		if reason, failing := round.Failures[target]; failing {
			verdict.Failing = append(verdict.Failing, plan.Note{Host: targets.Label(target, v.Pipeline.Bastion), Reason: reason})
		}
	}
	slices.SortFunc(verdict.Probed, inventory.NaturalCompare)
	return verdict
}

func sameVerdict(a, b journal.Verdict) bool {
	return a.Healthy == b.Healthy && (a.Healthy || a.Watched == b.Watched) && slices.Equal(a.Probed, b.Probed) &&
		slices.Equal(a.Failing, b.Failing)
}

// Forget is for hosts that are all gone: their verdicts say nothing of the next ones.
func (v *Verdicts) Forget() error {
	return v.Journal.EditHealth(func(health *journal.Health) bool {
		had := len(health.Checks) > 0
		clear(health.Checks)
		return had
	})
}

// Repair is what a repair run would be about.
type Repair struct{ Checks, Hosts []string }

// RepairDue names the checks that had passed and keep failing. It names none if
// no step repairs, or if the repair block allows no repair now.
func (v *Verdicts) RepairDue(now time.Time) (Repair, error) {
	repairs := func(stage *config.Stage) bool { return slices.Contains(stage.On, plan.Unhealthy) }
	if !slices.ContainsFunc(v.Pipeline.Stages, repairs) {
		return Repair{}, nil
	}
	health, err := v.Journal.Health()
	if err != nil || !mayRepair(lastDay(health.Repairs, now), v.Pipeline.Repair, now) {
		return Repair{}, err
	}
	var due Repair
	for _, stage := range v.Pipeline.Stages {
		verdict := health.Checks[stage.Name]
		if stage.IsCheck && verdict.HasPassed && verdict.Watched && !verdict.Healthy {
			due.Checks = append(due.Checks, stage.Name)
			due.Hosts = append(due.Hosts, plan.NotedHosts(verdict.Failing)...)
		}
	}
	return due, nil
}

// CountRepair notes the start of a repair, for the repair block's limits.
func (v *Verdicts) CountRepair(now time.Time) error {
	return v.Journal.EditHealth(func(health *journal.Health) bool {
		health.Repairs = append(lastDay(health.Repairs, now), now)
		return true
	})
}

func mayRepair(earlier []time.Time, limit config.RepairLimit, now time.Time) bool {
	if len(earlier) >= limit.PerDay {
		return false
	}
	return len(earlier) == 0 || now.Sub(earlier[len(earlier)-1]) >= limit.Interval
}

// lastDay leaves out times in the future, which a clock that has been set back leaves.
func lastDay(times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(t time.Time) bool { return t.After(now) || now.Sub(t) >= 24*time.Hour })
}
