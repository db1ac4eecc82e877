package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// pairs says which of muster's machines, listed or not, each of today's hosts is.
type pairs struct {
	machines map[string]*rules.Machine
	// names is the reverse: today's name of a machine.
	names map[*rules.Machine]string
}

// pair trusts an address more than a name, since muster makes names up.
func pair(today *listing, built *Built) *pairs {
	p := &pairs{machines: map[string]*rules.Machine{}, names: map[*rules.Machine]string{}}
	resolver := inventory.NewResolver(built.Inventory, inventory.VarFiles{})
	address := func(host string) string { return strings.ToLower(today.address(host)) }
	port := func(host string) string {
		if port, isSet := today.variable(host, "ansible_port"); isSet {
			return fmt.Sprint(port)
		}
		return ""
	}
	name := func(host string) string { return host }
	for _, way := range []struct {
		key  func(host string) string
		keys func(m *rules.Machine) []string
	}{
		{
			func(host string) string { return host + " " + address(host) },
			func(m *rules.Machine) []string {
				return prefixed(m.Host.Name, append(addressesOf(m), strings.ToLower(m.Host.Name)))
			},
		},
		{
			func(host string) string { return port(host) + " " + address(host) },
			func(m *rules.Machine) []string { return prefixed(resolver.Connection(m.Host).Port, addressesOf(m)) },
		},
		{address, addressesOf},
		{name, func(m *rules.Machine) []string { return []string{m.Host.Name} }},
		{name, func(m *rules.Machine) []string { return append(addressesOf(m), m.Host.MachineName, m.Host.ID) }},
	} {
		p.join(today.hosts, way.key, built.Machines, way.keys)
	}
	return p
}

// join pairs each host that is still single with the one single machine that has its key.
func (p *pairs) join(hosts []string, key func(string) string, machines []*rules.Machine, keys func(*rules.Machine) []string) {
	index := map[string][]*rules.Machine{}
	for _, m := range machines {
		if p.names[m] != "" {
			continue
		}
		for key := range setOf(keys(m)) {
			index[key] = append(index[key], m)
		}
	}
	delete(index, "")
	for _, host := range hosts {
		found := index[key(host)]
		if len(found) > 1 {
			found = slices.DeleteFunc(slices.Clone(found), func(m *rules.Machine) bool { return m.LeftOut != "" })
		}
		if len(found) == 1 && p.machines[host] == nil && p.names[found[0]] == "" {
			p.machines[host] = found[0]
			p.names[found[0]] = host
		}
	}
}

func prefixed(prefix string, items []string) []string {
	for i, item := range items {
		items[i] = prefix + " " + item
	}
	return items
}

func addressesOf(m *rules.Machine) []string {
	addresses := []string{m.Host.Address, m.Host.PrivateIP, m.Host.PublicIP}
	if m.Found != nil {
		for _, attribute := range []string{"private_dns", "public_dns", "fqdn"} {
			name, _ := m.Found.Attributes[attribute].(string)
			addresses = append(addresses, name)
		}
	}
	for i, address := range addresses {
		addresses[i] = strings.ToLower(address)
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
}

// listed gives the name in muster's inventory of one of today's hosts, or "".
func (p *pairs) listed(host string) string {
	if m := p.machines[host]; m != nil && m.LeftOut == "" {
		return m.Host.Name
	}
	return ""
}
