package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// roleMatch is the roles that some text gives, and the phrase that explains them.
type roleMatch struct {
	roles []string
	why   string
}

// roleCache makes each roleMatch once, since thousands of machines share a few texts.
type roleCache map[[2]string]knownMatch

type knownMatch struct {
	roleMatch
	// items are those of a role tag.
	items []string
}

// ofTag reads the value of a role tag.
func (c roleCache) ofTag(key, value string) knownMatch {
	known, seen := c[[2]string{key, value}]
	if !seen {
		known = statedMatch(value, fmt.Sprintf("the tag %s = %q", key, value))
		c[[2]string{key, value}] = known
	}
	return known
}

// ofName looks for a standard word in a name. The phrase what says which kind of
// name that is.
func (c roleCache) ofName(what, name string) roleMatch {
	role := standardRole(name)
	if role == "" {
		return roleMatch{}
	}
	known, seen := c[[2]string{what, role}]
	if !seen {
		known.roleMatch = roleMatch{[]string{role}, "a word in " + what}
		c[[2]string{what, role}] = known
	}
	return known.roleMatch
}

// statedMatch reads a comma list of roles that the operator wrote.
func statedMatch(list, why string) knownMatch {
	var roles, items []string
	for item := range strings.SplitSeq(list, ",") {
		item = strings.Trim(item, " \t\r\n[]\"'")
		items = addRoles(items, item)
		roles = addRoles(roles, standardRole(item))
		if !isBareStandardWord(item) {
			roles = addRoles(roles, groupName(item))
		}
	}
	return knownMatch{roleMatch{slices.Clip(roles), why}, slices.Clip(items)}
}

// stateRoles adds roles that decide alone.
func (m *Machine) stateRoles(stated knownMatch) {
	m.addRoles(stated.roleMatch)
	m.origin.rolesStated = true
	if m.origin.statedRoles == nil {
		m.origin.statedRoles = stated.items
	} else {
		m.origin.statedRoles = addRoles(m.origin.statedRoles, stated.items...)
	}
}

// groupName turns text from a state into a group's name, or "" for a group that
// Ansible fills by itself. No text can put a host in a group that steers a run.
func groupName(text string) string {
	switch name := inventory.GroupName(text); name {
	case inventory.All, inventory.Ungrouped:
		return ""
	case "_meta", "localhost", inventory.Added, inventory.Updated, inventory.Removed:
		return "role_" + strings.TrimPrefix(name, "_")
	default:
		return name
	}
}

// addRoles never writes to the array behind roles, which may be shared.
func addRoles(roles []string, more ...string) []string {
	for _, role := range more {
		if role != "" && !slices.Contains(roles, role) {
			roles = append(slices.Clip(roles), role)
		}
	}
	return roles
}

func (m *Machine) addRoles(found roleMatch) {
	before := len(m.Roles)
	if before == 0 {
		m.Roles = found.roles
	} else {
		m.Roles = addRoles(m.Roles, found.roles...)
	}
	if len(m.Roles) > before && m.Why.Roles != "" && m.Why.Roles != found.why {
		m.Why.Roles += ", and " + found.why
	} else if len(m.Roles) > before {
		m.Why.Roles = found.why
	}
}

func isRoleTag(key string) bool {
	for _, name := range [...]string{"role", "roles", "ansible_group", "ansible_groups", "kubespray_groups"} {
		if len(key) == len(name) && strings.EqualFold(strings.ReplaceAll(key, "-", "_"), name) {
			return true
		}
	}
	return false
}

// addTaggedRoles reads the role tags. Where tags are plain words, as on
// DigitalOcean, a role tag is spelt "role:web" or "role=web".
func (m *Machine) addTaggedRoles(known roleCache) {
	if m.origin.rolesStated {
		return
	}
	tagged := make([][2]string, 0, 4)
	for key, value := range m.Tags {
		if value == "" {
			key, value, _ = strings.Cut(strings.Replace(key, "=", ":", 1), ":")
		}
		if isRoleTag(key) && strings.TrimSpace(value) != "" {
			tagged = append(tagged, [2]string{key, value})
		}
	}
	slices.SortFunc(tagged, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	for _, tag := range tagged {
		m.stateRoles(known.ofTag(tag[0], tag[1]))
	}
}

// inferRoles gives each machine that has no role tag the standard role that its
// names mean. A role named after the resource is added later, by addOwnRoles.
func inferRoles(machines []*Machine) {
	known := roleCache{}
	prefix := sharedPrefix(machines)
	for _, m := range machines {
		if m.origin.rolesStated {
			continue
		}
		found := m.origin.standardRole(known)
		if found.roles == nil {
			found = known.ofName("the machine's name", strings.TrimPrefix(m.MachineName, prefix))
		}
		m.addRoles(found)
	}
	offerOwnRoles(machines)
	if prefix != "" {
		addPrefixRoles(machines, prefix, known)
	}
}

func (o *origin) standardRole(known roleCache) roleMatch {
	var found roleMatch
	try := func(what string, name any) {
		if name, isText := name.(string); isText && found.roles == nil {
			found = known.ofName(what, name)
		}
	}
	if o.resource == nil {
		try("its key in the output", o.mapKey)
		for _, name := range slices.Backward(o.outputPath) {
			try("the output's path", withoutAddressWords(name))
		}
		return found
	}
	try("the for_each key", o.resource.Key)
	for _, module := range slices.Backward(o.resource.Modules) {
		try("a module's for_each key", module.Key)
	}
	try("the resource's name", o.resource.Name)
	for _, module := range slices.Backward(o.resource.Modules) {
		try("a module's name", module.Name)
	}
	return found
}

// sharedPrefix returns the whole words with which all the machines' names
// begin. They name the project or the branch, and say nothing about one machine.
func sharedPrefix(machines []*Machine) string {
	var prefix string
	named := 0
	splitsWord := false
	for _, m := range machines {
		name := m.MachineName
		if name == "" {
			continue
		}
		named++
		if named == 1 {
			prefix = name
		}
		end := 0
		for end < len(prefix) && end < len(name) && prefix[end] == name[end] {
			end++
		}
		if end < len(prefix) {
			splitsWord = isLetter(rune(prefix[end]))
			prefix = prefix[:end]
		}
		splitsWord = splitsWord || end < len(name) && isLetter(rune(name[end]))
	}
	if named < 2 {
		return ""
	}
	if splitsWord {
		return strings.TrimRightFunc(prefix, isLetter)
	}
	return prefix
}

// addPrefixRoles looks for a standard word in the prefix that all names share,
// for the machines that still have no role. A prefix usually names a project, so
// it gives a role in only three cases:
//
//   - No machine has a role, and they all come from one resource.
//   - No machine has a role, and the prefix starts with the word (worker-eu, worker-us).
//   - The prefix ends with the word, and the rest is a numbering (k8s-master-1, k8s-master-2).
func addPrefixRoles(machines []*Machine, prefix string, known roleCache) {
	all := slices.Collect(words(strings.NewReplacer("control-plane", "ctrl", "control_plane", "ctrl").Replace(strings.ToLower(prefix))))
	if len(all) == 0 {
		return
	}
	numbered := true
	roleless := true
	oneBlock := true
	for _, m := range machines {
		for word := range words(strings.TrimPrefix(m.MachineName, prefix)) {
			numbered = numbered && len(word) == 1
		}
		roleless = roleless && m.Roles == nil && m.origin.ownRole == ""
		oneBlock = oneBlock && m.origin.sameBlock(&machines[0].origin)
	}
	var roleText string
	switch {
	case roleless && (oneBlock || standardRole(all[0]) != ""):
		roleText = prefix
	case numbered:
		roleText = all[len(all)-1]
	}
	found := known.ofName("the machine's name", roleText)
	for _, m := range machines {
		if m.Roles == nil && m.MachineName != "" && !m.origin.rolesStated {
			m.addRoles(found)
		}
	}
}

// offerOwnRoles notes the resource names that can be roles of their own.
func offerOwnRoles(machines []*Machine) {
	if !slices.ContainsFunc(machines, func(m *Machine) bool { return !m.origin.rolesStated }) {
		return
	}
	// "server" is what many people call any machine. Beside clients or agents,
	// as with Nomad, Consul and k3s, it is a role.
	paired := false
	byName := map[string]bool{}
	for _, m := range machines {
		name := m.origin.blockName()
		if _, seen := byName[name]; !seen {
			byName[name] = standardRole(name) == "" && !isGeneric(name)
			for word := range words(name) {
				paired = paired || slices.Contains([]string{"client", "clients", "agent", "agents"}, word)
			}
		}
	}
	if paired {
		byName["server"] = true
		byName["servers"] = true
	}
	for _, m := range machines {
		if name := m.origin.blockName(); byName[name] && !m.origin.rolesStated {
			m.origin.ownRole = name
		}
	}
}

// addOwnRoles makes roles of resource names, now that the hosts' names are known.
func addOwnRoles(machines []*Machine) {
	offered := map[string]roleMatch{}
	var hostNames map[string]bool
	for _, m := range machines {
		for _, name := range append([]string{m.origin.ownRole}, m.origin.moreOwnRoles...) {
			if name == "" {
				continue
			}
			if hostNames == nil {
				hostNames = make(map[string]bool, len(machines))
				for _, other := range machines {
					hostNames[other.Name] = true
				}
			}
			found, seen := offered[name]
			if !seen {
				if group := groupName(name); group != "" && !hostNames[name] && !hostNames[group] {
					found = roleMatch{[]string{group}, fmt.Sprintf("the name %q in %s", name, m.origin.noun())}
				}
				offered[name] = found
			}
			m.addRoles(found)
		}
	}
}
