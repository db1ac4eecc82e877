package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/inventory"
)

// fingerprints gives each member a digest of all that an update is about: its
// name, address, groups and variables, those of its groups included.
func fingerprints(inv *inventory.Inventory, members []*inventory.Host) []string {
	inherited := groupDigests(inv)
	groups := directGroups(inv.Groups)
	prints := make([]string, len(members))
	var text []byte
	for i, host := range members {
		if isCluster(host) {
			// Its name here is made from its Terraform address, which may move.
			prints[i] = digest(appendText(appendText(text[:0], host.MachineName), host.Address))
			continue
		}
		text = appendText(appendText(text[:0], host.Name), host.Address)
		text = appendValue(text, map[string]any(host.Vars))
		text = append(text, inherited[inventory.All]...)
		for _, group := range groups[host.Name] {
			text = append(text, inherited[group]...)
		}
		prints[i] = digest(text)
	}
	return prints
}

// directGroups lists each host's own groups, sorted. Those that muster implies are
// left out, so that learning of one in an upgrade starts no run.
func directGroups(groups []*inventory.Group) map[string][]string {
	return memberships(slices.DeleteFunc(slices.Clone(groups), func(group *inventory.Group) bool { return group.Implied }))
}

// memberships lists all the groups that name each host, sorted.
func memberships(groups []*inventory.Group) map[string][]string {
	direct := map[string][]string{}
	for _, group := range groups {
		for _, host := range group.Hosts {
			direct[host] = append(direct[host], group.Name)
		}
	}
	for _, names := range direct {
		slices.Sort(names)
	}
	return direct
}

// groupDigests covers each group's name and variables, and its ancestors'.
func groupDigests(inv *inventory.Inventory) map[string]string {
	parents := map[string][]string{}
	vars := map[string]inventory.Vars{inventory.All: nil}
	for _, group := range inv.Groups {
		vars[group.Name] = group.Vars
		for _, child := range group.Children {
			if group.Name != inventory.All {
				parents[child] = append(parents[child], group.Name)
			}
		}
	}
	digests := make(map[string]string, len(vars))
	var visit func(name string) string
	visit = func(name string) string {
		if known, ok := digests[name]; ok {
			return known
		}
		digests[name] = "" // ends a cycle, which validation reports
		text := appendValue(appendText(nil, name), map[string]any(vars[name]))
		slices.Sort(parents[name])
		for _, parent := range parents[name] {
			text = append(text, visit(parent)...)
		}
		digests[name] = digest(text)
		return digests[name]
	}
	for name := range vars {
		visit(name)
	}
	return digests
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

func appendText(buffer []byte, text string) []byte {
	buffer = strconv.AppendInt(buffer, int64(len(text)), 10)
	return append(append(buffer, ':'), text...)
}

// appendValue spells a variable so that no two values are spelt alike. Stored
// fingerprints depend on this spelling: a change would update every host.
func appendValue(buffer []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return appendText(append(buffer, 's'), value)
	case inventory.Jinja:
		return appendText(append(buffer, 'j'), string(value))
	case json.Number:
		return appendText(append(buffer, 'n'), string(value))
	case inventory.Secret:
		return appendValue(append(buffer, 'x'), value.Value)
	case []any:
		buffer = append(buffer, '[')
		for _, item := range value {
			buffer = appendValue(buffer, item)
		}
		return append(buffer, ']')
	case map[string]any:
		buffer = append(buffer, '{')
		if len(value) > 0 {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				buffer = appendValue(appendText(buffer, key), value[key])
			}
		}
		return append(buffer, '}')
	}
	return appendText(append(buffer, 'v'), fmt.Sprint(value))
}
