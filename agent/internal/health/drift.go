package health

import (
	"slices"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
)

// Drift is the journal's report, for the steps that the drift block names now.
func (v *Verdicts) Drift() (plan.DriftReport, error) {
	settings := v.Pipeline.Drift
	if settings == nil {
		return plan.DriftReport{}, nil
	}
	report, err := v.Journal.Drift()
	report.Drifted = slices.DeleteFunc(report.Drifted, func(drifted plan.Drifted) bool { return !slices.Contains(settings.Steps, drifted.Step) })
	return report, err
}

// RecordDrift keeps what a look for drift has found.
func (v *Verdicts) RecordDrift(diff *plan.Diff) error {
	return v.editDrift(func(report plan.DriftReport) plan.DriftReport { return report.After(diff) })
}

// Mend is for hosts on which a step has just passed, or been found to change nothing.
// With tried, no other host of that step is repaired before the next look.
func (v *Verdicts) Mend(step string, hosts []string, tried bool) error {
	report, err := v.Drift()
	if !slices.ContainsFunc(report.Drifted, func(drifted plan.Drifted) bool { return drifted.Step == step }) {
		return err
	}
	return v.editDrift(func(report plan.DriftReport) plan.DriftReport {
		report = report.Without(step, hosts)
		for i, drifted := range report.Drifted {
			report.Drifted[i].Tried = drifted.Tried || tried && drifted.Step == step
		}
		return report
	})
}

// editDrift announces a change in which hosts have drifted, or could not be looked at.
func (v *Verdicts) editDrift(edit func(plan.DriftReport) plan.DriftReport) error {
	var before, after plan.DriftReport
	err := v.Journal.EditDrift(func(report *plan.DriftReport) bool {
		before = *report
		after = edit(before)
		*report = after
		return true
	})
	sameUnchecked := slices.Equal(plan.NotedHosts(before.Unchecked), plan.NotedHosts(after.Unchecked))
	if err != nil || slices.Equal(before.Hosts(), after.Hosts()) && sameUnchecked {
		return err
	}
	event := progress.Event{Kind: progress.DriftChanged, Hosts: after.Hosts(), Result: plan.Failed, Text: describeDrift(before, after)}
	if len(after.Drifted)+len(after.Unchecked) == 0 {
		event.Result = plan.Passed
	}
	v.Observe(event)
	return nil
}

func describeDrift(before, after plan.DriftReport) string {
	drifted := plan.SetOf(after.Hosts())
	mended := slices.DeleteFunc(before.Hosts(), func(host string) bool { return drifted[host] })
	text := "no drift is found"
	if len(drifted) > 0 {
		text = "drift on " + plan.Summarise(after.Hosts())
	}
	if len(mended) > 0 {
		text += "; mended on " + plan.Summarise(mended)
	}
	for _, note := range after.Unchecked[:min(1, len(after.Unchecked))] {
		if note.Host == "" {
			return text + "; the look for drift failed: " + note.Reason
		}
		text += "; the look for drift failed on " + plan.Summarise(slices.DeleteFunc(plan.NotedHosts(after.Unchecked), func(host string) bool { return host == "" }))
	}
	return text
}
