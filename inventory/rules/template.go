package rules

import (
	"cmp"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// applyTemplate replaces the inventory by the one that the template lays out.
// Its hosts are matched to the machines, whose identity and variables they keep.
func (b *builder) applyTemplate() error {
	template := b.rules.template
	path := b.rules.templatePath
	if template == nil {
		return nil
	}
	before := b.Inventory
	rendered, err := template.Render(before, b.Scope(before).Context(nil, template.Expression()), funcs.NewShield())
	if err != nil {
		return err
	}
	known := machinesByAlias(b.live)
	listed := make(map[*Machine]bool, len(rendered.Hosts))
	for i, host := range rendered.Hosts {
		m := cmp.Or(known[host.Name], known[host.Address])
		if m == nil || listed[m] {
			m = b.addWrittenHost(host, "template", path)
		} else if m.Host.Name != host.Name {
			m.Host.Name = host.Name
			m.Host.NameDerived = false
			m.nameFrom = path
			if isIP(host.Name) {
				m.Host.Address = host.Name
				m.addressFrom = path
			}
		}
		m.takeVariables(host, path)
		listed[m] = true
		rendered.Hosts[i] = m.Host
	}
	b.keepBastions(rendered, listed)
	for _, m := range b.live {
		if !listed[m] {
			m.LeftOut = "the template " + path + " does not list it"
		}
	}
	if all := before.Group(inventory.All); all != nil && rendered.Group(inventory.All) == nil {
		rendered.Groups = append(rendered.Groups, &inventory.Group{Name: inventory.All})
	}
	for _, group := range rendered.Groups {
		if g := b.groups.byName[group.Name]; g != nil {
			for name := range group.Vars {
				delete(g.varsFrom, name)
			}
			group.Vars = merged(g.vars, group.Vars)
		}
	}
	if len(rendered.Hosts) == 0 && len(b.live) > 0 {
		b.warn("the template %s lists none of the %d hosts", path, len(b.live))
	}
	rendered.Clusters = before.Clusters
	b.Inventory = rendered
	return nil
}

// keepBastions adds the group bastions to a template that leaves it out, when
// the configuration has steps go through one.
func (b *builder) keepBastions(rendered *inventory.Inventory, listed map[*Machine]bool) {
	if !b.input.Bastion || rendered.Group(inventory.Bastions) != nil {
		return
	}
	group := &inventory.Group{Name: inventory.Bastions}
	for _, m := range b.bastions {
		if m.LeftOut != "" {
			continue
		}
		if !listed[m] {
			listed[m] = true
			rendered.Hosts = append(rendered.Hosts, m.Host)
		}
		group.Hosts = append(group.Hosts, m.Host.Name)
	}
	rendered.Groups = append(rendered.Groups, group)
}
