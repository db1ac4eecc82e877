package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/muster/muster/inventory"
)

// rankedGroup is a group that has variables, and its standing among the others.
type rankedGroup struct {
	*inventory.Group
	depth    int
	priority int64
}

// byPrecedence lists the groups that have variables as Ansible applies them,
// the winner last.
func byPrecedence(inv *inventory.Inventory) []rankedGroup {
	parents := map[string][]string{}
	for _, group := range inv.Groups {
		for _, child := range group.Children {
			parents[child] = append(parents[child], group.Name)
		}
	}
	depths := map[string]int{inventory.All: 0}
	var depth func(name string) int
	depth = func(name string) int {
		if _, known := depths[name]; !known {
			depths[name] = 1
			for _, parent := range parents[name] {
				depths[name] = max(depths[name], depth(parent)+1)
			}
		}
		return depths[name]
	}
	var ranked []rankedGroup
	for _, group := range inv.Groups {
		if len(group.Vars) == 0 {
			continue
		}
		priority := int64(1)
		if number, ok := group.Vars["ansible_group_priority"].(json.Number); ok {
			priority, _ = number.Int64()
		}
		ranked = append(ranked, rankedGroup{group, depth(group.Name), priority})
	}
	slices.SortFunc(ranked, func(a, b rankedGroup) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.Name, b.Name))
	})
	return ranked
}

// effective returns a function that gives a host's value of a variable, its
// own or its groups'.
func effective(inv *inventory.Inventory, name string) func(*inventory.Host) any {
	inherited := map[*inventory.Host]any{}
	var everywhere any
	for _, group := range byPrecedence(inv) {
		value, isSet := group.Vars[name]
		if group.Name == inventory.All {
			everywhere = value
		} else if isSet {
			for _, host := range inv.Members(group.Name) {
				inherited[host] = value
			}
		}
	}
	return func(host *inventory.Host) any {
		if value, isSet := host.Vars[name]; isSet {
			return value
		}
		if value, isSet := inherited[host]; isSet {
			return value
		}
		return everywhere
	}
}

// warnOfRivalGroups finds variables that only the alphabet decides.
func (b *builder) warnOfRivalGroups() {
	type standing struct {
		variable string
		depth    int
		priority int64
	}
	var order []standing
	rivals := map[standing][]rankedGroup{}
	for _, group := range byPrecedence(b.Inventory) {
		for _, name := range slices.Sorted(maps.Keys(group.Vars)) {
			key := standing{name, group.depth, group.priority}
			if rivals[key] = append(rivals[key], group); len(rivals[key]) == 2 {
				order = append(order, key)
			}
		}
	}
	for _, key := range order {
		b.warnOfRivals(key.variable, rivals[key])
	}
}

func (b *builder) warnOfRivals(variable string, groups []rankedGroup) {
	earlier := map[string]rankedGroup{}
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
