package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
)

// Replace is the action of a Change that is both a remove and an add.
const Replace = "replace"

// Change is what happens to one host or cluster, for people to read.
type Change struct {
	// Action is Add, Update, Replace or Remove.
	Action   string   `json:"action"`
	Name     string   `json:"name"`
	Resource string   `json:"resource"`
	Address  string   `json:"address"`
	Roles    []string `json:"roles"`
	Cluster  bool     `json:"cluster,omitempty"`
	Details  []string `json:"details,omitempty"`
}

func describe(action string, host *inventory.Host, details ...string) Change {
	change := Change{action, host.Name, host.Resource, host.Address, host.Roles, isCluster(host), details}
	if change.Cluster {
		change.Name = host.MachineName
	}
	if change.Roles == nil {
		change.Roles = []string{}
	}
	return change
}

func changes(record *Record, desired *Desired, pairs *pairing, due *due) []Change {
	var list []Change
	replaced := map[*Member]bool{}
	for _, e := range slices.Concat(due.creating, due.adding) {
		switch {
		case e.replaces != nil:
			replaced[e.replaces] = true
			list = append(list, describe(Replace, e.host, replaceDetails(e.replaces.Host, e.host)...))
		case e.member != nil && !e.member.Applied:
			list = append(list, describe(Add, e.host, "an earlier run did not finish"))
		default:
			list = append(list, describe(Add, e.host))
		}
	}
	if len(due.changed) > 0 {
		before := newView(record.Groups)
		after := newView(desired.Inventory.Groups)
		for _, e := range due.changed {
			if e.member.Applied {
				list = append(list, describe(Update, e.host, updateDetails(e, before, after)...))
			}
		}
	}
	for _, member := range pairs.gone {
		if !replaced[member] {
			list = append(list, describe(Remove, member.Host))
		}
	}
	return list
}

func replaceDetails(before, after *inventory.Host) []string {
	details := differs("incarnation", before.Incarnation, after.Incarnation)
	for _, mark := range inventory.ChangedMarks(before, after) {
		details = append(details, differs(mark, before.Evidence.Marks[mark], after.Evidence.Marks[mark])...)
	}
	return append(details, differs("address", before.Address, after.Address)...)
}

// view finds the groups, and so the variables, of an inventory's hosts.
type view struct {
	direct  map[string][]string
	parents map[string][]string
	vars    map[string]inventory.Vars
}

func newView(groups []*inventory.Group) view {
	v := view{directGroups(groups), map[string][]string{}, map[string]inventory.Vars{}}
	for _, group := range groups {
		v.vars[group.Name] = group.Vars
		for _, child := range group.Children {
			v.parents[child] = append(v.parents[child], group.Name)
		}
	}
	return v
}

func (v view) groupsOf(host string) []string {
	groups := append([]string{inventory.All}, v.direct[host]...)
	for i := 0; i < len(groups); i++ {
		groups = union(groups, v.parents[groups[i]])
	}
	return groups
}

func updateDetails(e entry, before, after view) []string {
	old := e.member.Host
	details := slices.Concat(differs("name", old.Name, e.host.Name), differs("address", old.Address, e.host.Address))
	was := before.groupsOf(old.Name)
	is := after.groupsOf(e.host.Name)
	for _, group := range union(slices.Clone(was), is) {
		switch {
		case !slices.Contains(is, group):
			details = append(details, "leaves group "+group)
		case !slices.Contains(was, group):
			details = append(details, "joins group "+group)
		default:
			details = append(details, changedVars(" (group "+group+")", before.vars[group], after.vars[group])...)
		}
	}
	details = append(details, changedVars("", old.Vars, e.host.Vars)...)
	if len(details) == 0 {
		return []string{"an earlier run did not finish"}
	}
	return details
}

func differs(what, before, after string) []string {
	if before == after {
		return nil
	}
	if after == "" {
		after = "(known after apply)"
	}
	return []string{fmt.Sprintf("%s: %s -> %s", what, before, after)}
}

func changedVars(where string, before, after inventory.Vars) []string {
	var details []string
	for _, name := range union(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		old, had := before[name]
		now, has := after[name]
		if had != has || !bytes.Equal(appendValue(nil, old), appendValue(nil, now)) {
			details = append(details, fmt.Sprintf("%s%s: %s -> %s", name, where, show(old, had), show(now, has)))
		}
	}
	return details
}

func show(value any, set bool) string {
	if !set {
		return "(unset)"
	}
	if _, secret := value.(inventory.Secret); secret {
		return inventory.Masked
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "(unprintable)"
	}
	return string(bytes.TrimSpace(text.Bytes()))
}
