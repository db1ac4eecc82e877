package route

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/muster/muster/inventory"
)

// StateLogins says which parts of the logins in the state are written out. A part
// that the project's ansible.cfg sets must not be, since a variable would overrule it.
type StateLogins struct{ User, Port bool }

// stateLogin is the part of a host's login in the state that may be used.
func (t *Table) stateLogin(host *inventory.Host) (login Login) {
	if host.Login != nil && t.input.StateLogins.User {
		login.User = host.Login.User
	}
	if host.Login != nil && t.input.StateLogins.Port {
		login.Port = host.Login.Port
	}
	return login
}

// fillFromState gives a hop the parts of its login that nothing else has set.
func (t *Table) fillFromState(hop *inventory.Hop) {
	login := t.stateLogin(hop.Host)
	hop.User = cmp.Or(hop.User, login.User)
	hop.Port = cmp.Or(hop.Port, login.Port)
}

// writeStateLogins sets what no variable and no block does. It returns the values
// that belong in the group all: one that every such host shares goes there, where
// even group_vars that muster cannot see overrule it.
func (t *Table) writeStateLogins(inv *inventory.Inventory, usual inventory.Vars) (shared inventory.Vars) {
	if !slices.ContainsFunc(inv.Hosts, func(host *inventory.Host) bool { return host.Login != nil }) {
		return nil
	}
	shared = inventory.Vars{}
	spellings := map[string]string{"ansible_user": "ansible_ssh_user", "ansible_port": "ansible_ssh_port"}
	for _, name := range slices.Sorted(maps.Keys(spellings)) {
		if usual[name] != nil {
			continue
		}
		var hosts []*inventory.Host
		var values []any
		for _, host := range inv.Hosts {
			_, isSet := t.resolver.Setting(host, name)
			if _, isSetOtherwise := t.resolver.Setting(host, spellings[name]); !isSet && !isSetOtherwise {
				hosts = append(hosts, host)
				values = append(values, loginVars(t.stateLogin(host), Export{})[name])
			}
		}
		if !slices.ContainsFunc(values, func(value any) bool { return value != nil }) {
			continue
		}
		t.FromState = append(t.FromState, name)
		if !slices.ContainsFunc(values, func(value any) bool { return !reflect.DeepEqual(value, values[0]) }) {
			shared[name] = values[0]
			continue
		}
		for i, host := range hosts {
			if values[i] != nil {
				host.Vars = laid(host.Vars, inventory.Vars{name: values[i]})
			}
		}
	}
	return shared
}
