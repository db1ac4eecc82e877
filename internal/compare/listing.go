package compare

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
)

const addressVariable = "ansible_host"

// listing is an inventory as `ansible-inventory --list` prints it.
type listing struct {
	// hosts are in natural order, since the list does not give Ansible's.
	hosts  []string
	groups map[string]*inventory.Group
	// vars has every host.
	vars map[string]inventory.Vars
	// source is what was listed. ofLocalhost is nil until it has been asked for.
	source      source
	ofLocalhost inventory.Vars
}

// vaulted is the cipher text of a value that is encrypted where it stands.
type vaulted string

func parseListing(text []byte) (*listing, error) {
	var document map[string]struct {
		Hosts    []string                  `json:"hosts"`
		Children []string                  `json:"children"`
		Vars     map[string]any            `json:"vars"`
		HostVars map[string]map[string]any `json:"hostvars"`
	}
	if err := decodeJSON(text, &document); err != nil {
		return nil, err
	}
	hostVars := document["_meta"].HostVars
	delete(document, "_meta")
	var groups []*inventory.Group
	for name, group := range document {
		groups = append(groups, &inventory.Group{Name: name, Hosts: group.Hosts, Children: group.Children, Vars: decodeVars(group.Vars)})
	}
	l := newListing(groups, slices.Collect(maps.Keys(hostVars)))
	for host, vars := range hostVars {
		l.vars[host] = decodeVars(vars)
	}
	return l, nil
}

func decodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("ansible-inventory printed something other than an inventory: %w", err)
	}
	return nil
}

// newListing gives the hosts no variables.
func newListing(groups []*inventory.Group, hosts []string) *listing {
	l := &listing{groups: map[string]*inventory.Group{}, vars: map[string]inventory.Vars{}}
	for _, group := range groups {
		l.groups[group.Name] = group
		hosts = append(hosts, group.Hosts...)
	}
	// An empty group is named only as a child.
	for _, group := range groups {
		for _, child := range group.Children {
			l.groups[child] = cmp.Or(l.groups[child], &inventory.Group{Name: child})
		}
	}
	for _, host := range hosts {
		l.vars[host] = nil
	}
	l.hosts = sortedKeys(l.vars)
	return l
}

func decodeVars(vars map[string]any) inventory.Vars {
	decoded := make(inventory.Vars, len(vars))
	for name, value := range vars {
		decoded[name] = decodeValue(value)
	}
	return decoded
}

// decodeValue tells templates from literal text, which Ansible marks as unsafe.
func decodeValue(value any) any {
	switch value := value.(type) {
	case string:
		if format.IsTemplateLike(value) {
			return inventory.Jinja(value)
		}
	case []any:
		for i, item := range value {
			value[i] = decodeValue(item)
		}
	case map[string]any:
		if text, ok := value["__ansible_unsafe"].(string); ok {
			return text
		}
		if text, ok := value["__ansible_vault"].(string); ok {
			return vaulted(text)
		}
		return map[string]any(decodeVars(value))
	}
	return value
}

// groupNames leaves out the groups that Ansible makes by itself.
func (l *listing) groupNames() []string { return slices.DeleteFunc(sortedKeys(l.groups), isImplicit) }

func isImplicit(group string) bool { return group == inventory.All || group == inventory.Ungrouped }

func (l *listing) variableNames() []string {
	names := map[string]bool{}
	for _, vars := range l.vars {
		for name := range vars {
			names[name] = true
		}
	}
	return sortedKeys(names)
}

// members gives a group's hosts in the order of Ansible's groups[name].
func (l *listing) members(name string) []string {
	if name == inventory.All {
		return l.hosts
	}
	var members []string
	visited := map[string]bool{}
	listed := map[string]bool{}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		group := l.groups[queue[0]]
		if group == nil || visited[group.Name] {
			continue
		}
		visited[group.Name] = true
		queue = append(queue, group.Children...)
		for _, host := range group.Hosts {
			if !listed[host] {
				listed[host] = true
				members = append(members, host)
			}
		}
	}
	return members
}

// variable gives a host's variable. Every host has an ansible_host, as in a play.
func (l *listing) variable(host, name string) (value any, isSet bool) {
	value, isSet = l.vars[host][name]
	if isSet || name != addressVariable {
		return value, isSet
	}
	if older, isSet := l.vars[host]["ansible_ssh_host"]; isSet {
		return older, true
	}
	return host, true
}

// address is empty when it is a template or encrypted.
func (l *listing) address(host string) string {
	value, _ := l.variable(host, addressVariable)
	address, _ := value.(string)
	return address
}

func sortedKeys[V any](items map[string]V) []string {
	return slices.SortedFunc(maps.Keys(items), inventory.NaturalCompare)
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// without gives the items that are not among the others.
func without(items, others []string) []string {
	unwanted := setOf(others)
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return unwanted[item] })
}

func sameSet(a, b []string) bool { return maps.Equal(setOf(a), setOf(b)) }
