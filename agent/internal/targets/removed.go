package targets

import (
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
)

// NamesRemoved reports whether a stage asks for the hosts that have gone. Only such
// a stage may dial them. Of a playbook with no hosts, that is not always known.
func (v *View) NamesRemoved(stage *config.Stage) (names, known bool) {
	text, err := stage.Pattern(v.Scope)
	if err == nil && text == "" {
		return stage.NamesRemoved(v.Scope)
	}
	pattern, err := inventory.ParsePattern(text)
	return err == nil && pattern.Names(inventory.Removed), true
}

// outOfBounds names the removed hosts that a playbook must not touch. They stay in
// its inventory, so that it can clean up after them from the other hosts.
func (v *View) outOfBounds(stage *config.Stage) []string {
	if !v.work.Is(plan.Remove) || !steps.IsShared(stage) {
		return nil
	}
	if names, known := v.NamesRemoved(stage); names || !known {
		return nil
	}
	return v.Listed(v.work.Removed)
}

// findDisplaced names the removed hosts whose address a desired host now has.
func (v *View) findDisplaced() []string {
	desiredConnection := v.run.Connections(v.run.Desired)
	inUse := map[string]bool{}
	for _, host := range v.run.Desired.Hosts {
		inUse[desiredConnection(host).Endpoint()] = true
	}
	return slices.DeleteFunc(v.Listed(v.work.Removed), func(name string) bool {
		return !inUse[v.connection()(v.hosts[name]).Endpoint()]
	})
}

// Staged is the inventory that a stage finds on the controller. No removed host in
// it leads to the machine that has taken its address.
func (v *View) Staged(stage *config.Stage) *inventory.Inventory {
	if barred := v.outOfBounds(stage); len(barred) > 0 {
		return editHosts(v.staged, barred, v.barConnections)
	}
	if len(v.displaced) > 0 && steps.IsShared(stage) {
		if names, _ := v.NamesRemoved(stage); !names {
			return editHosts(v.staged, v.displaced, v.barConnections)
		}
	}
	return editHosts(v.staged, v.displaced, replaceAddress)
}

// barConnections leaves the address as it is, since a template may copy it. A task
// that is delegated to the host then fails, and runs nothing.
func (v *View) barConnections(host *inventory.Host) {
	plugin := v.connection()(host).Plugin
	if host.Vars == nil {
		host.Vars = inventory.Vars{}
	}
	if inventory.OverSSH(plugin) {
		host.Vars["ansible_ssh_executable"] = "false"
	} else if plugin != "local" && slices.Contains(v.displaced, host.Name) {
		replaceAddress(host)
	}
}

func replaceAddress(host *inventory.Host) {
	host.Address = "address-reused.invalid"
	delete(host.Vars, "ansible_host")
	delete(host.Vars, "ansible_ssh_host")
}

func editHosts(inv *inventory.Inventory, names []string, edit func(*inventory.Host)) *inventory.Inventory {
	if len(names) == 0 {
		return inv
	}
	inv = inv.Clone()
	hosts := inv.ByName()
	for _, name := range names {
		edit(hosts[name])
	}
	return inv
}
