package plan

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// Resting lists the applied hosts that are still part of the cluster and that no step
// reaches: they are skipped, stopped or without an address, and not drained or excluded.
func (r *Record) Resting(desired *Desired) []*Member {
	var unreached []*inventory.Host
	for _, host := range desired.Inventory.Hosts {
		if host.Skip {
			unreached = append(unreached, host)
		}
	}
	for _, absent := range desired.Absent {
		if !absent.Excluded {
			unreached = append(unreached, absent.Host)
		}
	}
	var resting []*Member
	for i, match := range inventory.Match(r.hosts(), unreached) {
		if match < 0 {
			continue
		}
		if member := r.Members[match]; member.is(unreached[i]) && member.Applied && !member.Host.Drained {
			resting = append(resting, member)
		}
	}
	return resting
}

// DeferAfterRemove makes the resting hosts pending for a run's after_remove steps, so
// that they learn of the removal when they are back.
func (r *Record) DeferAfterRemove(desired *Desired, run *Run) {
	for _, step := range run.Steps {
		onHosts := slices.ContainsFunc(step.Tasks, func(task *Task) bool { return task.Target != Controller || task.IsShared() })
		if len(step.Work.Departed) == 0 || !onHosts {
			continue
		}
		for _, member := range r.Resting(desired) {
			if member.Pending == nil {
				member.Pending = &Pending{Reason: "it was out of reach when other hosts were removed", Event: AfterRemove}
			}
			member.Pending.Steps = union(member.Pending.Steps, []string{step.Name()})
		}
	}
}
