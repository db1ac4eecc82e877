package discover

import (
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// restoreNames gives a host back its own name where assignNames took that away
// only because a group has it too. For a declared host that always holds. Any
// other must be the group's only member, since to Ansible `hosts: NAME` means
// the host; and the standard groups are muster's, so they keep their names.
func restoreNames(machines []*Machine, groups []*inventory.Group) {
	var candidates []*Machine
	for _, m := range machines {
		if m.origin.seldom().namedLikeGroup {
			candidates = append(candidates, m)
		}
	}
	if len(candidates) == 0 {
		return
	}
	uses := map[string]int{}
	members := map[string]int{}
	for _, m := range machines {
		uses[m.ownName()]++
		for _, role := range m.Roles {
			members[role]++
		}
	}
	for _, group := range groups {
		members[group.Name] += len(group.Children)
	}
	for _, m := range candidates {
		name := m.ownName()
		alone := uses[name] == 1 && members[name] == 1 && slices.Contains(m.Roles, name) && !slices.Contains(standardRoles[:], name)
		if (alone || m.Declared) && groupName(name) == name {
			m.FormerName = m.Name
			m.Name = name
			m.NameDerived = false
			m.Why.Name = m.origin.seldom().whyOwnName
		}
	}
}

// undoubleNames shortens the derived names that say a word twice. It comes after
// the roles are settled, so that a shorter name takes no group away.
func undoubleNames(machines []*Machine, declared []*inventory.Group) {
	var doubled []*Machine
	for _, m := range machines {
		m.origin.saysWordsOnce = true
		if m.NameDerived && m.origin.resource != nil && m.origin.repeatsWord() {
			m.FormerName = m.Name
			m.Name = ""
			doubled = append(doubled, m)
		}
	}
	if len(doubled) > 0 {
		deriveNames(machines, doubled, groupNames(machines, declared))
	}
}

func (o *origin) repeatsWord() bool {
	if _, hasKey := o.resource.Key.(string); !hasKey && len(o.resource.Modules) == 0 {
		return false
	}
	parts := o.addressParts(make([]string, 0, 8))
	return len(parts) != len(withoutRepeats(parts))
}

// withoutRepeats drops each part that its neighbour repeats: web before web-1, or
// after shop_web. Numbers stay, since they tell hosts apart. It overwrites parts.
func withoutRepeats(parts []string) []string {
	kept := parts[:1]
	for _, part := range parts[1:] {
		last := kept[len(kept)-1]
		after, starts := strings.CutPrefix(part, last)
		before, ends := strings.CutSuffix(last, part)
		switch {
		case !strings.ContainsFunc(last, isLetter) || !strings.ContainsFunc(part, isLetter):
			kept = append(kept, part)
		case starts && (after == "" || !isLetter(rune(after[0]))):
			kept[len(kept)-1] = part
		case !ends || isLetter(rune(before[len(before)-1])):
			kept = append(kept, part)
		}
	}
	return kept
}
