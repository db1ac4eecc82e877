package discover

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/internal/written"
	"github.com/muster/muster/inventory/state"
)

// ansible covers ansible/ansible (name, variables) and nbering/ansible
// (inventory_hostname, vars, and resources for single variables).
func ansible() provider {
	return provider{
		title: "Ansible",
		others: map[string][]string{
			"ansible_host":      {"name", "inventory_hostname", "groups", "variables", "vars", "variable_priority"},
			"ansible_group":     {"name", "inventory_group_name", "children", "variables", "vars", "variable_priority"},
			"ansible_host_var":  {"inventory_hostname", "key", "value", "variable_priority"},
			"ansible_group_var": {"inventory_group_name", "key", "value", "variable_priority"},
		},
	}
}

// declaration is everything that ansible_* resources say about one name.
type declaration struct {
	name     string
	resource *state.Resource
	// groups are a host's groups, or a group's children.
	groups []string
	// written are the same, as they were spelt.
	written    []string
	vars       inventory.Vars
	priorities map[string]int
}

// declarations keeps the order in which names first appear.
type declarations struct {
	list   []*declaration
	byName map[string]*declaration
}

func (d *declarations) named(name string, resource *state.Resource) *declaration {
	key := cmp.Or(name, resource.Address)
	if d.byName[key] == nil {
		if d.byName == nil {
			d.byName = map[string]*declaration{}
		}
		d.byName[key] = &declaration{name: name, resource: resource}
		d.list = append(d.list, d.byName[key])
	}
	return d.byName[key]
}

// addAnsibleResources adds the hosts and groups that the operator declared.
func (f *finder) addAnsibleResources() error {
	var hosts, groups declarations
	renamed := map[string]string{}
	group := func(name string) string {
		valid := groupName(name)
		if f.options.OnlyDeclared && valid != "" && inventory.AcceptedGroupName(name) {
			return name
		}
		if valid != "" && valid != name {
			renamed[name] = valid
		}
		return valid
	}
	for i := range f.snapshot.Resources {
		resource := &f.snapshot.Resources[i]
		if resource.Data {
			continue
		}
		var declared *declaration
		switch resource.Type {
		case "ansible_host", "ansible_host_var":
			declared = hosts.named(paths{"name", "inventory_hostname"}.text(resource.Attributes), resource)
			if resource.Type == "ansible_host" && declared.resource.Type != resource.Type {
				declared.resource = resource
			}
		case "ansible_group", "ansible_group_var":
			name := paths{"name", "inventory_group_name"}.text(resource.Attributes)
			if name != inventory.All {
				name = group(name)
			}
			if name == "" {
				continue
			}
			declared = groups.named(name, resource)
		default:
			continue
		}
		for _, name := range (paths{"groups", "children"}).all(resource.Attributes) {
			declared.groups = addRoles(declared.groups, group(name))
			declared.written = addRoles(declared.written, name)
		}
		f.addVariables(declared, resource)
	}
	if f.options.OnlyDeclared {
		if err := f.declareFromSources(&hosts, &groups); err != nil {
			return err
		}
	}
	for _, name := range sortedKeys(renamed) {
		if isSpelling(name) && f.options.Edition != inventory.FirstEdition {
			f.Spellings = append(f.Spellings, name)
		} else {
			f.warn("the group %q is listed as %s, a name that Ansible accepts without a warning", name, renamed[name])
		}
	}
	for _, declared := range groups.list {
		if declared.name == inventory.All {
			declared.groups = nil // every group is a child of all
		}
		f.Groups = append(f.Groups, &inventory.Group{Name: declared.name, Children: declared.groups, Vars: declared.vars})
	}
	if len(hosts.list) > 0 {
		f.addDeclaredHosts(hosts.list)
	}
	return nil
}

// addVariables follows nbering/ansible: the highest priority wins, and a
// resource for one variable outranks its host or group by default.
func (f *finder) addVariables(declared *declaration, resource *state.Resource) {
	attributes := resource.Attributes
	priority := 50
	vars := openVars(attributes["variables"])
	if vars == nil {
		vars = openVars(attributes["vars"])
	}
	if key := text(attributes["key"]); key != "" {
		vars = map[string]any{key: attributes["value"]}
		priority = 60
	}
	if stated, err := strconv.Atoi(text(attributes["variable_priority"])); err == nil {
		priority = stated
	}
	for name, value := range f.acceptVars(vars, resource.Address) {
		if trusted := written.Trusted(value); f.options.TrustJinja {
			value = trusted
		} else {
			f.LiteralTemplates = append(f.LiteralTemplates, written.Templates(inventory.Vars{name: trusted})...)
		}
		if declared.vars == nil {
			declared.vars = inventory.Vars{}
			declared.priorities = map[string]int{}
		}
		if held, present := declared.priorities[name]; !present || priority >= held {
			declared.vars[name] = value
			declared.priorities[name] = priority
		}
	}
}

// openVars returns a map of variables. A map that is sensitive as a whole comes
// back as a plain map in which every value is sensitive.
func openVars(value any) map[string]any {
	secret, sensitive := value.(inventory.Secret)
	if !sensitive {
		vars, _ := value.(map[string]any)
		return vars
	}
	vars, _ := inventory.Reveal(secret).(map[string]any)
	return markSensitive(vars)
}

func markSensitive(vars map[string]any) map[string]any {
	for name, value := range vars {
		vars[name] = inventory.Secret{Value: value}
	}
	return vars
}

// acceptVars copies the variables whose names an inventory can carry.
func (f *finder) acceptVars(vars map[string]any, where string) inventory.Vars {
	accepted := maps.Clone(vars)
	maps.DeleteFunc(accepted, func(name string, _ any) bool { return !inventory.ValidVariableName(name) })
	if len(accepted) < len(vars) {
		for _, name := range sortedKeys(vars) {
			if !inventory.ValidVariableName(name) {
				f.warn("%s: the variable %q is left out, because an inventory cannot carry that name", where, name)
			}
		}
	}
	return accepted
}

// addDeclaredHosts joins each ansible_host to the machine that it describes, or
// else lists it by itself.
func (f *finder) addDeclaredHosts(hosts []*declaration) {
	machines := newDirectory(f.Machines)
	joined := make([]*Machine, len(hosts))
	// Names go first, so that a second host at one address cannot take the
	// machine from the host that is named after it.
	for i, declared := range hosts {
		if m := machines.byName[declared.name]; m != nil {
			joined[i] = m
			m.Declared = true
		}
	}
	for i, declared := range hosts {
		address := text(inventory.Reveal(cmp.Or(declared.vars["ansible_host"], declared.vars["ansible_ssh_host"])))
		if m := machines.at(cmp.Or(address, declared.name)); joined[i] == nil && m != nil && !m.Declared {
			joined[i] = m
			m.Declared = true
		}
	}
	for i, declared := range hosts {
		m := joined[i]
		if m == nil {
			m = newMachine(declared.resource)
			if declared.resource.Data {
				m.Key += "#" + declared.name // one data source declares many
			}
			m.MachineName = declared.name
			m.Declared = true
			f.add(m)
		}
		m.origin.listedName = declared.name
		m.Why.Name = declared.resource.Address
		m.Groups = declared.groups
		m.origin.noteSeldom().writtenGroups = declared.written
		if len(m.Groups) > 0 {
			m.origin.ownRole = "" // the operator has said what the machine is for
		}
		m.addRoles(roleMatch{declared.groups, "the groups of " + declared.resource.Address})
		m.declareVars(declared.vars, declared.resource.Address)
		if joined[i] == nil {
			m.noteDeclaredIP(cmp.Or(m.Address, declared.name), declared.resource.Address)
		}
	}
	slices.SortStableFunc(f.Machines, func(a, b *Machine) int { return inventory.NaturalCompare(a.Resource, b.Resource) })
}

// noteDeclaredIP fills in the private or public address, if this is an IP address.
func (m *Machine) noteDeclaredIP(address, why string) {
	if _, isIP := parseIP(address); isIP {
		m.placeAddress(address, why)
	}
}

// declareVars adds variables that the operator wrote, and takes the address
// from among them.
func (m *Machine) declareVars(vars inventory.Vars, where string) {
	if len(vars) == 0 {
		return
	}
	if m.Vars == nil {
		m.Vars = make(inventory.Vars, len(vars))
	}
	maps.Copy(m.Vars, vars)
	m.Why.Vars = where
	for _, name := range [...]string{"ansible_ssh_host", "ansible_host"} {
		value, present := m.Vars[name]
		_, isSecret := value.(inventory.Secret)
		if _, isJinja := value.(inventory.Jinja); !present || isSecret || isJinja {
			continue
		}
		delete(m.Vars, name)
		address := text(value)
		switch {
		case address == "":
		case address == m.origin.formerIP:
			// The variable copied the machine's own address, which an attached one has replaced.
			m.setAddress(m.PublicIP, m.Why.PublicIP)
		case inventory.ValidAddress(address):
			m.setAddress(address, "the variable "+name+" of "+where)
		case !m.hasAddress():
			// The operator gave an address, so dialling the name instead would be a guess.
			m.Declared = false
			m.Why.NoAddress = "its " + name + " is neither an IP address nor a host name"
		}
	}
}
