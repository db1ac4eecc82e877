package agent

import (
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/agent/config"
	site "github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// unhealthyGroup holds, in a repair run, the hosts on which a check is failing.
const unhealthyGroup = "muster_unhealthy"

// fleet is the hosts as one run knows them. A run that is picked up after a
// crash keeps the hosts that it started with, whatever the state says by then.
type fleet struct {
	pipeline *config.Pipeline
	built    *rules.Result
	// desired has its secrets, and Skip set on drained hosts.
	desired *inventory.Inventory
	// removal is the applied inventory, for the remove pass.
	removal   func() *inventory.Inventory
	unhealthy []string
}

func (r *Reconciler) newFleet(s *survey, wanted *plan.Desired, drained []string) *fleet {
	current := s.built.Inventory
	inv := current
	if wanted != s.desired {
		inv = s.key.Unseal(wanted.Inventory, current)
	}
	inv = inv.Clone()
	inv.Clusters = current.Clusters // only the state has their credentials
	if len(drained) > 0 {
		hosts := inv.ByName()
		for _, name := range drained {
			if host := hosts[name]; host != nil {
				host.Skip, host.Drained = true, true
			}
		}
	}
	return &fleet{
		pipeline: r.pipeline, built: s.built, desired: inv,
		removal: sync.OnceValue(func() *inventory.Inventory {
			applied := s.key.Unseal(s.record.RemovalInventory(wanted), current)
			applied.Clusters, applied.LooseGroupNames = current.Clusters, current.LooseGroupNames
			return applied
		}),
	}
}

// stageView is the fleet as one step or check sees it.
type stageView struct {
	*fleet
	work plan.Work
	// inventory is for patterns and expressions, and staged for Ansible. They
	// differ where an installer wants joining hosts out of their usual groups.
	inventory, staged *inventory.Inventory
	hosts             map[string]*inventory.Host
	scope             *config.Scope
	// displaced names the removed hosts whose address is in use again.
	displaced []string
	// shrunk is set when hosts have been taken out of the inventory.
	shrunk  bool
	plugins func() func(*inventory.Host) string
}

// view leaves out the dropped hosts. With nil results, step.* is unknown.
func (f *fleet) view(work plan.Work, dropped []string, results config.Results) *stageView {
	base, absent := f.desired, slices.Concat(work.Hidden, dropped)
	if work.Is(plan.Remove) {
		// A replacement that has vanished shares its name with the host to remove.
		base = f.removal()
		absent = slices.DeleteFunc(absent, func(name string) bool { return slices.Contains(work.Removed, name) })
	}
	v := &stageView{fleet: f, work: work, shrunk: len(absent) > 0}
	if v.shrunk {
		base = plan.Without(base, absent)
	}
	v.inventory = withRunGroups(base, work, f.unhealthy)
	v.hosts = v.inventory.ByName()
	v.staged = v.inventory
	if joining := present(work.Joining, v.hosts); len(joining) > 0 {
		v.staged = f.built.ScaleUp(v.inventory, joining)
	}
	if work.Is(plan.Remove) {
		v.displace()
	}
	v.scope = config.NewScope(f.built, v.inventory, results)
	v.plugins = sync.OnceValue(func() func(*inventory.Host) string {
		return site.ConnectionPlugins(v.inventory, f.pipeline.Rules.VarsDir)
	})
	return v
}

// withRunGroups copies an inventory and adds the muster_* groups.
func withRunGroups(inv *inventory.Inventory, work plan.Work, unhealthy []string) *inventory.Inventory {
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

func present(names []string, hosts map[string]*inventory.Host) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return hosts[name] == nil })
}

func hostNames(hosts []*inventory.Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

// displace finds the removed hosts whose address a desired host now has. A
// playbook may still need such a host, to clean up after it from the masters,
// so Ansible is given it with an address that cannot be dialled.
func (v *stageView) displace() {
	live := map[string]bool{}
	for _, host := range v.desired.Hosts {
		live[endpoint(host)] = true
	}
	for _, name := range present(v.work.Removed, v.hosts) {
		if live[endpoint(v.hosts[name])] {
			v.displaced = append(v.displaced, name)
		}
	}
	if len(v.displaced) == 0 {
		return
	}
	v.staged = v.staged.Clone()
	staged := v.staged.ByName()
	for _, name := range v.displaced {
		staged[name].Address = "address-reused.invalid"
		delete(staged[name].Vars, "ansible_host")
		delete(staged[name].Vars, "ansible_ssh_host")
	}
}

// endpoint tells apart machines that share an address behind different ports.
func endpoint(host *inventory.Host) string {
	address := host.Address
	if address == "" {
		address = host.Name
	}
	port := inventory.Reveal(host.Vars["ansible_port"])
	if port == nil {
		port = 22
	}
	return fmt.Sprint(address, " ", port)
}
