package discover

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// finish returns one host for each address that the search met, with its roles,
// name and key.
func (s *search) finish() []*Machine {
	for _, m := range s.hosts {
		m.addTaggedRoles(s.roleCache)
		if m.MachineName == "" && m.origin.mapKey != "" {
			m.setMachineName(m.origin.mapKey, "its key in "+m.Resource)
		}
	}
	inferRoles(s.hosts)
	hosts := mergeRepeats(s.hosts)
	throughBastion := slices.ContainsFunc(hosts, (*Machine).isBastion)
	for _, m := range hosts {
		address := cmp.Or(m.Address, m.PrivateIP, m.PublicIP)
		if port := m.port(); port != "" {
			address += ":" + port
		}
		m.Key = outputType + ":" + cmp.Or(m.ID, m.MachineName, address)
		if m.MachineName != "" {
			continue
		}
		// The name is the address that will be dialled, unless told otherwise.
		m.origin.listedName = cmp.Or(m.Address, m.PublicIP, m.PrivateIP)
		if throughBastion && !m.isBastion() {
			m.origin.listedName = m.FallbackName()
		}
		m.Why.Name = "its address, because " + m.Resource + " gives no name"
	}
	makeKeysUnique(hosts)
	for _, m := range hosts {
		// Other hosts count the same way, and an incarnation alone tells that a machine has moved.
		if 0 < len(m.Incarnation) && len(m.Incarnation) <= longestCounter {
			m.Incarnation = m.Key + "#" + m.Incarnation
		}
	}
	return hosts
}

// longestCounter is the length up to which an incarnation is too short to be unique.
const longestCounter = 7

func (m *Machine) port() string { return text(m.Vars["ansible_port"]) }

// mergeRepeats folds hosts at one address into the fullest description of them.
// Hosts on different ports, or behind one public address, stay apart.
func mergeRepeats(hosts []*Machine) []*Machine {
	detail := func(m *Machine) int {
		count := 0
		for _, fact := range [...]string{m.PrivateIP, m.PublicIP, m.Address, m.port()} {
			count += min(len(fact), 1)
		}
		return count
	}
	fullestFirst := slices.Clone(hosts)
	slices.SortStableFunc(fullestFirst, func(a, b *Machine) int { return cmp.Compare(detail(b), detail(a)) })

	type socket struct{ address, port string }
	known := make(map[socket]*Machine, len(hosts))
	mergedInto := make(map[*Machine]*Machine, len(hosts))
	for _, m := range fullestFirst {
		target := m
		for _, address := range m.addresses() {
			for _, port := range [...]string{m.port(), ""} {
				if other := known[socket{canonical(address), port}]; target == m && other != nil && !conflict(other, m) {
					target = other
				}
			}
		}
		mergedInto[m] = target
		if target != m {
			target.absorb(m)
		}
		for _, address := range target.addresses() {
			for _, port := range [...]string{target.port(), ""} {
				if at := (socket{canonical(address), port}); address != "" && known[at] == nil {
					known[at] = target
				}
			}
		}
	}

	var merged []*Machine
	listed := make(map[*Machine]bool, len(hosts))
	for _, m := range hosts {
		if target := mergedInto[m]; !listed[target] {
			merged = append(merged, target)
			listed[target] = true
		}
	}
	return merged
}

// conflict reports whether two hosts that share an address are yet not the same.
func conflict(a, b *Machine) bool {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	bothAddresses := a.PrivateIP != "" && a.PublicIP != "" && b.PrivateIP != "" && b.PublicIP != ""
	return differ(a.port(), b.port()) || bothAddresses && (differ(a.PrivateIP, b.PrivateIP) || differ(a.PublicIP, b.PublicIP))
}

// absorb adds what another mention of the same host says.
func (m *Machine) absorb(other *Machine) {
	if m.ownName() == "" && m.origin.resource == nil {
		m.setMachineName(other.MachineName, other.Why.Name)
	}
	if m.Incarnation == "" && m.origin.resource == nil {
		m.Incarnation = other.Incarnation
		m.Why.Incarnation = other.Why.Incarnation
	}
	m.ID = cmp.Or(m.ID, other.ID)
	m.Zone = cmp.Or(m.Zone, other.Zone)
	m.noteDeclaredIP(other.PrivateIP, other.Why.PrivateIP)
	m.noteDeclaredIP(other.PublicIP, other.Why.PublicIP)
	if m.Tags == nil {
		m.Tags = other.Tags
	}
	if m.Attributes == nil {
		m.Attributes = other.Attributes
	}
	if len(other.Vars) > 0 {
		vars := maps.Clone(other.Vars)
		maps.Copy(vars, m.Vars)
		m.Vars = vars
		m.Why.Vars = cmp.Or(m.Why.Vars, other.Why.Vars)
	}
	m.addRoles(roleMatch{other.Roles, other.Why.Roles})
	m.origin.statedRoles = addRoles(m.origin.statedRoles, other.origin.statedRoles...)
	m.origin.moreOwnRoles = addRoles(addRoles(m.origin.moreOwnRoles, other.origin.ownRole), other.origin.moreOwnRoles...)
}

// makeKeysUnique tells apart hosts whose outputs gave them one id or name.
func makeKeysUnique(hosts []*Machine) {
	uses := make(map[string]int, len(hosts))
	for _, m := range hosts {
		uses[m.Key]++
	}
	for _, m := range hosts {
		if uses[m.Key] > 1 && m.origin.resource == nil {
			m.Key += "@" + digest(m.Resource, m.MachineName, m.Address, m.PrivateIP, m.PublicIP, m.port())
			// Hosts that are alike in every way can be told apart only by their order.
			uses[m.Key]++
			if uses[m.Key] > 1 {
				m.Key += strconv.Itoa(uses[m.Key])
			}
		}
	}
}
