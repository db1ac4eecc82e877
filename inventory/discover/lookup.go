package discover

import "strings"

// directory finds the machine that an output or an ansible_host means. A name
// or address that several machines share finds none.
type directory struct {
	byName, byAddress map[string]*Machine
}

func newDirectory(machines []*Machine) directory {
	d := directory{make(map[string]*Machine, len(machines)), make(map[string]*Machine, len(machines))}
	enter := func(index map[string]*Machine, key string, m *Machine) {
		if known, present := index[key]; present && known != m {
			m = nil
		}
		if key != "" {
			index[key] = m
		}
	}
	for _, m := range machines {
		enter(d.byName, m.ownName(), m)
		for _, address := range [...]string{m.PrivateIP, m.PublicIP, m.Address, m.origin.formerIP} {
			enter(d.byAddress, canonical(address), m)
		}
		if m.origin.kind != nil {
			for _, name := range m.origin.kind.dns.all(m.Attributes) {
				enter(d.byAddress, canonical(name), m)
			}
		}
	}
	return d
}

// at returns the machine at the first of the addresses that has one. A DNS name
// also finds a machine that is called so.
func (d directory) at(addresses ...string) *Machine {
	for _, address := range addresses {
		if m := d.byAddress[canonical(address)]; m != nil {
			return m
		}
		if m := d.byName[address]; m != nil {
			return m
		}
	}
	return nil
}

func canonical(address string) string { return strings.ToLower(strings.TrimSuffix(address, ".")) }
