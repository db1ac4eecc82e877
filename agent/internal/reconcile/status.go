package reconcile

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// Status is what the journal says of a pipeline.
type Status struct {
	Phase  gate.Phase
	Served bool
	Record *plan.Record
	// Latest and LastChange may be nil.
	Latest     *plan.Run
	LastChange *plan.Run
	Pending    []plan.Note
	Skipped    []plan.Note
	Checks     []CheckVerdict
	// Pause is nil unless one holds.
	Pause *journal.PauseTerms
	// Diff is the last one of the change that is held, or nil.
	Diff         *plan.Diff
	Drift        plan.DriftReport
	Appointments []Appointment
	Repositories []RepositoryHead
	// Awaited is set while newer code waits for promotion.
	Awaited *gate.Hold
}

// CheckVerdict is the latest verdict of a check that is still configured.
type CheckVerdict struct {
	Name    string
	Verdict journal.Verdict
	// Checked is when it last ran, if that is known.
	Checked time.Time
}

// Status reads the journal, and connects to nothing.
func (e *Engine) Status() (*Status, error) {
	store := e.Journal
	// A run may end while the files are read, so the lock is asked about before and after.
	wasLocked := store.Locked()
	// The run is read first: the record and the finding of one that has ended are
	// then at least as new as it is.
	latest, err := store.Latest()
	if err != nil {
		return nil, err
	}
	status := &Status{Latest: latest, LastChange: latest, Served: store.Served()}
	if latest != nil && latest.Kind != plan.ChangeRun {
		status.LastChange, err = store.LatestChange()
		if err != nil {
			return nil, err
		}
	}
	// The approvals are read before the finding, which is replaced before they are withdrawn.
	approvals := store.Approvals()
	finding, err := store.Finding()
	if err != nil {
		return nil, err
	}
	status.Record, err = store.Record()
	if err != nil {
		return nil, err
	}
	status.Checks, err = e.CheckVerdicts()
	if err != nil {
		return nil, err
	}
	status.Pending = pendingHosts(status.Record)
	status.Skipped = skippedHosts(finding, status.Record)

	status.Awaited = finding.Awaited
	status.Repositories = e.evaluator.repositories.describe()
	now := time.Now()
	if status.Appointments, err = e.Appointments(now); err != nil {
		return nil, err
	}
	if status.Drift, err = e.PresentDrift(status.Record); err != nil {
		return nil, err
	}
	pause, paused := store.Paused(now)
	if paused {
		status.Pause = &pause
	}

	standing := gate.Standing{
		Finding: finding, Latest: latest, LastChange: status.LastChange, Approvals: approvals,
		Paused: paused, PausedUntil: pause.Until, PausedFor: pause.Reason, Drifted: status.Drift.Hosts(),
		Locked: wasLocked || store.Locked(), Served: status.Served,
		HasApplied: !status.Record.Time.IsZero(), Pending: status.Pending, Skipped: status.Skipped,
	}
	for _, check := range status.Checks {
		if !check.Verdict.Healthy {
			standing.FailingChecks = append(standing.FailingChecks, gate.FailingCheck{Name: check.Name, Hosts: check.Verdict.Failing})
		}
	}
	status.Phase = standing.Phase()
	status.Diff, err = e.diffOf(status.Phase.Hold)
	return status, err
}

// diffOf takes a hold that may be nil.
func (e *Engine) diffOf(hold *gate.Hold) (*plan.Diff, error) {
	if hold == nil {
		return nil, nil
	}
	diff, err := e.Journal.Diff()
	if diff == nil || !slices.Contains(diff.Holds, hold.ID) {
		return nil, err
	}
	return diff, nil
}

// PresentDrift leaves out the hosts that have gone, or been drained, since the last look.
func (e *Engine) PresentDrift(record *plan.Record) (plan.DriftReport, error) {
	report, err := e.Verdicts.Drift()
	if len(report.Drifted) == 0 {
		return report, err
	}
	members := record.ByName()
	report.Drifted = slices.DeleteFunc(report.Drifted, func(drifted plan.Drifted) bool {
		member := members[drifted.Host]
		return member == nil && drifted.Host != plan.Localhost || member != nil && member.Host.Drained
	})
	return report, err
}

// CheckVerdicts are in file order.
func (e *Engine) CheckVerdicts() ([]CheckVerdict, error) {
	health, err := e.Journal.Health()
	if err != nil {
		return nil, err
	}
	var checks []CheckVerdict
	for _, stage := range e.pipeline.Stages {
		if verdict, known := health.Checks[stage.Name]; known && stage.IsCheck {
			checks = append(checks, CheckVerdict{Name: stage.Name, Verdict: verdict, Checked: e.Journal.Checked(stage.Name)})
		}
	}
	return checks, nil
}

func pendingHosts(record *plan.Record) []plan.Note {
	var notes []plan.Note
	for _, member := range record.Members {
		if member.Pending != nil {
			notes = append(notes, plan.Note{Host: member.Host.Name, Reason: member.Pending.Reason})
		}
	}
	return notes
}

// skippedHosts takes the drained hosts from the record, which is always current.
func skippedHosts(finding gate.Finding, record *plan.Record) []plan.Note {
	var notes []plan.Note
	for _, note := range finding.Skipped {
		if note != plan.DrainedNote(note.Host) {
			notes = append(notes, note)
		}
	}
	for _, member := range record.Members {
		if member.Host.Drained {
			notes = append(notes, plan.DrainedNote(member.Host.Name))
		}
	}
	return notes
}
