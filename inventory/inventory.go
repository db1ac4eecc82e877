// Package inventory is muster's model of a fleet: hosts, groups and managed
// clusters, the rules that make them acceptable to Ansible, and the difference
// between two fleets. It does no I/O.
package inventory

import (
	"maps"
	"slices"
)

// The standard groups, which exist in every inferred inventory.
const (
	Bastions = "bastions"
	Masters  = "masters"
	Etcd     = "etcd"
	Infra    = "infra"
	Nodes    = "nodes"
)

// Windows is the group of the machines that the state says run Windows.
const Windows = "windows"

// The groups that Ansible makes by itself.
const (
	All       = "all"
	Ungrouped = "ungrouped"
)

// The groups that tell a run's steps which hosts the run is about.
const (
	Added   = "muster_added"
	Updated = "muster_updated"
	Removed = "muster_removed"
)

// Inventory is everything that Ansible is told, and the clusters beside it.
// Order matters: installers treat the first host of a group as its leader.
type Inventory struct {
	Hosts    []*Host
	Groups   []*Group
	Clusters []*Cluster
	// LooseGroupNames admits any printable group name, as scripts that other
	// tools' playbooks rely on did. INI cannot carry all of them.
	LooseGroupNames bool
}

// Group is a named set of hosts. All appears as a Group only to carry Vars.
type Group struct {
	Name string `json:"name"`
	// Hosts names the direct members, in inventory order.
	Hosts    []string `json:"hosts,omitempty"`
	Children []string `json:"children,omitempty"`
	Vars     Vars     `json:"vars,omitempty"`
	// Implied marks a group that muster derived, that has no variables and no
	// parent, and that the first release did not make. Being in it changes nothing
	// for a host, so it is no cause for an update.
	Implied bool `json:"implied,omitempty"`
}

// Host returns the host with that inventory name, or nil. It scans, so a loop
// over many names should use ByName.
func (inv *Inventory) Host(name string) *Host {
	for _, host := range inv.Hosts {
		if host.Name == name {
			return host
		}
	}
	return nil
}

// ByName indexes the hosts by inventory name.
func (inv *Inventory) ByName() map[string]*Host {
	index := make(map[string]*Host, len(inv.Hosts))
	for _, host := range inv.Hosts {
		index[host.Name] = host
	}
	return index
}

// Group returns the group with that name, or nil.
func (inv *Inventory) Group(name string) *Group {
	for _, group := range inv.Groups {
		if group.Name == name {
			return group
		}
	}
	return nil
}

// Members returns the hosts of a group and of its descendants, each once, own
// hosts first, as Ansible's groups[name] does.
func (inv *Inventory) Members(name string) []*Host {
	if name == All {
		return slices.Clone(inv.Hosts)
	}
	var names []string
	visited := map[string]bool{}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		group := inv.Group(queue[0])
		if group == nil || visited[group.Name] {
			continue
		}
		visited[group.Name] = true
		names = append(names, group.Hosts...)
		queue = append(queue, group.Children...)
	}
	// Only the members are indexed, since a small group of a large inventory is common.
	hosts := make(map[string]*Host, len(names))
	for _, member := range names {
		hosts[member] = nil
	}
	for _, host := range inv.Hosts {
		if _, isMember := hosts[host.Name]; isMember {
			hosts[host.Name] = host
		}
	}
	var members []*Host
	for _, member := range names {
		if host := hosts[member]; host != nil {
			members = append(members, host)
			delete(hosts, member)
		}
	}
	return members
}

// Clone returns a copy whose hosts, groups and variable maps can be changed
// freely. Values inside variables, and tags, stay shared: treat them as constant.
func (inv *Inventory) Clone() *Inventory {
	clone := &Inventory{
		Hosts:    make([]*Host, len(inv.Hosts)),
		Groups:   make([]*Group, len(inv.Groups)),
		Clusters: slices.Clone(inv.Clusters),

		LooseGroupNames: inv.LooseGroupNames,
	}
	for i, host := range inv.Hosts {
		copied := *host
		copied.Vars = maps.Clone(host.Vars)
		clone.Hosts[i] = &copied
	}
	for i, group := range inv.Groups {
		clone.Groups[i] = &Group{
			Name:     group.Name,
			Hosts:    slices.Clone(group.Hosts),
			Children: slices.Clone(group.Children),
			Vars:     maps.Clone(group.Vars),
			Implied:  group.Implied,
		}
	}
	return clone
}

// HasSecrets reports whether any variable holds a Secret, in which case a file
// made from the inventory must be private.
func (inv *Inventory) HasSecrets() bool {
	return slices.ContainsFunc(inv.Hosts, func(h *Host) bool { return h.Vars.HasSecrets() }) ||
		slices.ContainsFunc(inv.Groups, func(g *Group) bool { return g.Vars.HasSecrets() })
}
