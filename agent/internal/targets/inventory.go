// Package targets decides which hosts a step or check is for, and in which
// batches. It is what `plan` shows and what a run does. It connects to nothing.
package targets

import (
	"slices"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// unhealthyGroup holds, in a repair run, the hosts on which a check is failing.
const unhealthyGroup = "muster_unhealthy"

// Connections tells how the hosts of an inventory are reached.
type Connections func(*inventory.Inventory) func(*inventory.Host) Connection

// Connection is as much of the way to a host as selection depends on.
type Connection struct {
	// Plugin is the host's ansible_connection.
	Plugin string
	// Endpoint is the same for two hosts only if the same machine would answer.
	Endpoint func() string
}

// RunInventory is the hosts as one run knows them. A run that is picked up after
// a crash keeps the hosts that it started with, whatever the state says by then.
type RunInventory struct {
	// Built is the present state, for expressions.
	Built *rules.Result
	// Desired has its secrets, and Skip set on drained hosts.
	Desired *inventory.Inventory
	// Applied gives the inventory of the remove pass.
	Applied func() *inventory.Inventory
	// Unhealthy is nil outside a repair.
	Unhealthy   []string
	Connections Connections
	Checkouts   config.Checkouts
}

// View is a RunInventory as one step or check sees it.
type View struct {
	run  *RunInventory
	work plan.Work
	// inventory is for patterns and expressions.
	inventory *inventory.Inventory
	hosts     map[string]*inventory.Host
	// shrunk is set when hosts have been taken out of the inventory.
	shrunk bool
	// displaced names the removed hosts whose address is in use again.
	displaced  []string
	connection func() func(*inventory.Host) Connection

	// staged is the inventory for Ansible. It differs from that of patterns where
	// an installer wants joining hosts out of their usual groups.
	staged *inventory.Inventory

	Scope *config.Scope
}

// View leaves out the dropped hosts. With nil results, step.* is unknown.
func (r *RunInventory) View(work plan.Work, dropped []string, results config.Results) *View {
	base := r.Desired
	absent := slices.Concat(work.Hidden, dropped)
	if work.Is(plan.Remove) {
		base = r.Applied()
		// A replacement that has vanished shares its name with the host to remove.
		absent = without(absent, work.Removed)
	}
	v := &View{run: r, work: work, shrunk: len(absent) > 0}
	if v.shrunk {
		base = plan.Without(base, absent)
	}
	v.inventory = WithRunGroups(base, work, r.Unhealthy)
	v.hosts = v.inventory.ByName()
	v.connection = sync.OnceValue(func() func(*inventory.Host) Connection { return r.Connections(v.inventory) })
	v.staged = v.inventory
	if joining := v.Listed(work.Joining); len(joining) > 0 {
		v.staged = r.Built.ScaleUp(v.inventory, joining)
	}
	if work.Is(plan.Remove) {
		v.displaced = v.findDisplaced()
	}
	v.Scope = config.NewScope(r.Built, v.inventory, results).WithCheckouts(r.Checkouts)
	if len(work.Departed) > 0 {
		v.Scope = v.Scope.WithRemoved(work.Departed)
	}
	return v
}

// Host returns the host that a target names, or nil.
func (v *View) Host(target string) *inventory.Host { return v.hosts[target] }

// IsLocalhost reports whether the target is the machine where muster runs. A host
// of the inventory may have that name too.
func (v *View) IsLocalhost(target string) bool {
	return target == plan.Localhost && v.hosts[target] == nil
}

// Listed keeps the names that the view has a host for.
func (v *View) Listed(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return v.hosts[name] == nil })
}

// WithRunGroups copies an inventory and adds the muster_* groups.
func WithRunGroups(inv *inventory.Inventory, work plan.Work, unhealthy []string) *inventory.Inventory {
	inv = inv.Clone()
	add := func(name string, members []string) {
		group := inv.Group(name)
		if group == nil {
			group = &inventory.Group{Name: name}
			inv.Groups = append(inv.Groups, group)
		}
		wanted := plan.SetOf(members)
		for _, host := range inv.Hosts {
			if wanted[host.Name] {
				group.Hosts = append(group.Hosts, host.Name)
			}
		}
	}
	add(inventory.Added, work.Added)
	add(inventory.Updated, work.Updated)
	add(inventory.Removed, work.Removed)
	if unhealthy != nil {
		add(unhealthyGroup, unhealthy)
	}
	return inv
}

func within(names, allowed []string) []string {
	set := plan.SetOf(allowed)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !set[name] })
}

func without(names, unwanted []string) []string {
	set := plan.SetOf(unwanted)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return set[name] })
}
