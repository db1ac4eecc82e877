package compare

import (
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// Kind is what a Difference is about.
type Kind string

// The kinds. In each, Today or Muster is nil for what that side lacks.
const (
	// Host is a host that only one side has, or that has another name there.
	// Today and Muster are its names.
	Host Kind = "host"
	// Group is a group that only one side has, which lists its members.
	Group Kind = "group"
	// Members is a group for which each side lists the members that only it has.
	Members Kind = "members"
	// Order is a group for which each side lists the same members.
	Order Kind = "order"
	// Variable has each side's value for Hosts, as text in the syntax of a block.
	Variable Kind = "variable"
)

// Difference is one way in which the inventories differ. Hosts that both sides
// have go by today's names.
type Difference struct {
	Kind   Kind     `json:"kind"`
	Name   string   `json:"name"`
	Hosts  []string `json:"hosts,omitempty"`
	Today  any      `json:"today"`
	Muster any      `json:"muster"`
	// Why may say where a host comes from, or why muster leaves it out.
	Why string `json:"why,omitempty"`
}

func differHosts(o *outcome) (found []Difference) {
	for _, host := range o.today.hosts {
		switch m := o.pairs.machines[host]; {
		case m == nil:
			found = append(found, Difference{Kind: Host, Name: host, Today: host, Why: "no machine in the state has its name or address"})
		case m.LeftOut != "":
			found = append(found, Difference{Kind: Host, Name: host, Today: host, Why: m.LeftOut})
		case m.Host.Name != host:
			found = append(found, Difference{Kind: Host, Name: host, Today: host, Muster: m.Host.Name, Why: m.Host.Resource})
		}
	}
	hosts := o.built.Inventory.ByName()
	paired := o.todaysNames()
	for _, name := range o.muster.hosts {
		if paired[name] != "" {
			continue
		}
		d := Difference{Kind: Host, Name: name, Muster: name}
		if host := hosts[name]; host != nil {
			d.Why = host.Resource
		}
		found = append(found, d)
	}
	return found
}

// todaysNames has today's name of each host that both sides list, by muster's.
func (o *outcome) todaysNames() map[string]string {
	names := make(map[string]string, len(o.pairs.machines))
	for host := range o.pairs.machines {
		if name := o.pairs.listed(host); name != "" {
			names[name] = host
		}
	}
	return names
}

// differGroups leaves a host that only one side has out of a group that both
// have, since it is a difference already.
func differGroups(o *outcome) (found []Difference) {
	names := o.todaysNames()
	for _, group := range o.today.groupNames() {
		if o.muster.groups[group] == nil {
			found = append(found, Difference{Kind: Group, Name: group, Today: append([]string{}, o.today.members(group)...)})
			continue
		}
		today := slices.DeleteFunc(o.today.members(group), func(host string) bool { return o.pairs.listed(host) == "" })
		muster := []string{}
		for _, host := range o.muster.members(group) {
			if names[host] != "" {
				muster = append(muster, names[host])
			}
		}
		if !sameSet(today, muster) {
			found = append(found, Difference{Kind: Members, Name: group, Today: append([]string{}, without(today, muster)...), Muster: without(muster, today)})
		} else if !slices.Equal(today, muster) {
			found = append(found, Difference{Kind: Order, Name: group, Today: today, Muster: muster})
		}
	}
	for _, group := range o.muster.groupNames() {
		if members := o.muster.members(group); o.today.groups[group] == nil && len(members) > 0 {
			found = append(found, Difference{Kind: Group, Name: group, Muster: members})
		}
	}
	return found
}

// differVariables gives one difference for all the hosts of which it would say the same.
// nameInMuster gives "" for a host that muster does not list.
func differVariables(today, muster *listing, nameInMuster func(host string) string, secrecy *secrecy) (found []Difference) {
	show := func(l *listing, host, name string) any {
		switch value, isSet := l.variable(host, name); {
		case !isSet:
			return nil
		case secrecy.hides(name, value, l.vars[host]):
			return inventory.Masked
		default:
			return literal(value)
		}
	}
	places := map[[3]any]int{}
	for _, host := range today.hosts {
		listed := nameInMuster(host)
		if listed == "" {
			continue
		}
		names := slices.Concat([]string{addressVariable}, sortedKeys(today.vars[host]), sortedKeys(muster.vars[listed]))
		for name := range setOf(names) {
			was, wasSet := today.variable(host, name)
			if is, isSet := muster.variable(listed, name); isSet == wasSet && reflect.DeepEqual(is, was) {
				continue
			}
			d := Difference{Kind: Variable, Name: name, Today: show(today, host, name), Muster: show(muster, listed, name)}
			key := [3]any{name, d.Today, d.Muster}
			if _, known := places[key]; !known {
				places[key] = len(found)
				found = append(found, d)
			}
			found[places[key]].Hosts = append(found[places[key]].Hosts, host)
		}
	}
	slices.SortStableFunc(found, func(a, b Difference) int { return strings.Compare(a.Name, b.Name) })
	return found
}
