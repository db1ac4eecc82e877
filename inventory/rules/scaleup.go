package rules

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// ScaleUp prepares one run that adds hosts to a working cluster. It changes inv,
// putting the added hosts into the groups that take them, such as new_nodes. In
// inv they stay in their usual groups too, so that patterns and expressions find
// them. The result is the inventory for the installer, in which they are not in
// those usual groups.
func (r *Result) ScaleUp(inv *inventory.Inventory, added []string) *inventory.Inventory {
	isAdded := make(map[string]bool, len(added))
	for _, name := range added {
		isAdded[name] = true
	}
	var sources []string
	for _, rule := range slices.Concat(r.rules.preset.groups, r.rules.own.groups) {
		from := inv.Group(rule.takesAddedFrom)
		if from == nil {
			continue
		}
		hosts := slices.DeleteFunc(slices.Clone(from.Hosts), func(name string) bool { return !isAdded[name] })
		if len(hosts) > 0 {
			makeSibling(inv, rule.name, from).Hosts = hosts
			sources = append(sources, from.Name)
		}
	}
	if len(sources) == 0 {
		return inv
	}
	moved := inv.Clone()
	for _, name := range sources {
		from := moved.Group(name)
		from.Hosts = slices.DeleteFunc(from.Hosts, func(name string) bool { return isAdded[name] })
	}
	return moved
}

// makeSibling gives the named group the parents and the variables of the usual
// one, so that a host loses nothing by moving to it.
func makeSibling(inv *inventory.Inventory, name string, usual *inventory.Group) *inventory.Group {
	group := inv.Group(name)
	if group == nil {
		group = &inventory.Group{Name: name}
		inv.Groups = append(inv.Groups, group)
	}
	group.Vars = merged(usual.Vars, group.Vars)
	for _, parent := range inv.Groups {
		if slices.Contains(parent.Children, usual.Name) && !slices.Contains(parent.Children, name) {
			parent.Children = append(slices.Clip(parent.Children), name)
		}
	}
	return group
}
