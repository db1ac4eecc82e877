package discover

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/muster/muster/inventory"
)

// FallbackName is the name made from the Terraform address, or for a host from
// an output its address. It is for when Name clashes with a host of another
// source or with a configured group.
func (m *Machine) FallbackName() string {
	if m.origin.resource != nil {
		return m.origin.addressName()
	}
	return cmp.Or(m.Address, m.PrivateIP, m.PublicIP, usableName(m.origin.listedName))
}

// assignNames gives every machine a name that no other machine or group has.
// No name depends on the order of the machines. Verbatim leaves the hosts of an
// inventory output as they are.
func assignNames(machines []*Machine, declared []*inventory.Group, verbatim bool) {
	groups := groupNames(machines, declared)
	uses := make(map[string]int, len(machines))
	for _, m := range machines {
		uses[m.ownName()]++
	}
	var unnamed []*Machine
	for _, m := range machines {
		name := m.ownName()
		problem := ""
		switch {
		case m.Declared && verbatim:
		case name == "":
			problem = "it has no name of its own"
		case !inventory.ValidHostName(name) || name == "localhost" && !m.Declared:
			problem = fmt.Sprintf("%q is not usable as a host name", name)
		case groups[name]:
			problem = fmt.Sprintf("%q is also a group's name", name)
			m.origin.noteSeldom().namedLikeGroup = true
			m.origin.noteSeldom().whyOwnName = m.Why.Name
		case uses[name] > 1 && !m.Declared:
			problem = fmt.Sprintf("another host is also called %q", name)
		}
		if problem == "" {
			m.Name = name
			continue
		}
		if m.Declared && !m.hasAddress() && isDNSName(name) {
			m.setAddress(name, "the name that it was declared with")
		}
		m.NameDerived = true
		m.Why.Name = "its Terraform address, because " + problem
		if m.origin.resource == nil {
			m.Why.Name = "its address, because " + problem
		}
		unnamed = append(unnamed, m)
	}
	if len(unnamed) > 0 {
		deriveNames(machines, unnamed, groups)
	}
}

func (m *Machine) ownName() string { return cmp.Or(m.origin.listedName, m.MachineName) }

func groupNames(machines []*Machine, declared []*inventory.Group) map[string]bool {
	groups := map[string]bool{inventory.Added: true, inventory.Updated: true, inventory.Removed: true}
	for _, name := range standardRoles {
		groups[name] = true
	}
	for _, group := range declared {
		groups[group.Name] = true
		for _, child := range group.Children {
			groups[child] = true
		}
	}
	for _, m := range machines {
		for _, role := range m.Roles {
			groups[role] = true
		}
	}
	return groups
}

// deriveNames tries ever longer names until each machine has one to itself.
func deriveNames(machines, unnamed []*Machine, groups map[string]bool) {
	taken := make(map[string]bool, len(machines))
	for _, m := range machines {
		taken[m.Name] = true
	}
	plain := func(m *Machine) string {
		name := m.FallbackName()
		if groups[name] || !inventory.ValidHostName(name) || name == "localhost" {
			return usableName(name + "-host")
		}
		return name
	}
	qualified := func(m *Machine) string {
		if port := text(m.Vars["ansible_port"]); m.origin.resource == nil && port != "" {
			return usableName(plain(m) + "-" + port)
		}
		return usableName(strings.ReplaceAll(m.Type, "_", "-") + "-" + plain(m))
	}
	for round := 0; len(unnamed) > 0; round++ {
		wishes := make(map[string]int, len(unnamed))
		for _, m := range unnamed {
			switch round {
			case 0:
				m.Name = plain(m)
			case 1:
				m.Name = qualified(m)
			default:
				m.Name = usableName(plain(m)) + "-" + digest(m.Key, fmt.Sprint(round))[:6]
			}
			wishes[m.Name]++
		}
		var left []*Machine
		for _, m := range unnamed {
			// Keys differ, so after the first rounds only a hash can collide.
			if taken[m.Name] || groups[m.Name] || round < 2 && wishes[m.Name] > 1 {
				left = append(left, m)
			} else {
				taken[m.Name] = true
			}
		}
		unnamed = left
	}
}

// usableName turns each run of characters that no host name can hold into "-".
func usableName(text string) string {
	const longest = 200 // leaves room for a suffix within DNS's 253
	parts := strings.FieldsFunc(text, func(r rune) bool {
		return r >= 0x80 || !isLetter(r) && !strings.ContainsRune("0123456789_.-", r)
	})
	name := strings.Trim(strings.Join(parts, "-"), ".-")
	return cmp.Or(name[:min(len(name), longest)], "host")
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
