package agent

import (
	"slices"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/inventory"
)

// The views are promised to users, and the engine's types are free to change.
// These functions lead from the one to the other, field by field.

func viewStatus(status *reconcile.Status, name, workspace string) *Status {
	view := &Status{
		Name: name, Workspace: workspace, Served: status.Served,
		Phase: status.Phase.Name, Reason: status.Phase.Reason, Held: viewHold(status.Phase.Hold),
		Work: status.Phase.Work, Cause: status.Phase.Cause, Summary: status.Phase.Summary, Attention: status.Phase.Attention,
		Applied: viewApplied(status.Record), LastRun: viewRun(status.Latest),
		Pending: viewNotes(status.Pending), Skipped: viewNotes(status.Skipped), Checks: []CheckHealth{},
	}
	if view.Held != nil {
		view.Held.Diff = viewDiff(status.Diff)
	}
	healthy := true
	for _, check := range status.Checks {
		verdict := check.Verdict
		view.Checks = append(view.Checks, CheckHealth{
			Name: check.Name, Healthy: verdict.Healthy, Failing: viewNotes(verdict.Failing), Since: verdict.Since, Checked: check.Checked,
		})
		healthy = healthy && verdict.Healthy
		view.Healthy = &healthy
	}
	return view
}

func viewApplied(record *plan.Record) *Applied {
	if record == nil || record.Time.IsZero() {
		return nil
	}
	applied := &Applied{Time: record.Time}
	if len(record.Applied) > 0 {
		first := record.Applied[0]
		applied.Lineage = first.Lineage
		if first.HasSerial {
			applied.Serial = &first.Serial
		}
	}
	for _, member := range record.Members {
		if member.Applied && member.Pending == nil && !member.IsCluster() {
			applied.Hosts++
		}
	}
	return applied
}

func viewPreview(preview *reconcile.Preview, err error) (*Preview, error) {
	if err != nil {
		return nil, err
	}
	view := &Preview{
		Added: []Change{}, Updated: []Change{}, Replaced: []Change{}, Removed: []Change{}, Steps: []PlannedStep{},
		Events: append([]string{}, preview.Events...), Checks: append([]string{}, preview.Checks...),
		Skipped: viewNotes(preview.Skipped), Held: viewHold(preview.Hold), Warnings: preview.Warnings,
		Against: "applied", Unknown: append([]string{}, preview.Unknown...),
	}
	if preview.AgainstState {
		view.Against = "state"
	}
	if view.Held != nil {
		view.Held.Changes = nil // the lists above have them
	}
	lists := map[string]*[]Change{
		plan.Add: &view.Added, plan.Update: &view.Updated, plan.Replace: &view.Replaced, plan.Remove: &view.Removed,
	}
	for _, change := range preview.Changes {
		*lists[change.Action] = append(*lists[change.Action], viewChange(change))
	}
	for _, step := range preview.Steps {
		view.Steps = append(view.Steps, PlannedStep{
			Name: step.Name, Type: step.Type, Events: step.Events, Hosts: append([]string{}, step.Hosts...), Reason: step.Reason,
		})
	}
	return view, nil
}

func viewNotes(notes []plan.Note) []HostNote {
	views := make([]HostNote, len(notes))
	for i, note := range notes {
		views[i] = HostNote{Host: note.Host, Reason: note.Reason}
	}
	return views
}

func viewChange(c plan.Change) Change {
	return Change{Action: c.Action, Name: c.Name, Resource: c.Resource, Address: c.Address, Roles: c.Roles, Cluster: c.Cluster, Details: c.Details}
}

// viewHold is nil for nil.
func viewHold(hold *gate.Hold) *Hold {
	if hold == nil {
		return nil
	}
	view := &Hold{ID: hold.ID, Forced: hold.Forced}
	for _, guard := range hold.Guards {
		view.Guards = append(view.Guards, Guard{Name: guard.Name, Reason: guard.Reason})
	}
	for _, change := range hold.Changes {
		view.Changes = append(view.Changes, viewChange(change))
	}
	return view
}

// viewRun is nil for nil.
func viewRun(run *plan.Run) *Run {
	if run == nil {
		return nil
	}
	view := &Run{
		ID: run.ID, Result: run.Result, Events: append([]string{}, run.Events...), Error: run.Error,
		Started: run.Started, Ended: run.Ended, Folded: run.Folded, Commits: run.Code.CommitsOrNone(), Steps: []RunStep{}, By: run.By,
	}
	for _, approval := range run.Approvals {
		view.Approvals = append(view.Approvals, Approval(approval))
	}
	for _, step := range run.Steps {
		view.Steps = append(view.Steps, viewStep(step))
	}
	return view
}

func viewStep(step *plan.RunStep) RunStep {
	view := RunStep{
		Name: step.Name(), Type: step.Type, Result: step.Result, Reason: step.Work.Reason, Message: step.Message,
		Started: step.Started, Ended: step.Ended, Hosts: []RunHost{},
	}
	for _, task := range step.Tasks {
		for _, host := range task.HostResults() {
			view.Hosts = append(view.Hosts, RunHost{Name: host.Name, Result: host.Result, Message: host.Message, Tasks: viewCounts(task, host.Name)})
		}
	}
	if plan.AreSliced(step.Tasks) {
		slices.SortStableFunc(view.Hosts, func(a, b RunHost) int { return inventory.NaturalCompare(a.Name, b.Name) })
	}
	view.Notes = step.Pace().Notes()
	return view
}

// viewCounts is nil for a host that no playbook has counted.
func viewCounts(task *plan.Task, host string) *TaskCounts {
	tally, counted := task.Tallies.Hosts[host]
	if !counted {
		return nil
	}
	return &TaskCounts{OK: tally.OK, Changed: tally.Changed, Failed: tally.Failed}
}

func viewEvent(e progress.Event, pipeline, workspace string) Event {
	return Event{
		Kind: EventKind(e.Kind), Pipeline: pipeline, Workspace: workspace, Run: viewRun(e.Run), Hold: viewHold(e.Hold),
		Step: e.Step, Type: e.Type, Host: e.Host, Hosts: e.Hosts, Text: e.Text, Result: e.Result,
		Duration: e.Duration, More: e.More, Missed: e.Missed, Recovers: e.Recovers,
	}
}
