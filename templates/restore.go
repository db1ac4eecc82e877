package templates

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// restore puts the text from state back into a parsed inventory.
func restore(inv *inventory.Inventory, shield *rules.Shield) error {
	r := &restorer{shield: shield}
	for _, host := range inv.Hosts {
		if host.Address != "" {
			host.Vars = maps.Collect(maps.All(host.Vars))
			host.Vars["ansible_host"] = host.Address
			host.Address = ""
		}
		host.Name = r.name(host.Name)
		host.Vars = r.vars(host.Vars)
		if address, isText := host.Vars["ansible_host"].(string); isText {
			host.Address = address
			delete(host.Vars, "ansible_host")
		}
	}
	for _, group := range inv.Groups {
		group.Name = r.name(group.Name)
		group.Vars = r.vars(group.Vars)
		for _, names := range [][]string{group.Hosts, group.Children} {
			for i, name := range names {
				names[i] = r.name(name)
			}
		}
	}
	return r.err
}

// restorer remembers its first error.
type restorer struct {
	shield *rules.Shield
	err    error
}

func (r *restorer) name(name string) string {
	name, err := r.shield.RestoreName(name)
	r.err = cmp.Or(r.err, err)
	return name
}

func (r *restorer) vars(vars inventory.Vars) inventory.Vars {
	if len(vars) == 0 {
		return nil
	}
	restored := make(inventory.Vars, len(vars))
	for _, written := range slices.Sorted(maps.Keys(vars)) {
		name := r.name(written)
		if strings.HasPrefix(name, "ansible_") && !strings.HasPrefix(written, "ansible_") {
			r.err = cmp.Or(r.err, fmt.Errorf("the variable name %q comes from the state, and would steer Ansible's connection; write it in the template if you mean that", name))
		}
		value, err := r.shield.Restore(vars[written])
		if err != nil {
			r.err = cmp.Or(r.err, fmt.Errorf("the variable %s: %w", inventory.Printable(name), err))
		}
		restored[name] = value
	}
	return restored
}
