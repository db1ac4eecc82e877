package rules

import (
	"cmp"
	"maps"
	"reflect"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// applyTemplate replaces the inventory by the one that the template lays out.
// Its hosts are matched to the machines, whose identity and variables they keep.
func (b *builder) applyTemplate() error {
	path := b.rules.templatePath
	if b.rules.template == nil {
		if e := b.rules.templateVars; e != nil {
			return failAt(e.at(), nil, "template_vars is for a template, and none is named; set template, or pass --template")
		}
		return nil
	}
	before := b.Inventory
	rendered, isPlain, err := b.render()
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
		if isPlain && m.Found != nil {
			b.dropDiscovered(m)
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

// dropDiscovered leaves a host of one of Terraform's templates with what that and
// the operator's blocks say, since Ansible got nothing else from it.
func (b *builder) dropDiscovered(m *Machine) {
	host := m.Host
	if b.rules.own.address == nil && b.rules.prefer == "" && m.addressFrom != addressFromVariable && host.Address != host.Name {
		host.Address = ""
	}
	host.Vars = maps.Clone(host.Vars)
	maps.DeleteFunc(host.Vars, func(name string, value any) bool {
		found, inState := m.stateVars[name]
		return inState && reflect.DeepEqual(found, value)
	})
}

func (b *builder) render() (rendered *inventory.Inventory, isPlain bool, err error) {
	template := b.rules.template
	scope := b.Scope(b.Inventory)
	bound, isPlain, err := b.bindTemplate(scope)
	if err != nil {
		return nil, false, err
	}
	if isPlain {
		rendered, err = b.renderPlain(bound)
		return rendered, true, err
	}
	ctx := scope.Context(nil, template.Expression())
	maps.Copy(ctx.Variables, bound)
	rendered, err = template.Render(b.Inventory, ctx, funcs.NewShield())
	return rendered, false, err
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
