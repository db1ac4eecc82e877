package discover

import (
	"cmp"
	"maps"
	"net/netip"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

const machineBlock = "the machine block"

// addCustom adds a resource of a type that the operator declared a machine.
// For a type that muster knows, the block is laid over what it knows.
func (f *finder) addCustom(resource *state.Resource, custom MachineType, entry catalogEntry) error {
	var facts Facts
	if custom.Describe != nil {
		var err error
		facts, err = custom.Describe(resource.Address, resource.Attributes)
		if err != nil {
			return err
		}
	}
	m := newMachine(resource)
	builtIn := entry.machine != nil && entry.machine.members == ""
	if builtIn {
		f.describe(m, entry)
	}
	stated := f.applyFacts(m, facts)
	if !builtIn {
		f.guess(m, !stated)
	}
	f.add(m)
	if !builtIn && !stated && !m.hasAddress() {
		m.Why.NoAddress = "say where its address is, with `address` in the machine block"
	}
	return nil
}

// applyFacts copies the facts to the machine, and reports whether they say
// anything about its addresses.
func (f *finder) applyFacts(m *Machine, facts Facts) bool {
	if facts.Name != "" {
		m.setMachineName(facts.Name, machineBlock)
	}
	if facts.Incarnation != "" {
		m.Incarnation = facts.Incarnation
		m.Why.Incarnation = machineBlock
	}
	m.ID = cmp.Or(facts.ID, m.ID)
	m.Zone = cmp.Or(facts.Zone, m.Zone)
	if facts.Tags != nil {
		m.Tags = maps.Clone(facts.Tags)
	}
	if len(facts.Roles) > 0 {
		m.stateRoles(statedMatch(strings.Join(facts.Roles, ","), machineBlock))
	}
	if facts.PrivateIP == "" && facts.PublicIP == "" && facts.Address == "" {
		return false
	}
	m.Why.NoAddress = "what the machine block gives is neither an IP address nor a host name"
	if address := hostIP(facts.PrivateIP); address != "" {
		m.setPrivateIP(address, machineBlock)
		facts.PrivateIP = ""
	}
	if address := hostIP(facts.PublicIP); address != "" {
		m.setPublicIP(address, machineBlock)
		facts.PublicIP = ""
	}
	if address := hostIP(facts.Address); address != "" && m.hasAddress() {
		m.setAddress(address, machineBlock)
	}
	for _, address := range [...]string{facts.Address, facts.PublicIP, facts.PrivateIP} {
		m.placeAddress(cmp.Or(hostIP(address), address), machineBlock)
	}
	return true
}

// guess fills in what the block left out, from the usual attribute names.
func (f *finder) guess(m *Machine, addresses bool) {
	fields := usualFields()
	attributes := m.Attributes
	m.ID = cmp.Or(m.ID, text(attributes["id"]))
	if m.Incarnation == "" {
		var path string
		m.Incarnation, path = paths{"uuid", "instance_id", "id"}.first(attributes)
		m.Why.Incarnation = f.attributePhrase(path)
	}
	// terraform_data and null_resource hold whatever they were given. Their
	// `output` repeats `input` without its sensitivity, so it is never read.
	for _, name := range [...]string{"input", "triggers_replace", "triggers"} {
		where := "the " + name + " of " + m.Resource
		switch given := attributes[name].(type) {
		case map[string]any:
			if addresses && !m.hasAddress() {
				fields.readAddresses(m, given, true, where)
			}
			f.readObject(m, given, fields, where)
			m.declareVars(f.acceptVars(openVars(given["vars"]), where), where)
		case string:
			if address := hostIP(given); addresses && address != "" {
				m.placeAddress(address, where)
			}
		}
	}
	// A resource's own `port` and `user` are seldom about SSH.
	fields.port = paths{"ssh_port"}
	fields.user = paths{"ssh_user"}
	f.readObject(m, attributes, fields, m.Resource)
	if addresses && !m.hasAddress() {
		fields.readAddresses(m, attributes, false, m.Resource)
	}
	if addresses && !m.hasAddress() {
		nested := paths(addressPaths(attributes, ""))
		var path string
		m.PrivateIP, m.PublicIP, path = nested.sortIPs(attributes, netip.Addr.Is4)
		m.Why.PrivateIP = f.attributePhrase(path)
		m.Why.PublicIP = f.attributePhrase(path)
	}
	if addresses && !m.hasAddress() {
		fields.readAddresses(m, attributes, true, m.Resource)
	}
}

// addressPaths returns the paths, at any depth, whose names speak of an address
// that may be the machine's own.
func addressPaths(value any, prefix string) []string {
	var found []string
	switch value := value.(type) {
	case inventory.Secret:
	case []any:
		for _, item := range value {
			found = append(found, addressPaths(item, prefix)...)
		}
	case map[string]any:
		for _, key := range sortedKeys(value) {
			if !isForeignAddress(key) && !strings.ContainsAny(key, ".[") && (prefix != "" || key != "output") {
				found = append(found, addressPaths(value[key], prefix+key+".")...)
			}
		}
	case string:
		if path := strings.TrimSuffix(prefix, "."); hostIP(value) != "" && hasAddressWord(path) {
			found = append(found, path)
		}
	}
	return found
}

// isForeignAddress reports whether an attribute's name says that the address
// in it is another machine's, or a network's.
func isForeignAddress(name string) bool {
	for word := range words(name) {
		switch strings.TrimSuffix(word, "s") {
		case "dn", "nameserver", "gw", "netmask", "subnet", "route", "ntp", "listen", "allowed", "source", "destination":
			return true
		}
	}
	return isSkippedPath(name)
}
