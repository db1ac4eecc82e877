package discover

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/internal/written"
	"github.com/muster/muster/inventory/state"
)

// inventorySource is the data source of ansible/ansible. Its attribute json is an
// inventory, which its group blocks describe.
const inventorySource = "data.ansible_inventory"

// declareFromSources adds what each data.ansible_inventory says to the declarations.
func (f *finder) declareFromSources(hosts, groups *declarations) error {
	for i := range f.snapshot.Resources {
		resource := &f.snapshot.Resources[i]
		if typeKey(resource) != inventorySource {
			continue
		}
		held, _ := heldText(resource)
		if held.Value == nil {
			return fmt.Errorf("%s will be known only after the apply, so its hosts cannot be listed yet", resource.Address)
		}
		// It is parsed as open text, since the provider calls all of it sensitive and
		// the blocks tell which variables are. The parser quotes no value of JSON.
		inv, literal, err := written.Text{Where: resource.Address, Content: text(held.Value)}.Parse(f.options.TrustJinja)
		if err != nil {
			return err
		}
		f.LiteralTemplates = append(f.LiteralTemplates, literal...)
		for _, host := range inv.Hosts {
			declared := hosts.named(host.Name, resource)
			declared.take(host.Vars, resource)
			if host.Address != "" {
				declared.take(inventory.Vars{"ansible_host": host.Address}, resource)
			}
		}
		for _, group := range inv.Groups {
			declared := groups.named(group.Name, resource)
			declared.groups = addRoles(declared.groups, group.Children...)
			declared.take(group.Vars, resource)
			for _, name := range group.Hosts {
				host := hosts.named(name, resource)
				host.groups = addRoles(host.groups, group.Name)
			}
		}
	}
	return nil
}

// take adds the variables of a data.ansible_inventory.
func (d *declaration) take(vars inventory.Vars, source *state.Resource) {
	for name, value := range vars {
		if d.vars == nil {
			d.vars = inventory.Vars{}
		}
		if name == "ansible_password" || name == "ansible_become_password" || isSensitiveIn(source.Attributes["group"], name) {
			value = inventory.Secret{Value: value}
		}
		d.vars[name] = value
	}
}

// isSensitiveIn reports whether a sensitive part of the blocks is or holds a value of that name.
func isSensitiveIn(blocks any, name string) bool {
	switch blocks := blocks.(type) {
	case inventory.Secret:
		return hasKey(inventory.Reveal(blocks), name)
	case []any:
		return slices.ContainsFunc(blocks, func(block any) bool { return isSensitiveIn(block, name) })
	case map[string]any:
		for key, value := range blocks {
			if key == name && secret.IsIn(value) || isSensitiveIn(value, name) {
				return true
			}
		}
	}
	return false
}

func hasKey(value any, name string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return hasKey(item, name) })
	case map[string]any:
		for key, item := range value {
			if key == name || hasKey(item, name) {
				return true
			}
		}
	}
	return false
}

// keepOnlyDeclared leaves each declared host in its declared groups alone.
func (f *finder) keepOnlyDeclared() {
	var kept []*Machine
	for _, m := range f.Machines {
		isNeeded := f.options.KeepBastions && m.isBastion()
		// An ansible_host with a bad address is not Declared, and stays to be warned of.
		if !m.Declared && !isNeeded && m.origin.listedName == "" {
			f.Ignored = append(f.Ignored, Ignored{m.Resource, m.MachineName, "only_declared is set, and nothing declares it"})
			continue
		}
		m.Roles = slices.Clone(m.Groups)
		m.origin.ownRole = ""
		if isNeeded {
			m.Roles = addRoles(m.Roles, inventory.Bastions)
		}
		kept = append(kept, m)
	}
	f.Machines = kept
}
