package rules

import (
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
)

// groupByWord makes the groups that have the owner's own words as their names. A
// word adds nobody to a group that has a meaning already, so that the steps and
// plays for such a group keep their hosts.
func (b *builder) groupByWord() error {
	if b.ownStructure {
		return nil
	}
	members := map[string][]*Machine{}
	words := map[string]discover.Word{}
	for _, m := range b.live {
		for _, word := range m.words() {
			listed := members[word.Group]
			if listed == nil {
				words[word.Group] = word
			}
			members[word.Group] = append(listed, m)
		}
	}
	namesakes := map[string]*Machine{}
	for _, m := range b.live {
		if members[m.Host.Name] != nil {
			namesakes[m.Host.Name] = m
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(members), inventory.NaturalCompare) {
		word := words[name]
		switch {
		case word.Spelling:
		case b.hasMeaning(name) || b.installerMayRead(word):
			continue
		case namesakes[name] != nil && (word.Role == "" || word.Role == inventory.Bastions):
			// `hosts: NAME` finds the host, and Ansible would warn of the pair. The
			// others are worth that, since playbooks ask for groups['master'][0].
			continue
		}
		if namesake := namesakes[name]; namesake != nil && !namesake.nameFixed && !slices.Equal(members[name], []*Machine{namesake}) {
			continue
		}
		g := b.groups.get(name)
		g.implied = len(g.direct)+len(g.children) == 0
		if g.implied {
			g.direct = members[name] // in order already
		} else {
			g.add(members[name])
		}
	}
	for _, name := range b.spellings {
		if g := b.groups.byName[name]; g == nil {
			b.groups.get(name).implied = true
		}
	}
	return nil
}

func (m *Machine) words() []discover.Word {
	if m.Found == nil {
		return nil
	}
	return m.Found.Words
}

// word returns the machine's word for that group, or the zero Word.
func (m *Machine) word(group string) discover.Word {
	for _, word := range m.words() {
		if word.Group == group {
			return word
		}
	}
	return discover.Word{}
}

// hasMeaning reports whether a role, an inventory or a block says who is in the group.
func (b *builder) hasMeaning(name string) bool {
	if g := b.groups.byName[name]; g != nil && len(g.direct)+len(g.children) > 0 {
		return true
	}
	return b.presetHas(name) ||
		slices.ContainsFunc(b.rules.own.roles, func(rule *roleRule) bool { return rule.name == name }) ||
		slices.ContainsFunc(b.rules.own.groups, func(rule *groupRule) bool {
			return rule.name == name && (rule.where != nil || rule.children != nil || rule.takesAddedFrom != "")
		})
}

func (b *builder) presetHas(name string) bool {
	return slices.ContainsFunc(b.rules.preset.groups, func(rule *groupRule) bool { return rule.name == name })
}

// installerMayRead reports whether a preset's installer could act on a group of
// that name, as OpenShift does on lb and Kubespray on bastion.
func (b *builder) installerMayRead(word discover.Word) bool {
	return b.rules.Preset != "" && (word.Role == "" || word.Role == inventory.Bastions)
}

// followSpellings gives a group such as web-servers the place that web_servers has
// among the groups, and takes out the hosts that the operator took out of that one.
func (b *builder) followSpellings() error {
	var spellings []*group
	for _, g := range b.groups.all {
		if inventory.ValidGroupName(g.name) {
			continue
		}
		if slices.Contains(b.spellings, g.name) || slices.ContainsFunc(g.direct, func(m *Machine) bool { return m.word(g.name).Spelling }) {
			spellings = append(spellings, g)
		}
	}
	for _, g := range spellings {
		normal := b.groups.byName[inventory.GroupName(g.name)]
		if normal == nil || g.chosen || slices.Contains(normal.children, g.name) || slices.Contains(g.children, normal.name) {
			continue
		}
		if normal.chosen {
			stays := make(map[*Machine]bool, len(normal.direct))
			for _, m := range normal.direct {
				stays[m] = true
			}
			g.direct = slices.DeleteFunc(g.direct, func(m *Machine) bool { return m.word(g.name).Spelling && !stays[m] })
		}
		for _, child := range normal.children {
			g.addChild(child)
		}
		for _, parent := range b.groups.all {
			if slices.Contains(parent.children, normal.name) {
				parent.addChild(g.name)
			}
		}
	}
	return nil
}

// OwnWords gives the groups that the machine is in only by its owner's word for it.
func (r *Result) OwnWords(m *Machine) []discover.Word {
	var own []discover.Word
	for _, word := range m.words() {
		if g := r.groups.byName[word.Group]; g != nil && g.implied && !word.Spelling && r.rules.template == nil {
			own = append(own, word)
		}
	}
	return own
}
