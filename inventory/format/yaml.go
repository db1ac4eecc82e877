package format

import (
	"io"

	"github.com/muster/muster/inventory"
)

// YAML writes Ansible's YAML format. Every name is quoted, since 007 and no
// are not text to YAML 1.1.
func YAML(w io.Writer, inv *inventory.Inventory) error {
	if err := inv.Validate(); err != nil {
		return err
	}
	e := &encoder{dialect: inYAML, out: w}
	e.line("all:")
	if len(inv.Hosts) == 0 {
		e.line("  hosts: {}")
	} else {
		e.line("  hosts:")
	}
	for _, host := range inv.Hosts {
		e.line(`    "`, host.Name, `":`)
		if writesAddress(host) {
			e.line(`      "`, addressVariable, `": "`, host.Address, `"`)
		}
		e.yamlVars("      ", host.Vars)
	}
	all := &inventory.Group{Vars: groupVars(inv, inventory.All), Children: topGroups(inv)}
	if len(groupVars(inv, inventory.Ungrouped)) > 0 {
		all.Children = append(all.Children, inventory.Ungrouped)
	}
	e.yamlGroup("  ", all, groupsByName(inv))
	return e.flush()
}

// ExtraVars returns a YAML file for `ansible-playbook -e @FILE` in which
// strings stay literal.
func ExtraVars(vars inventory.Vars) ([]byte, error) {
	if err := vars.Validate(); err != nil {
		return nil, err
	}
	e := &encoder{dialect: inYAML}
	if len(vars) == 0 {
		e.line("{}")
	}
	e.yamlVars("", vars)
	return e.buf, nil
}

// yamlGroup writes a child in full under its first parent, and by name after that.
func (e *encoder) yamlGroup(indent string, group *inventory.Group, unwritten map[string]*inventory.Group) {
	if len(group.Hosts) > 0 {
		e.line(indent, "hosts:")
		for _, name := range group.Hosts {
			e.line(indent, `  "`, name, `":`)
		}
	}
	if len(group.Vars) > 0 {
		e.line(indent, "vars:")
		e.yamlVars(indent+"  ", group.Vars)
	}
	if len(group.Children) > 0 {
		e.line(indent, "children:")
	}
	for _, name := range group.Children {
		e.write(indent, "  ")
		e.quoted(name)
		child := unwritten[name]
		if child == nil || len(child.Hosts)+len(child.Vars)+len(child.Children) == 0 {
			e.line(": {}")
			continue
		}
		delete(unwritten, name)
		e.line(":")
		e.yamlGroup(indent+"    ", child, unwritten)
	}
}

func (e *encoder) yamlVars(indent string, vars inventory.Vars) {
	e.eachSorted(vars, func(_ int, name string, value any) {
		e.write(indent, `"`, name, `": `)
		e.value(value)
		e.endLine()
	})
}
