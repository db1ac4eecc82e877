package agent

import (
	"fmt"
	"strings"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// Status reads the journal, and connects to nothing.
func (r *Reconciler) Status() (*Status, error) {
	// The run is read first: the record and the phase of one that has ended are
	// then at least as new as it is.
	last, err := r.journal.Latest(nil)
	if err != nil {
		return nil, err
	}
	record, err := r.journal.Record()
	if err != nil {
		return nil, err
	}
	phase, err := r.journal.Phase()
	if err != nil {
		return nil, err
	}
	health, err := r.journal.Health()
	if err != nil {
		return nil, err
	}

	status := &Status{
		Name: r.Name(), Workspace: r.Workspace(), Served: r.journal.Served(), Applied: viewApplied(record),
		Pending: []HostNote{}, Skipped: skippedHosts(phase, record), Checks: r.viewHealth(health),
	}
	if last != nil {
		status.LastRun = viewRun(last)
	}
	for _, member := range record.Members {
		if member.Pending != nil {
			status.Pending = append(status.Pending, HostNote{member.Host.Name, member.Pending.Reason})
		}
	}
	for _, check := range status.Checks {
		status.Healthy = new(check.Healthy && (status.Healthy == nil || *status.Healthy))
	}
	r.explain(status, phase, last)
	return status, nil
}

// skippedHosts takes who is drained from the record, which `drain` changes
// without a reconcile.
func skippedHosts(phase *journal.Phase, record *plan.Record) []HostNote {
	notes := []HostNote{}
	for _, note := range phase.Skipped {
		if note != plan.DrainedNote(note.Host) {
			notes = append(notes, HostNote(note))
		}
	}
	for _, member := range record.Members {
		if member.Host.Drained {
			notes = append(notes, HostNote(plan.DrainedNote(member.Host.Name)))
		}
	}
	return notes
}

func (r *Reconciler) viewHealth(health *journal.Health) []CheckHealth {
	checks := []CheckHealth{}
	for _, stage := range r.pipeline.Stages {
		if verdict, known := health.Checks[stage.Name]; known && stage.IsCheck {
			checks = append(checks, CheckHealth{stage.Name, verdict.Healthy, viewNotes(verdict.Failing), verdict.Since})
		}
	}
	return checks
}

// explain fills in the phase, and the reason with what to do about it.
func (r *Reconciler) explain(status *Status, phase *journal.Phase, last *journal.Run) {
	next := "run `muster apply`"
	if status.Served {
		next = "`muster serve` takes it from here"
	}
	open := last != nil && last.Result == journal.Running
	status.Phase, status.Reason = phase.Phase, phase.Reason
	switch {
	case open && phase.Phase == PhaseRunning && r.journal.Locked():
		status.Reason = progressOf(last)
	case open && (phase.Phase == PhaseRunning || phase.Reason == ""):
		status.Phase = PhaseWaiting
		status.Reason = fmt.Sprintf("run %s was interrupted, and its step may still be running; to reattach, %s", last.ID, next)
	case r.journal.Asked(journal.Pause):
		status.Phase, status.Reason = PhasePaused, pausedReason
	case phase.Phase == PhaseHeld && r.journal.Asked(journal.Approval(phase.Hold.ID)):
		status.Phase, status.Reason = PhaseWaiting, "the held change "+phase.Hold.ID+" is approved; "+next
	case phase.Phase == PhaseHeld:
		status.Held = viewHold(phase.Hold)
	case phase.Phase == PhaseRunning && r.journal.Locked():
		status.Reason = "finishing"
	case phase.Phase == PhaseRunning && last != nil && last.Result != journal.Passed:
		status.Phase, status.Reason = PhaseFailed, runError{last}.Error()+". "+failureAdvice(last)
	case phase.Phase == "" && status.Served:
		status.Phase, status.Reason = PhaseWaiting, "`muster serve` has yet to finish its first look at the state"
	case phase.Reason == "":
		status.Phase, status.Reason = PhaseIdle, idleReason(status, next)
	case phase.Phase == PhaseWaiting && !status.Served:
		status.Reason += ". That was so at the last attempt; to look again, " + next
	}
}

func progressOf(run *journal.Run) string {
	doing := "run " + run.ID + " (" + strings.Join(run.Events, ", ") + ")"
	for _, step := range run.Steps {
		if step.Result == journal.Running || step.Result == journal.Queued {
			doing += fmt.Sprintf(" is at %q", step.Step)
			break
		}
	}
	return doing + "; `muster logs -f` follows it"
}

func idleReason(status *Status, next string) string {
	var remarks []string
	for _, check := range status.Checks {
		if !check.Healthy {
			remarks = append(remarks, fmt.Sprintf("check %q is failing on %s", check.Name, summariseHosts(check.Failing)))
		}
	}
	if len(status.Pending) > 0 {
		remarks = append(remarks, "pending, to be tried again alone: "+summariseHosts(status.Pending)+"; "+next)
	}
	if len(status.Skipped) > 0 {
		remarks = append(remarks, "skipped: "+summariseHosts(status.Skipped))
	}
	switch {
	case len(remarks) > 0:
		return strings.Join(remarks, "; ")
	case status.Applied != nil:
		return "the last state that was read is applied"
	case status.Served:
		return "nothing is applied, and the state has no hosts"
	}
	return "nothing is applied yet; " + next + ", or `muster adopt` for hosts that are set up"
}

func summariseHosts(notes []HostNote) string {
	names := make([]string, len(notes))
	for i, note := range notes {
		names[i] = note.Host
	}
	return plan.Summarise(names)
}

// Hosts lists the hosts that runs have touched. Their secrets are masked.
func (r *Reconciler) Hosts() ([]HostStatus, error) {
	record, err := r.journal.Record()
	if err != nil {
		return nil, err
	}
	health, err := r.journal.Health()
	if err != nil {
		return nil, err
	}
	healthy, failures := map[string]*bool{}, map[string]string{}
	for _, check := range r.viewHealth(health) {
		for _, host := range health.Checks[check.Name].Probed {
			if healthy[host] == nil {
				healthy[host] = new(true)
			}
		}
		for _, failure := range check.Failing {
			healthy[failure.Host], failures[failure.Host] = new(false), check.Name+": "+failure.Reason
		}
	}

	var hosts []HostStatus
	for _, member := range record.Members {
		name := member.Host.Name
		host := HostStatus{Host: member.Host, State: "applied", Healthy: healthy[name], Reason: failures[name]}
		switch {
		case member.IsCluster():
			continue
		case member.Host.Drained:
			host.State = "drained"
		case member.Pending != nil:
			host.State, host.Reason = "pending", member.Pending.Reason
		case !member.Applied || member.Fingerprint == "":
			host.State = "unfinished"
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}
