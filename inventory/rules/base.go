package rules

import (
	"path/filepath"
	"reflect"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

// mergeBase adds the hand-kept inventory. A host there that has a machine's
// name or address is that machine.
func (b *builder) mergeBase() error {
	if len(b.rules.bases) == 0 {
		return nil
	}
	known := machinesByAlias(b.Machines)
	for _, base := range b.rules.bases {
		files, err := base.read()
		if err != nil {
			return &Error{"base: " + err.Error()}
		}
		for _, file := range files {
			written, err := format.ParseAddition(file.name, file.text, b.groupsSoFar())
			if err != nil {
				return &Error{"base: " + err.Error()}
			}
			b.mergeWritten(written, file, known)
		}
		if base.hasVarFiles && base.name != b.rules.VarsDir {
			b.warn("the group_vars and host_vars in %s are not read, since vars_dir is %s; move them there", base.name, b.rules.VarsDir)
		}
	}
	b.followMasters()
	for _, m := range b.live {
		if m.isBastion() && !slices.Contains(b.bastions, m) {
			b.bastions = append(b.bastions, m)
		}
	}
	return nil
}

// mergeWritten adds one file of the base, and enters its new hosts in known.
func (b *builder) mergeWritten(written *inventory.Inventory, file baseFile, known map[string]*Machine) {
	path := file.name
	byName := map[string]*Machine{}
	for _, host := range written.Hosts {
		m := known[host.Name]
		if m == nil {
			m = b.addWrittenHost(host, "base", path)
			if file.inline {
				m.Host.Resource = "base" // its place changes with every edit above it
			}
			b.live = append(b.live, m)
			known[host.Name] = m
		} else if m.LeftOut != "" {
			continue
		}
		m.takeVariables(host, path)
		byName[host.Name] = m
	}
	for _, group := range written.Groups {
		b.takeGroup(group, byName, path)
		for _, name := range group.Hosts {
			if m := byName[name]; m != nil && !isReserved(group.Name) {
				addRole(m.Host, group.Name)
				if m.baseGroups == nil {
					m.baseGroups = map[string]string{}
				}
				m.baseGroups[group.Name] = path
			}
		}
	}
}

// groupsSoFar names the groups that a base may use without declaring them.
func (b *builder) groupsSoFar() []string {
	var groups []string
	for _, g := range b.groups.all {
		groups = append(groups, g.name)
	}
	for _, rule := range slices.Concat(b.rules.preset.groups, b.rules.own.groups) {
		groups = append(groups, rule.name)
	}
	return groups
}

// addWrittenHost records a host that no state knows.
func (b *builder) addWrittenHost(host *inventory.Host, kind, path string) *Machine {
	own := &inventory.Host{Key: kind + ":" + host.Name, Resource: filepath.Base(path), Type: kind, Name: host.Name}
	m := &Machine{Host: own, position: len(b.Machines), nameFrom: path, nameFixed: true}
	b.Machines = append(b.Machines, m)
	return m
}

// takeVariables gives the machine the address and the variables that an operator's
// file sets for it. They replace the machine's own.
func (m *Machine) takeVariables(written *inventory.Host, path string) {
	if written.Address != "" && written.Address != m.Host.Address {
		m.Host.Address = written.Address
		m.addressFrom = path
	}
	for name, value := range written.Vars {
		if m.varsFrom == nil {
			m.varsFrom = map[string]string{}
		}
		if old, isSet := m.Host.Vars[name]; !isSet || !reflect.DeepEqual(old, value) {
			m.varsFrom[name] = path
		}
	}
	m.Host.Vars = merged(m.Host.Vars, written.Vars)
}

// machinesByAlias indexes machines by name, and by each address and DNS name that
// only one machine has.
func machinesByAlias(machines []*Machine) map[string]*Machine {
	index := make(map[string]*Machine, len(machines))
	for _, m := range machines {
		aliases := []string{m.Host.Address, m.Host.PrivateIP, m.Host.PublicIP, m.Host.MachineName}
		if m.Found != nil {
			aliases = append(aliases, m.Found.FormerName)
		}
		for _, attribute := range []string{"private_dns", "public_dns"} {
			name, _ := m.attributes()[attribute].(string)
			aliases = append(aliases, name)
		}
		for _, alias := range aliases {
			if other, taken := index[alias]; taken && other != m {
				index[alias] = nil
			} else {
				index[alias] = m
			}
		}
	}
	for _, m := range machines {
		index[m.Host.Name] = m
	}
	delete(index, "")
	return index
}
