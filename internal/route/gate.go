package route

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// FromGate is a host's route for Ansible on the bastion: what is left of it from
// there on. The jump hosts on it have no key files, which are this machine's.
func (t *Table) FromGate(host *inventory.Host) *inventory.Route {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.machineOf(host)
	if m == t.gate {
		return &inventory.Route{Alias: m.route.Alias, Own: m.route.Own, Why: "being the bastion"}
	}
	return t.beyondGate(m.route)
}

func (t *Table) beyondGate(route *inventory.Route) *inventory.Route {
	if t.fromGate[route] != nil {
		return t.fromGate[route]
	}
	rest := *route
	rest.Via = nil
	if len(route.Command) > 0 {
		rest.Command = nil
		rest.Problem = "its route is a command, which runs where muster does, and Ansible runs on the bastion"
	}
	for _, hop := range route.Via {
		if t.gate != nil && hop.Host == t.gate.host {
			rest.Via = nil
			break
		}
		further := *hop
		further.KeyFile = ""
		further.CertificateFile = ""
		further.Route = t.beyondGate(hop.Route)
		rest.Via = append(rest.Via, &further)
	}
	for _, hop := range rest.Via {
		if hop.Route.Problem != "" {
			rest.Problem = "for its jump host " + hop.String() + ", " + hop.Route.Problem
			rest.Via = nil
		}
	}
	t.fromGate[route] = &rest
	return &rest
}

// ThroughGate is the route through the bastion of the bastion block, or through
// any of its equals. It is nil when there is no such bastion to be dialled.
func (t *Table) ThroughGate() *inventory.Route {
	gate, _ := t.Gate()
	if gate == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.machines {
		if m.route != nil && slices.Contains(m.route.Via, gate) {
			return &inventory.Route{Via: m.route.Via}
		}
	}
	return &inventory.Route{Via: []*inventory.Hop{gate}}
}
