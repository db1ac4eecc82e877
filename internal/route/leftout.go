package route

import (
	"cmp"
	"slices"

	"github.com/muster/muster/inventory"
)

// guardLeftOut takes from a host a bastion that was chosen for it, if an excluded
// machine of that bastion's own site has its address. That happens when the host's
// own bastion has left the state, and the excluded machine would take its steps.
func (t *Table) guardLeftOut() {
	leftOut := map[string][]*machine{}
	for _, m := range t.machines {
		if m.unlisted && !m.stopped && m.host.PrivateIP != "" {
			leftOut[m.host.PrivateIP] = append(leftOut[m.host.PrivateIP], m)
		}
	}
	if len(leftOut) == 0 {
		return
	}
	for _, m := range t.machines {
		if m.unlisted || m.jump != nil || m.rule != nil || m.route.Own {
			continue
		}
		for _, other := range leftOut[m.ansibleAddress()] {
			i := slices.IndexFunc(m.route.Via, func(hop *inventory.Hop) bool { return leadsRatherTo(hop, other, m) })
			if i >= 0 && t.differ(m, other) {
				m.route = &inventory.Route{Problem: "the bastion " + m.route.Via[i].Host.Name + " is of another site, where the excluded machine " +
					cmp.Or(other.host.Name, other.host.Resource) + " has that address; put this site's bastion in the state, or name the way in a route block"}
			}
		}
	}
}

// leadsRatherTo reports whether the state puts a jump host with one machine, and
// apart from another.
func leadsRatherTo(hop *inventory.Hop, with, apart *machine) bool {
	if hop.Host == nil {
		return false
	}
	bastion := &machine{host: hop.Host}
	if with.host.Source != apart.host.Source {
		return hop.Host.Source == with.host.Source
	}
	return shareNetwork(bastion, with) && !shareNetwork(bastion, apart)
}
