package rules

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// setVariables applies vars and host_vars. A preset only fills gaps: whatever
// the operator wrote, here or as inventory, wins over it.
func (b *builder) setVariables() error {
	preset := b.rules.preset.groups
	own := b.rules.own.groups
	if len(preset)+len(own) == 0 {
		return nil
	}
	for _, m := range b.live {
		m.Host.Vars = maps.Clone(m.Host.Vars)
	}
	fromPreset := map[string]bool{}
	for _, rule := range preset {
		for _, variable := range slices.Concat(rule.vars, rule.hostVars) {
			fromPreset[variable.name] = true
		}
	}
	for _, rule := range own {
		if err := b.setGroupVars(rule, func(*group, string, any) bool { return true }); err != nil {
			return err
		}
	}
	if err := b.setOwnHostVars(); err != nil {
		return err
	}
	if err := b.setPresetVars(); err != nil {
		return err
	}
	b.dropRefusedLogins()
	// The operator takes one of the preset's variables away by making it null.
	unset := func(name string, value any) bool { return value == nil && fromPreset[name] }
	for _, g := range b.groups.all {
		maps.DeleteFunc(g.vars, unset)
	}
	for _, m := range b.live {
		if len(own) > 0 && len(fromPreset) > 0 {
			maps.DeleteFunc(m.Host.Vars, unset)
		}
	}
	return nil
}

// dropRefusedLogins takes away the part of a login in the state that the operator
// made null in the group all, and the null with it.
func (b *builder) dropRefusedLogins() {
	all := b.groups.byName[inventory.All]
	if all == nil || !slices.ContainsFunc(b.Machines, func(m *Machine) bool { return m.Host.Login != nil }) {
		return
	}
	refuses := func(name string) bool {
		value, isSet := all.vars[name]
		if isSet && value == nil {
			delete(all.vars, name)
		}
		return isSet && value == nil
	}
	noUser := refuses("ansible_user")
	noPort := refuses("ansible_port")
	for _, m := range b.Machines {
		if m.Host.Login == nil {
			continue
		}
		if noUser {
			m.Host.Login.User = ""
		}
		if noPort {
			m.Host.Login.Port = 0
		}
	}
}

// each calls set for every variable in the rule's value.
func (rule *varRule) each(host *inventory.Host, value any, set func(name string, value any)) error {
	if rule.name != "" {
		set(rule.name, value)
		return nil
	}
	secret, isSecret := value.(inventory.Secret)
	if isSecret {
		value = secret.Value
	}
	vars, isMap := value.(map[string]any)
	if !isMap && value != nil && value != funcs.Unknown {
		return failAt(rule.value.at(), host, "variables must be a map, as in { name = value }, and this is %s", kindOf(value))
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !inventory.ValidVariableName(name) {
			return failAt(rule.value.at(), host, "%q cannot be a variable's name; use letters, digits and underscores", name)
		}
		if isSecret {
			set(name, inventory.Secret{Value: vars[name]})
		} else {
			set(name, vars[name])
		}
	}
	return nil
}

func (b *builder) setGroupVars(rule *groupRule, allowed func(g *group, name string, value any) bool) error {
	g := b.groups.get(rule.name)
	for _, variable := range rule.vars {
		value, err := variable.value.once(b.scope)
		if err != nil {
			return err
		}
		err = variable.each(nil, value, func(name string, value any) {
			if allowed(g, name, value) {
				g.set(name, value, place(variable.value.at()))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) eachHostVar(rule *groupRule, set func(m *Machine, variable *varRule, name string, value any)) error {
	if len(rule.hostVars) == 0 {
		return nil
	}
	members, _ := b.groups.members(rule.name)
	for _, variable := range rule.hostVars {
		err := variable.value.each(b.scope, members, func(m *Machine, value any) error {
			return variable.each(m.Host, value, func(name string, value any) { set(m, variable, name, value) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

const addressFromVariable = "the variable ansible_host"

func (m *Machine) set(name string, value any) {
	if address, isText := value.(string); isText && name == "ansible_host" {
		if address != funcs.Unknown {
			m.Host.Address = address
			m.addressFrom = addressFromVariable
		}
		delete(m.Host.Vars, name)
		return
	}
	if m.Host.Vars == nil {
		m.Host.Vars = inventory.Vars{}
	}
	m.Host.Vars[name] = value
}

// setOwnHostVars goes in file order, after the group all, so the last block wins.
func (b *builder) setOwnHostVars() error {
	setBy := map[string]*groupRule{}
	warned := map[string]bool{}
	warnOnce := func(name, format string, args ...any) {
		if !warned[name] {
			warned[name] = true
			b.warn(format, args...)
		}
	}
	for _, rule := range allFirst(b.rules.own.groups) {
		err := b.eachHostVar(rule, func(m *Machine, variable *varRule, name string, value any) {
			at := variable.value.at()
			if _, isTag := m.Host.Tags[name]; isTag && variable.name == "" && variable.value.uses.Host.Tags.Any() && strings.HasPrefix(name, "ansible_") {
				warnOnce(name, "%sthe tag %s is not made a variable, since it would steer Ansible's connection; name it if you mean that", locate(&at, m.Host), name)
				return
			}
			earlier := setBy[name]
			if old, isSet := m.Host.Vars[name]; isSet && earlier != nil && earlier != rule && earlier.name != inventory.All && !reflect.DeepEqual(old, value) {
				warnOnce(name, "%sthe groups %s and %s give %s different values; a host has only one, so that of %s wins",
					locate(&at, m.Host), earlier.name, rule.name, name, rule.name)
			}
			m.set(name, value)
		})
		if err != nil {
			return err
		}
		for _, variable := range rule.hostVars {
			setBy[variable.name] = rule
		}
	}
	return nil
}

func allFirst(rules []*groupRule) []*groupRule {
	if i := slices.IndexFunc(rules, func(rule *groupRule) bool { return rule.name == inventory.All }); i > 0 {
		return slices.Concat(rules[i:i+1], rules[:i], rules[i+1:])
	}
	return rules
}

func (b *builder) setPresetVars() error {
	// A host variable would beat a group's, and a group's that of all, so the
	// preset must not set what the operator has set further up.
	overridden := map[string]map[*Machine]bool{}
	setAbove := func(m *Machine, name string) bool {
		if overridden[name] == nil {
			overridden[name] = b.groups.reachedBy(name)
		}
		return overridden[name][m]
	}
	for _, rule := range b.rules.preset.groups {
		err := b.eachHostVar(rule, func(m *Machine, _ *varRule, name string, value any) {
			if _, isSet := m.Host.Vars[name]; !isSet && value != nil && !setAbove(m, name) {
				m.set(name, value)
			}
		})
		if err != nil {
			return err
		}
	}
	var everywhere inventory.Vars
	if all := b.groups.byName[inventory.All]; all != nil {
		everywhere = all.vars
	}
	for _, rule := range b.rules.preset.groups {
		err := b.setGroupVars(rule, func(g *group, name string, value any) bool {
			_, here := g.vars[name]
			_, above := everywhere[name]
			return value != nil && !here && !above
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reachedBy returns the machines that get the variable from some group.
func (s *groupSet) reachedBy(variable string) map[*Machine]bool {
	reached := map[*Machine]bool{}
	for _, g := range s.all {
		if _, isSet := g.vars[variable]; isSet {
			members, _ := s.members(g.name)
			for _, m := range members {
				reached[m] = true
			}
		}
	}
	return reached
}
