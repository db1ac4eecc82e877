package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
)

// groupByRole makes the groups that need no configuration.
func (b *builder) groupByRole() error {
	b.takeWrittenGroups()
	inferred := !b.ownStructure && !b.rules.isLegacy()
	if inferred {
		for _, name := range standardGroups() {
			b.groups.get(name)
		}
	}
	for _, role := range b.rules.own.roles {
		b.groups.get(role.name)
	}
	byRole := map[string][]*Machine{}
	for _, m := range b.live {
		for _, role := range m.Host.Roles {
			byRole[role] = append(byRole[role], m)
		}
	}
	for _, role := range slices.SortedFunc(maps.Keys(byRole), inventory.NaturalCompare) {
		if !isReserved(role) {
			b.groups.get(role).add(byRole[role])
		}
	}
	// A stopped etcd machine still counts, or the masters would take its place.
	hasEtcd := slices.ContainsFunc(b.Machines, func(m *Machine) bool {
		return !m.Excluded && slices.Contains(m.Host.Roles, inventory.Etcd)
	})
	if etcd := b.groups.byName[inventory.Etcd]; inferred && !hasEtcd && len(etcd.children) == 0 {
		etcd.from = etcdOfMasters
	}
	b.followMasters()
	return nil
}

const etcdOfMasters = "the masters, since there is no etcd machine"

// followMasters keeps etcd equal to the masters, unless it has members of its own.
func (b *builder) followMasters() {
	if etcd := b.groups.byName[inventory.Etcd]; etcd != nil && etcd.from == etcdOfMasters {
		masters, _ := b.groups.members(inventory.Masters)
		etcd.direct = slices.Clone(masters)
	}
}

func (b *builder) takeWrittenGroups() {
	if len(b.written) == 0 {
		return
	}
	// Members are listed under the names that they had in the state.
	byName := make(map[string]*Machine, len(b.live))
	for _, m := range b.live {
		if m.declared() {
			byName[m.Host.Name] = m
		}
	}
	for _, written := range b.written {
		b.takeGroup(written, byName, "the inventory in the state")
	}
}

// takeGroup merges in a group that the operator wrote as inventory.
func (b *builder) takeGroup(written *inventory.Group, byName map[string]*Machine, from string) {
	name := written.Name
	if name != inventory.All && isReserved(name) {
		return
	}
	g := b.groups.get(name)
	for variable, value := range written.Vars {
		g.set(variable, value, from)
	}
	for _, child := range written.Children {
		if !isReserved(child) {
			b.groups.get(child)
			if name != inventory.All {
				g.addChild(child)
			}
		}
	}
	var members []*Machine
	for _, host := range written.Hosts {
		if m := byName[host]; m != nil {
			members = append(members, m)
		}
	}
	if len(members) == 0 || name == inventory.All {
		return
	}
	if g.from == etcdOfMasters {
		g.direct = nil
		g.from = ""
	}
	g.ordered = true
	g.add(members)
	b.keepAppliedOrder(g)
}

// keepAppliedOrder puts the hosts that are applied already first, in their applied
// order. It is for a group whose order the operator wrote.
func (b *builder) keepAppliedOrder(g *group) {
	if b.input.Applied == nil {
		return
	}
	if b.appliedPlaces == nil {
		b.appliedPlaces = placesInGroups(b.input.Applied)
	}
	rank := func(m *Machine) int {
		if place, applied := b.appliedPlaces[g.name][m.applied]; applied {
			return place
		}
		return len(b.input.Applied.Hosts)
	}
	slices.SortStableFunc(g.direct, func(x, y *Machine) int { return cmp.Compare(rank(x), rank(y)) })
}

func placesInGroups(inv *inventory.Inventory) map[string]map[string]int {
	places := make(map[string]map[string]int, len(inv.Groups))
	for _, group := range inv.Groups {
		places[group.Name] = make(map[string]int, len(group.Hosts))
		for i, name := range group.Hosts {
			places[group.Name][name] = i
		}
	}
	return places
}

// groupByValue applies group_by.
func (b *builder) groupByValue() error {
	for _, rule := range b.rules.own.groupBy {
		members := map[string][]*Machine{}
		err := rule.value.each(b.scope, b.live, func(m *Machine, value any) error {
			return rule.eachKey(m.Host, rule.prefix, value, func(key string) { members[key] = append(members[key], m) })
		})
		if err != nil {
			return err
		}
		at := rule.value.at()
		spelt := map[string]string{}
		for _, key := range slices.SortedFunc(maps.Keys(members), inventory.NaturalCompare) {
			name := inventory.GroupName(key)
			if other, taken := spelt[name]; taken {
				return failAt(at, members[key][0].Host, "%q and %q would both be the group %q; make group_by tell them apart, or give the same text for both", other, key, name)
			}
			spelt[name] = key
			if isReserved(name) {
				b.warn("%sgroup_by gives the reserved name %q, which is passed over", locate(&at, members[key][0].Host), name)
				continue
			}
			g := b.groups.get(name)
			g.from = "group_by at " + place(at)
			g.add(members[key])
		}
	}
	return nil
}

// eachKey finds the group names in a value: a text, a list of them, or a map,
// whose keys become prefixes.
func (rule *groupByRule) eachKey(host *inventory.Host, prefix string, value any, visit func(string)) (err error) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			err = cmp.Or(err, rule.eachKey(host, prefix, item, visit))
		}
	case map[string]any:
		for key, item := range value {
			if item == "" {
				visit(joinKey(prefix, key))
			} else {
				err = cmp.Or(err, rule.eachKey(host, joinKey(prefix, key), item, visit))
			}
		}
	default:
		var text string
		text, err = rule.value.text(host, "a group's name", value)
		if text != "" {
			visit(joinKey(prefix, text))
		}
	}
	return err
}

func joinKey(prefix, key string) string {
	if prefix == "" {
		return key
	}
	return prefix + "_" + key
}
