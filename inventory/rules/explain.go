package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
)

// Explanation says where a host's facts came from, in phrases that can follow
// the word "from".
type Explanation struct {
	Name, Address string
	// Groups are in the inventory's order and Vars in order of name. Both are
	// empty for a host that is left out.
	Groups, Vars []Reason
}

// Reason is the origin of one group, or of one variable and the value that wins.
type Reason struct {
	Name  string
	Value any
	From  string
}

// Explain says why a machine has its name, address, groups and variables. The
// reasons are worked out here, so that Build need not keep them for every host.
func (r *Result) Explain(m *Machine) Explanation {
	var why discover.Reasons
	if m.Found != nil {
		why = m.Found.Why
	}
	e := Explanation{Name: cmp.Or(m.nameFrom, why.Name), Address: cmp.Or(m.addressFrom, why.Address)}
	if m.LeftOut != "" {
		return e
	}
	scope := r.Scope(r.Inventory)
	member := map[string]bool{inventory.All: true}
	for _, group := range r.Inventory.Groups {
		if slices.Contains(group.Hosts, m.Host.Name) {
			member[group.Name] = true
			e.Groups = append(e.Groups, Reason{Name: group.Name, From: r.whyMember(scope, m, group.Name, why.Roles)})
		}
	}
	for i := 0; i < len(e.Groups); i++ {
		for _, parent := range r.Inventory.Groups {
			if child := e.Groups[i].Name; !member[parent.Name] && slices.Contains(parent.Children, child) {
				member[parent.Name] = true
				e.Groups = append(e.Groups, Reason{Name: parent.Name, From: "its child group " + child})
			}
		}
	}

	settings := inventory.NewResolver(r.Inventory, inventory.VarFiles{}).Settings(m.Host)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		reason := Reason{Name: name, Value: settings[name].Value}
		if group := settings[name].Group; group != "" {
			reason.From = r.whyGroupVariable(group, name)
		} else {
			reason.From = r.whyVariable(scope, m, name, why.Vars)
		}
		e.Vars = append(e.Vars, reason)
	}
	return e
}

func (r *Result) whyGroupVariable(group, name string) string {
	from := r.rules.templatePath
	if g := r.groups.byName[group]; g != nil {
		from = cmp.Or(g.varsFrom[name], from)
	}
	return "group " + group + ", " + from
}

func (r *Result) whyMember(scope *Scope, m *Machine, name, inferred string) string {
	g := r.groups.byName[name]
	if g == nil || !slices.Contains(g.direct, m) {
		return r.rules.templatePath
	}
	if word := m.word(name); word.Group != "" && !g.chosen && (g.implied || word.Spelling) {
		return word.Why
	}
	if g.implied && m.Found != nil {
		return m.Found.Why.Windows
	}
	if g.chosen {
		return g.from
	}
	for _, role := range r.rules.own.roles {
		if role.name != name {
			continue
		}
		if matching, _ := role.where.filter(scope, []*Machine{m}); len(matching) > 0 {
			return "role at " + place(role.where.at())
		}
	}
	switch {
	case !slices.Contains(m.Host.Roles, name):
		return g.from
	case m.baseGroups[name] != "":
		return m.baseGroups[name]
	case inferred == "":
		return "the inventory in the state"
	}
	return inferred
}

func (r *Result) whyVariable(scope *Scope, m *Machine, name, found string) string {
	if way := m.Host.Route; way != nil && route.Sets(way, name) {
		if jump := m.Host.Jump; jump != nil {
			return "the bastion " + cmp.Or(jump.Name, jump.Address)
		}
		return "its route"
	}
	lastSetter := func(rules []*groupRule) (from string) {
		for _, rule := range rules {
			if members, _ := r.groups.members(rule.name); !slices.Contains(members, m) {
				continue
			}
			for _, variable := range rule.hostVars {
				sets := variable.name == name
				if variable.name == "" {
					// Build has evaluated this already, so it does not fail.
					_ = variable.value.each(scope, []*Machine{m}, func(_ *Machine, value any) error {
						return variable.each(m.Host, value, func(given string, _ any) { sets = sets || given == name })
					})
				}
				if sets {
					from = "host_vars of group " + rule.name + ", " + place(variable.value.at())
				}
			}
		}
		return from
	}
	own := lastSetter(allFirst(r.rules.own.groups))
	file := m.varsFrom[name]
	if _, inState := m.stateVars[name]; !inState {
		found = ""
	} else if found == "" {
		found = "the inventory in the state"
	}
	if file != "" && file == r.rules.templatePath {
		return file
	}
	return cmp.Or(own, file, found, lastSetter(r.rules.preset.groups))
}
