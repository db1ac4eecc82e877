package format

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// carrierPrefix starts the name of a group that only carries one host's variables.
const carrierPrefix = "muster_host_"

// forScript returns the inventory as a script must give it. Ansible reads a
// script's groups before its hosts' variables, and sets those on the group if one
// has the host's name. INI and YAML are safe from that, as they list the hosts first.
func forScript(inv *inventory.Inventory) *inventory.Inventory {
	groups := groupsByName(inv)
	given := inv
	for i, host := range given.Hosts {
		group := groups[host.Name]
		if group == nil {
			continue
		}
		if inv == given {
			inv = given.Clone()
		}
		switch {
		case group.Implied && len(host.Vars) > 0:
			// As a group's, the variables would lose to group_vars. Nobody asked for this group.
			inv.Groups = slices.DeleteFunc(inv.Groups, func(g *inventory.Group) bool { return g.Name == group.Name })
		case !canCarry(given, group, host):
			addCarrier(inv, inv.Hosts[i])
		}
	}
	return inv
}

// canCarry reports whether the host's variables, set on the group, reach that host
// alone and meet no other group's.
func canCarry(inv *inventory.Inventory, group *inventory.Group, host *inventory.Host) bool {
	if len(group.Children) > 0 || !slices.Equal(group.Hosts, []string{host.Name}) {
		return false
	}
	for _, other := range inv.Groups {
		for name := range other.Vars {
			if _, has := host.Vars[name]; (has || name == addressVariable) && other != group && other.Name != inventory.All {
				return false
			}
		}
	}
	return true
}

// addCarrier moves the host's variables to a group of its own. That is a child of
// all the host's groups, so that it outranks them.
func addCarrier(inv *inventory.Inventory, host *inventory.Host) {
	carrier := &inventory.Group{Name: carrierPrefix + host.Name, Hosts: []string{host.Name}, Vars: inventory.Vars{}}
	for inv.Group(carrier.Name) != nil || inv.Host(carrier.Name) != nil {
		carrier.Name += "_"
	}
	setVars(&carrier.Vars, host.Vars)
	if writesAddress(host) {
		carrier.Vars[addressVariable] = host.Address
	}
	host.Address = ""
	host.Vars = nil
	for _, group := range inv.Groups {
		if !isImplicit(group) && slices.Contains(group.Hosts, host.Name) {
			group.Children = append(group.Children, carrier.Name)
		}
	}
	inv.Groups = append(inv.Groups, carrier)
}
