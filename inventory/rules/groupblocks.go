package rules

import (
	"cmp"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// applyGroupBlocks sets each group's members and children. If the operator and the
// preset both give a group a `where`, the operator's is used, and it is applied
// where the preset's would have been.
func (b *builder) applyGroupBlocks() error {
	preset := b.rules.preset.groups
	own := b.rules.own.groups
	named := func(rules []*groupRule, name string) *groupRule {
		if i := slices.IndexFunc(rules, func(rule *groupRule) bool { return rule.name == name }); i >= 0 {
			return rules[i]
		}
		return nil
	}
	// The operator's blocks for groups that the preset only reads go first, so
	// that the preset builds on the masters that the operator chose.
	var order []*groupRule
	for _, rule := range own {
		if named(preset, rule.name) == nil && !rule.readsGroups() {
			order = append(order, rule)
		}
	}
	for _, rule := range preset {
		if over := named(own, rule.name); over != nil && over.where != nil {
			withOwn := *rule
			withOwn.where = over.where
			rule = &withOwn
		}
		order = append(order, rule)
	}
	for _, rule := range own {
		if named(preset, rule.name) != nil {
			order = append(order, &groupRule{name: rule.name, at: rule.at, children: rule.children})
		} else if rule.readsGroups() {
			order = append(order, rule)
		}
	}
	for _, rule := range slices.Concat(preset, own) {
		if b.groups.byName[rule.name] == nil && rule.hasOnlyVariables() && named(preset, rule.name) == nil {
			b.warn("%s: the group %q has no hosts, as there is no such role and the block has no where or children.%s",
				place(rule.at), rule.name, suggest(rule.name, slices.Sorted(slices.Values(b.groups.names()))))
		}
		b.groups.get(rule.name)
	}
	for _, rule := range order {
		if err := cmp.Or(b.applyWhere(rule), b.applyChildren(rule)); err != nil {
			return err
		}
		b.followMasters()
	}
	return nil
}

func (rule *groupRule) readsGroups() bool {
	return rule.where != nil && rule.where.uses.Roots["group"] || rule.children != nil && rule.children.uses.Roots["group"]
}

// hasOnlyVariables reports whether the block gives variables to a group without
// saying who is in it.
func (rule *groupRule) hasOnlyVariables() bool {
	return rule.name != inventory.All && rule.where == nil && rule.children == nil && rule.takesAddedFrom == "" &&
		len(rule.vars)+len(rule.hostVars) > 0
}

func (b *builder) applyWhere(rule *groupRule) error {
	if rule.where == nil {
		return nil
	}
	g := b.groups.get(rule.name)
	g.from = "where at " + place(rule.where.at())
	g.chosen = !rule.where.inPreset
	if rule.where == b.bastionsWhere() {
		return nil
	}
	matching, err := rule.where.filter(b.scope, b.live)
	if !g.chosen {
		g.add(matching)
		return err
	}
	g.replace(matching)
	// A preset's expressions read roles, so the roles must match the operator's
	// choice.
	if slices.Contains(standardGroups(), g.name) && !rule.inPreset {
		giveRoleTo(b.live, matching, g.name)
	}
	return err
}

// giveRoleTo leaves the chosen machines as the only ones with the role.
func giveRoleTo(all, chosen []*Machine, role string) {
	for _, m := range all {
		if i := slices.Index(m.Host.Roles, role); i >= 0 {
			m.Host.Roles = slices.Concat(m.Host.Roles[:i], m.Host.Roles[i+1:])
		}
	}
	for _, m := range chosen {
		addRole(m.Host, role)
	}
}

func (b *builder) applyChildren(rule *groupRule) error {
	if rule.children == nil {
		return nil
	}
	value, err := rule.children.once(b.scope)
	if err != nil || value == funcs.Unknown {
		return err
	}
	g := b.groups.get(rule.name)
	if g.from == etcdOfMasters {
		g.direct = nil
		g.from = ""
	}
	for _, item := range asList(value) {
		name, err := rule.children.text(nil, "a child", item)
		if err != nil {
			return err
		}
		if b.groups.byName[name] == nil && !isReserved(name) {
			// A role may have no machines today, so this cannot be an error.
			if !rule.children.inPreset {
				b.warn("%s: the child %q is no role or group, so it is empty.%s",
					place(rule.children.at()), name, suggest(name, slices.Sorted(slices.Values(b.groups.names()))))
			}
			b.groups.get(name)
		}
		g.addChild(name)
	}
	return nil
}
