package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// keepName keeps an applied host's name when only its derived name would change:
// after a moved block, or because another machine with the same name came or went.
func (m *Machine) keepName(applied *inventory.Host) {
	host := m.Host
	namesakeCame := host.NameDerived && applied.Name == host.MachineName
	if m.nameFixed || !applied.NameDerived && !namesakeCame {
		return
	}
	if host.Name != applied.Name {
		m.nameFrom = "the applied inventory"
	}
	host.Name = applied.Name
	host.NameDerived = applied.NameDerived
	m.nameKept = true
}

func (b *builder) evaluateNames() error {
	rule := b.rules.own.name
	from := "name at " + place(rule.at())
	machines := slices.DeleteFunc(b.reachable(), (*Machine).declared)
	return rule.each(b.scope, machines, func(m *Machine, value any) error {
		name, err := rule.text(m.Host, "a name", value)
		if err != nil || name == "" {
			return err
		}
		if !inventory.ValidHostName(name) {
			return failAt(rule.at(), m.Host, "%q cannot be a host's name; use letters, digits, '_', '.' and '-'", name)
		}
		m.Host.Name = name
		m.Host.NameDerived = false
		m.nameFrom = from
		m.nameFixed = true
		return nil
	})
}

// settleNames makes each host's name differ from those of other hosts, and of the
// groups that it would hide. Names that the operator chose have priority, then those
// that are applied already. Any other host in a clash is renamed.
func (b *builder) settleNames() error {
	owners := make(map[string]*Machine, len(b.live))
	isGroup := func(name string) bool { return b.groups.byName[name] != nil || isReserved(name) }
	var losers []*Machine
	shared := map[string]bool{}
	for _, rank := range []func(*Machine) bool{
		func(m *Machine) bool { return m.nameFixed },
		func(m *Machine) bool { return !m.nameFixed && m.nameKept },
		func(m *Machine) bool { return !m.nameFixed && !m.nameKept },
	} {
		for _, m := range b.live {
			if !rank(m) {
				continue
			}
			name := m.Host.Name
			switch owner := owners[name]; {
			case owner == nil && (!isGroup(name) || b.mayShareName(m)):
				owners[name] = m
			case m.nameFixed:
				return b.clash(m, owner)
			case owner != nil && !owner.nameFixed && !owner.nameKept && !shared[name]:
				shared[name] = true
				losers = append(losers, owner, m)
			default:
				losers = append(losers, m)
			}
		}
	}
	for name := range shared {
		delete(owners, name)
	}
	b.deriveNames(losers, func(name string) bool { return owners[name] != nil || isGroup(name) && !b.isDispensable(name) })
	for _, m := range losers {
		if name := m.Host.Name; isGroup(name) && !b.mayShareName(m) {
			b.groups.remove(name)
		}
	}
	return nil
}

// isDispensable reports whether muster implied the group and no block names it.
// No host gives up a name for such a group.
func (b *builder) isDispensable(name string) bool {
	g := b.groups.byName[name]
	return g != nil && b.groups.isImplied(g) && !slices.ContainsFunc(b.rules.own.groups, func(rule *groupRule) bool { return rule.name == name })
}

// mayShareName reports whether the host keeps a name that a group has too. To
// Ansible `hosts: NAME` then means the host, so unless the operator chose the name,
// the host must be all that the group holds.
func (b *builder) mayShareName(m *Machine) bool {
	name := m.Host.Name
	if isReserved(name) || m.nameFixed {
		return !isReserved(name)
	}
	if members, _ := b.groups.members(name); !slices.Equal(members, []*Machine{m}) {
		return false
	}
	if b.groups.byName[name].implied {
		return true
	}
	return b.input.Edition != inventory.FirstEdition && !m.Host.NameDerived && !slices.Contains(standardGroups(), name) && !b.presetHas(name)
}

// warnOfNamesakes points at the names that the operator gave to a host and a group.
func (b *builder) warnOfNamesakes() {
	groups := make(map[string]*inventory.Group, len(b.Inventory.Groups))
	for _, group := range b.Inventory.Groups {
		groups[group.Name] = group
	}
	for _, host := range b.Inventory.Hosts {
		group := groups[host.Name]
		if group == nil {
			continue
		}
		switch others := slices.DeleteFunc(b.Inventory.Members(host.Name), func(h *inventory.Host) bool { return h == host }); {
		case len(others) > 0:
			b.warn("%q is a host and a group, so as a pattern it means only the host and not %s; write %q for the group, or rename one of them",
				host.Name, others[0].Name, host.Name+"[0:]")
		case !group.Implied:
			b.Notes = append(b.Notes, fmt.Sprintf("%q is a host and a group, so Ansible will print a warning", host.Name))
		}
	}
}

func (b *builder) deriveNames(machines []*Machine, taken func(string) bool) {
	wanted := map[string]int{}
	for _, m := range machines {
		wanted[m.Found.FallbackName()]++
	}
	given := map[string]bool{}
	for _, m := range machines {
		stem := m.Found.FallbackName()
		if len(b.sources) > 1 && (wanted[stem] > 1 || taken(stem)) {
			stem = strings.Trim(inventory.GroupName(b.shortSource(m.Host.Source)), "_") + "-" + stem
			stem = strings.TrimPrefix(stem, "-")
		}
		name := stem
		for n := 1; taken(name) || given[name]; n++ {
			name = stem + "-" + strconv.Itoa(n)
		}
		given[name] = true
		m.nameFrom = fmt.Sprintf("the Terraform address, since another host or a group is called %q", m.Host.Name)
		m.Host.Name = name
		m.Host.NameDerived = true
	}
}

// clash is the error for a chosen name that another host has, or that is reserved.
func (b *builder) clash(m, owner *Machine) error {
	message := fmt.Sprintf("%s is named %q, like a group that Ansible or muster fills; give it another name", b.origin(m), m.Host.Name)
	if owner != nil {
		message = fmt.Sprintf("%s and %s are both named %q; give each a name of its own", b.origin(owner), b.origin(m), m.Host.Name)
	}
	if rule := b.rules.own.name; rule != nil && (!m.declared() || owner != nil && !owner.declared()) {
		return failAt(rule.at(), nil, "%s", message)
	}
	return fmt.Errorf("%s", message)
}

func (b *builder) origin(m *Machine) string {
	switch {
	case m.Found == nil:
		return "a host in " + m.nameFrom
	case len(b.sources) > 1:
		return inventory.Printable(m.Host.Resource + " in source " + m.Host.Source)
	}
	return inventory.Printable(m.Host.Resource)
}
