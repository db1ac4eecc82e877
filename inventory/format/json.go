package format

import (
	"io"

	"github.com/muster/muster/inventory"
)

// JSON writes the answer to --list. It always has _meta.hostvars, so Ansible
// never calls --host. A group always has hosts, or Ansible would take it for one.
func JSON(w io.Writer, inv *inventory.Inventory) error {
	if err := inv.Validate(); err != nil {
		return err
	}
	inv = forScript(inv)
	e := &encoder{dialect: inJSON, out: w}
	all := &inventory.Group{Name: inventory.All, Vars: groupVars(inv, inventory.All), Children: topGroups(inv)}
	all.Hosts = make([]string, len(inv.Hosts))
	for i, host := range inv.Hosts {
		all.Hosts[i] = host.Name
	}
	ungrouped := &inventory.Group{Name: inventory.Ungrouped, Hosts: ungroupedHosts(inv), Vars: groupVars(inv, inventory.Ungrouped)}

	e.line("{")
	if len(ungrouped.Hosts)+len(ungrouped.Vars) > 0 {
		all.Children = append(all.Children, inventory.Ungrouped)
		e.jsonGroup(all)
		e.jsonGroup(ungrouped)
	} else {
		e.jsonGroup(all)
	}
	for _, group := range inv.Groups {
		if !isImplicit(group) {
			e.jsonGroup(group)
		}
	}
	e.write("  \"_meta\": {\n    \"hostvars\": {")
	for i, host := range inv.Hosts {
		if i > 0 {
			e.write(",")
		}
		e.endLine()
		e.write(`      "`, host.Name, `": `)
		e.jsonHost(host)
	}
	e.line("\n    }\n  }\n}")
	return e.flush()
}

// HostJSON writes the answer to --host: {} for a host that is not listed.
func HostJSON(w io.Writer, inv *inventory.Inventory, name string) error {
	if err := inv.Validate(); err != nil {
		return err
	}
	host := inv.Host(name)
	if host == nil {
		host = &inventory.Host{}
	}
	e := &encoder{dialect: inJSON, out: w}
	e.jsonHost(host)
	e.endLine()
	return e.flush()
}

func ungroupedHosts(inv *inventory.Inventory) []string {
	grouped := make(map[string]struct{}, len(inv.Hosts))
	for _, group := range inv.Groups {
		if !isImplicit(group) {
			for _, name := range group.Hosts {
				grouped[name] = struct{}{}
			}
		}
	}
	if len(grouped) == len(inv.Hosts) {
		return nil
	}
	var names []string
	for _, host := range inv.Hosts {
		if _, ok := grouped[host.Name]; !ok {
			names = append(names, host.Name)
		}
	}
	return names
}

func (e *encoder) jsonGroup(group *inventory.Group) {
	e.write("  ")
	e.quoted(group.Name)
	e.line(": {")
	e.write(`    "hosts": `)
	e.jsonNames(group.Hosts)
	if len(group.Children) > 0 {
		e.write(",\n    \"children\": ")
		e.jsonNames(group.Children)
	}
	if len(group.Vars) > 0 {
		e.write(",\n    \"vars\": ")
		e.value(group.Vars)
	}
	e.line("\n  },")
}

func (e *encoder) jsonNames(names []string) {
	e.write("[")
	for i, name := range names {
		if i > 0 {
			e.write(",")
		}
		e.endLine()
		e.write("      ")
		e.quoted(name)
	}
	if len(names) > 0 {
		e.write("\n    ")
	}
	e.write("]")
}

func (e *encoder) jsonHost(host *inventory.Host) {
	e.write("{")
	written := 0
	if writesAddress(host) {
		e.write(`"`, addressVariable, `": "`, host.Address, `"`)
		written++
	}
	e.entries(host.Vars, written)
	e.write("}")
}
