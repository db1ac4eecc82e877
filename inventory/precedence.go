package inventory

import (
	"cmp"
	"slices"
	"strconv"
)

// RankedGroup is a group and its standing when variables clash. Ansible prefers
// the deeper group, then the higher priority, then the later name.
type RankedGroup struct {
	*Group
	// Depth is the length of the longest line of ancestors; All has none.
	Depth int
	// Priority is ansible_group_priority, by default 1.
	Priority int
}

// RankedGroups lists the groups as Ansible applies their variables, the winner
// last. All and Ungrouped are there even if the inventory does not declare them.
func (inv *Inventory) RankedGroups() []RankedGroup {
	groups := slices.Clone(inv.Groups)
	for _, name := range []string{All, Ungrouped} {
		if inv.Group(name) == nil {
			groups = append(groups, &Group{Name: name})
		}
	}
	depthOf := groupDepths(groups)
	ranked := make([]RankedGroup, len(groups))
	for i, group := range groups {
		priority, err := strconv.Atoi(plainText(group.Vars["ansible_group_priority"]))
		if err != nil {
			priority = 1
		}
		ranked[i] = RankedGroup{Group: group, Depth: depthOf(group.Name), Priority: priority}
	}
	slices.SortFunc(ranked, func(a, b RankedGroup) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name))
	})
	return ranked
}

func groupDepths(groups []*Group) func(name string) int {
	parents := map[string][]string{}
	for _, group := range groups {
		for _, child := range group.Children {
			parents[child] = append(parents[child], group.Name)
		}
	}
	depths := map[string]int{All: 0}
	var depthOf func(name string) int
	depthOf = func(name string) int {
		if _, known := depths[name]; !known {
			// Storing a depth before the parents are visited ends a cycle.
			depths[name] = 1
			for _, parent := range parents[name] {
				depths[name] = max(depths[name], depthOf(parent)+1)
			}
		}
		return depths[name]
	}
	return depthOf
}

// memberNames names the hosts to which the variables of a group other than All
// apply. A name may come more than once.
func (inv *Inventory) memberNames(group *Group) []string {
	if group.Name != Ungrouped && len(group.Children) == 0 {
		return group.Hosts
	}
	var names []string
	if group.Name != Ungrouped {
		for _, host := range inv.Members(group.Name) {
			names = append(names, host.Name)
		}
		return names
	}
	grouped := map[string]bool{}
	for _, other := range inv.Groups {
		if other.Name == All {
			continue
		}
		for _, name := range other.Hosts {
			grouped[name] = true
		}
	}
	for _, host := range inv.Hosts {
		if !grouped[host.Name] {
			names = append(names, host.Name)
		}
	}
	return names
}
