package agent

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// editHealth saves the verdicts if change says that it changed them.
func (r *Reconciler) editHealth(change func(*journal.Health) bool) error {
	r.bookkeeping.Lock()
	defer r.bookkeeping.Unlock()
	health, err := r.journal.Health()
	if err != nil || !change(health) {
		return err
	}
	return r.journal.SaveHealth(health)
}

// recordVerdict keeps a check's latest verdict, and announces a change of health.
func (r *Reconciler) recordVerdict(check string, verdict journal.Verdict) {
	var was journal.Verdict
	err := r.editHealth(func(health *journal.Health) bool {
		var known bool
		was, known = health.Checks[check]
		verdict.HasPassed, verdict.Since = was.HasPassed || verdict.Healthy, was.Since
		if !known || was.Healthy != verdict.Healthy {
			verdict.Since = time.Now()
		}
		health.Checks[check] = verdict
		return !known || !sameVerdict(was, verdict)
	})
	if err != nil {
		r.warn(err.Error())
		return
	}
	if was.HasPassed && was.Healthy != verdict.Healthy {
		event := Event{Kind: HealthChanged, Step: check, Result: ResultPassed, Text: "healthy again"}
		if !verdict.Healthy {
			event.Result, event.Text = ResultFailed, "failing on "+joinNotes(verdict.Failing)
		}
		r.emit(event)
	}
}

// sameVerdict ignores the wording of failures, which may differ on every try.
func sameVerdict(a, b journal.Verdict) bool {
	return a.Healthy == b.Healthy && (a.Healthy || a.Watched == b.Watched) && slices.Equal(a.Probed, b.Probed) &&
		slices.EqualFunc(a.Failing, b.Failing, func(x, y plan.Note) bool { return x.Host == y.Host })
}

// forgetHealth is for a fleet that is gone: its verdicts say nothing of the next.
func (r *Reconciler) forgetHealth() error {
	return r.editHealth(func(health *journal.Health) bool {
		had := len(health.Checks) > 0
		clear(health.Checks)
		return had
	})
}
