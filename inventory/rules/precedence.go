package rules

import (
	"maps"
	"reflect"
	"slices"

	"github.com/muster/muster/inventory"
)

// warnOfRivalGroups warns of a variable that two groups of equal rank set for
// one host, so that the order of their names decides its value.
func (b *builder) warnOfRivalGroups() {
	type standing struct {
		variable string
		depth    int
		priority int
	}
	var order []standing
	rivals := map[standing][]inventory.RankedGroup{}
	for _, group := range b.Inventory.RankedGroups() {
		for _, name := range slices.Sorted(maps.Keys(group.Vars)) {
			key := standing{name, group.Depth, group.Priority}
			rivals[key] = append(rivals[key], group)
			if len(rivals[key]) == 2 {
				order = append(order, key)
			}
		}
	}
	for _, key := range order {
		b.warnOfRivals(key.variable, rivals[key])
	}
}

func (b *builder) warnOfRivals(variable string, groups []inventory.RankedGroup) {
	earlier := map[string]inventory.RankedGroup{}
	for _, group := range groups {
		hosts := group.Hosts
		if len(group.Children) > 0 {
			hosts = nil
			for _, host := range b.Inventory.Members(group.Name) {
				hosts = append(hosts, host.Name)
			}
		}
		for _, host := range hosts {
			if other, both := earlier[host]; both && !reflect.DeepEqual(other.Vars[variable], group.Vars[variable]) {
				b.warn("%s is in the groups %s and %s, which give %s different values; Ansible takes that of %s, the last by name. Set ansible_group_priority to choose",
					host, other.Name, group.Name, variable, group.Name)
				return
			}
			earlier[host] = group
		}
	}
}

// warnOfVariableNames reports names that playbooks cannot read. They are never
// renamed, since one may be read through hostvars.
func (b *builder) warnOfVariableNames() {
	names := map[string]bool{}
	note := func(vars inventory.Vars) {
		for name := range vars {
			names[name] = true
		}
	}
	for _, host := range b.Inventory.Hosts {
		note(host.Vars)
	}
	for _, group := range b.Inventory.Groups {
		note(group.Vars)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if usable := inventory.GroupName(name); usable != name && !inventory.UsableVariableName(name) {
			b.warn("the variable %s is never read as %s: Ansible's names have only letters, digits and underscores. Write %[2]s", name, usable)
		} else if !inventory.UsableVariableName(name) {
			b.warn("the variable %s has the name of a keyword, so playbooks cannot read it; rename it", name)
		}
	}
}
