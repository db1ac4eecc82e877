package rules

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// groupWindows puts the Windows machines in their group, unless the operator
// has given that name a meaning already.
func (b *builder) groupWindows() error {
	var found []*Machine
	for _, m := range b.live {
		if m.Host.Name == inventory.Windows {
			return nil
		}
		if m.Found != nil && m.Found.Why.Windows != "" {
			found = append(found, m)
		}
	}
	if len(found) == 0 || b.ownStructure || b.rules.isLegacy() {
		return nil
	}
	g := b.groups.byName[inventory.Windows]
	if g != nil && len(g.direct)+len(g.children) > 0 {
		return nil
	}
	for _, rule := range b.rules.own.groups {
		if rule.name == inventory.Windows && (rule.where != nil || rule.children != nil) {
			return nil
		}
	}
	g = b.groups.get(inventory.Windows)
	g.add(found)
	g.implied = true
	return nil
}

// isImplied reports whether muster made the group, and nothing builds on it.
func (s *groupSet) isImplied(g *group) bool {
	return g.implied && len(g.vars) == 0 &&
		!slices.ContainsFunc(s.all, func(parent *group) bool { return slices.Contains(parent.children, g.name) })
}
