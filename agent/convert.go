package agent

import (
	"maps"
	"slices"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// The journal's formats and the public views are kept apart, so that each can
// keep its own promise. These functions lead from one to the other.

func viewApplied(record *plan.Record) *Applied {
	if record == nil || record.Time.IsZero() {
		return nil
	}
	applied := &Applied{Time: record.Time}
	if len(record.Applied) > 0 {
		first := record.Applied[0]
		if applied.Lineage = first.Lineage; first.HasSerial {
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

func viewNotes(notes []plan.Note) []HostNote {
	views := make([]HostNote, len(notes))
	for i, note := range notes {
		views[i] = HostNote(note)
	}
	return views
}

func viewHold(hold *journal.Hold) *Hold {
	view := &Hold{ID: hold.ID}
	for _, guard := range hold.Guards {
		view.Guards = append(view.Guards, Guard(guard))
	}
	for _, change := range hold.Changes {
		view.Changes = append(view.Changes, Change(change))
	}
	return view
}

func viewRun(run *journal.Run) *Run {
	view := &Run{
		ID: run.ID, Result: run.Result, Events: append([]string{}, run.Events...), Error: run.Error,
		Started: run.Started, Ended: run.Ended, Steps: []RunStep{},
	}
	for _, step := range run.Steps {
		entry := RunStep{
			Name: step.Step, Type: step.Type, Result: step.Result, Message: step.Message,
			Started: step.Started, Ended: step.Ended, Hosts: []RunHost{},
		}
		for _, task := range step.Tasks {
			entry.Hosts = append(entry.Hosts, viewTask(task)...)
		}
		view.Steps = append(view.Steps, entry)
	}
	return view
}

// viewTask spreads a playbook over the hosts that it reported on.
func viewTask(task *journal.Task) []RunHost {
	var hosts []RunHost
	for _, name := range task.PassedHosts {
		hosts = append(hosts, RunHost{Name: name, Result: ResultPassed})
	}
	for _, name := range slices.SortedFunc(maps.Keys(task.FailedHosts), inventory.NaturalCompare) {
		hosts = append(hosts, RunHost{Name: name, Result: ResultFailed, Message: task.FailedHosts[name]})
	}
	if len(hosts) == 0 || task.Result != journal.Passed && len(task.FailedHosts) == 0 {
		hosts = append(hosts, RunHost{Name: task.Host, Result: task.Result, Message: task.Message})
	}
	return hosts
}
