package rules

import (
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
)

// group is a group that is still being built. It holds machines rather than names,
// because names may still change.
type group struct {
	name     string
	direct   []*Machine
	children []string
	vars     inventory.Vars
	// ordered is set when the operator wrote the members in an order of their own.
	ordered bool
	// chosen is set when the operator's `where` decides the members.
	chosen bool
	// implied is set for the groups that groupWindows and groupByWord fill.
	implied bool
	// from says where the members come from, unless that is their roles, and
	// varsFrom where each variable does.
	from     string
	varsFrom map[string]string
}

// groupSet is the groups in the order in which they were made.
type groupSet struct {
	all    []*group
	byName map[string]*group
	listed *[]*Machine
}

func standardGroups() []string {
	return []string{inventory.Bastions, inventory.Masters, inventory.Etcd, inventory.Infra, inventory.Nodes}
}

// get returns the named group, which it makes if need be.
func (s *groupSet) get(name string) *group {
	g := s.byName[name]
	if g == nil {
		if s.byName == nil {
			s.byName = map[string]*group{}
		}
		g = &group{name: name}
		s.all = append(s.all, g)
		s.byName[name] = g
	}
	return g
}

func (s *groupSet) remove(name string) {
	s.all = slices.DeleteFunc(s.all, func(g *group) bool { return g.name == name })
	delete(s.byName, name)
}

// names leaves out an implied group, so that it changes no expression that does
// not ask for it by name.
func (s *groupSet) names() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.byName)), func(name string) bool { return s.isImplied(s.byName[name]) })
}

// members returns a group's hosts and its descendants', in Ansible's order.
func (s *groupSet) members(name string) ([]*Machine, bool) {
	root := s.byName[name]
	switch {
	case name == inventory.All:
		return *s.listed, true
	case root == nil:
		return nil, false
	case len(root.children) == 0:
		return root.direct, true
	}
	var members []*Machine
	visited := map[*group]bool{}
	for queue := []*group{root}; len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; g != nil && !visited[g] {
			visited[g] = true
			members = append(members, g.direct...)
			for _, child := range g.children {
				queue = append(queue, s.byName[child])
			}
		}
	}
	return firstOfEach(members), true
}

func firstOfEach(machines []*Machine) []*Machine {
	seen := make(map[*Machine]bool, len(machines))
	return slices.DeleteFunc(machines, func(m *Machine) bool {
		again := seen[m]
		seen[m] = true
		return again
	})
}

// add puts machines into the group, unless they are there.
func (g *group) add(machines []*Machine) {
	g.direct = slices.Concat(g.direct, machines)
	if g.ordered {
		g.direct = firstOfEach(g.direct)
		return
	}
	slices.SortFunc(g.direct, byPosition)
	g.direct = slices.Compact(g.direct)
}

// replace makes machines the only members.
func (g *group) replace(machines []*Machine) {
	if !g.ordered {
		g.direct = machines
		return
	}
	wanted := make(map[*Machine]bool, len(machines))
	for _, m := range machines {
		wanted[m] = true
	}
	g.direct = slices.DeleteFunc(g.direct, func(m *Machine) bool { return !wanted[m] })
	g.add(machines)
}

func (g *group) addChild(name string) {
	if !slices.Contains(g.children, name) {
		g.children = append(g.children, name)
	}
}

func (g *group) set(name string, value any, from string) {
	if g.vars == nil {
		g.vars = inventory.Vars{}
		g.varsFrom = map[string]string{}
	}
	g.vars[name] = value
	g.varsFrom[name] = from
}
