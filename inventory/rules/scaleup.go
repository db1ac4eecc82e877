package rules

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// ScaleUp prepares one run that adds hosts to a working cluster. It puts the
// added hosts of inv into the groups that take them, such as new_nodes. They
// stay in their usual groups there, for patterns and expressions to find. The
// inventory that it returns is the one for the installer, where they have left.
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
			standIn(inv, rule.name, from).Hosts = hosts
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

// standIn gives the named group the parents and the variables of another, so
// that a host loses nothing by moving from that one to it.
func standIn(inv *inventory.Inventory, name string, usual *inventory.Group) *inventory.Group {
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
