package route

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
)

// hopOf is the login to a machine by a route. The bastion block wins over the
// machine's own variables, and those over the ssh block.
func (t *Table) hopOf(m *machine, route *inventory.Route) (*inventory.Hop, error) {
	own := m.resolver.Connection(m.host)
	port, err := own.PortNumber()
	if err != nil {
		return nil, err
	}
	hop := t.usualLogin(own.Address, route)
	hop.Host = m.host
	override(hop, Login{User: own.User, Port: port, KeyFile: own.KeyFile})
	t.fillFromState(hop)
	if m.bastion {
		hop.Bastion = true
		override(hop, t.input.BastionLogin)
	}
	if m.jump == nil {
		return hop, nil
	}
	// A rule such as `address = host.private_ip` is meant for the hosts behind
	// this one, which is itself reached from outside.
	if route.IsDirect() && hop.Address == m.host.PrivateIP {
		hop.Address = cmp.Or(m.host.PublicIP, hop.Address)
	}
	if m == t.gate {
		hop.Address = cmp.Or(t.input.Gate.Address, hop.Address)
	}
	if !inventory.ValidAddress(hop.Address) || strings.HasPrefix(hop.User, "-") || inventory.Printable(hop.User+hop.KeyFile) != hop.User+hop.KeyFile {
		return nil, errors.New("its address, user or key file is not one that ssh can be given")
	}
	return hop, nil
}

func (t *Table) usualLogin(address string, route *inventory.Route) *inventory.Hop {
	hop := &inventory.Hop{Address: address, Route: route}
	override(hop, t.input.Login)
	return hop
}

func override(hop *inventory.Hop, login Login) {
	hop.User = cmp.Or(login.User, hop.User)
	hop.Port = cmp.Or(login.Port, hop.Port)
	if login.KeyFile != "" {
		// A certificate belongs to one key.
		hop.KeyFile = login.KeyFile
		hop.CertificateFile = ""
	}
	hop.CertificateFile = cmp.Or(login.CertificateFile, hop.CertificateFile)
}

// jumpThrough is a machine as a jump host, by its own route.
func (t *Table) jumpThrough(m *machine) (*inventory.Hop, error) {
	if m.deciding {
		return nil, fmt.Errorf("the routes go round in a circle through %s; give it a route block of its own, before the others", m.host.Name)
	}
	if m.jump == nil {
		// Only a host that the table had not seen can name a new jump host.
		return nil, fmt.Errorf("no other host is reached through %s", m.host.Name)
	}
	t.decide(m)
	if m.route.Problem != "" {
		return nil, fmt.Errorf("there is none to its jump host %s: %s", m.host.Name, m.route.Problem)
	}
	return m.jump.hop, nil
}

// isCalled reports whether an item of a via list means this machine.
func (t *Table) isCalled(m *machine, item string) bool {
	if named := t.named(item); named != nil {
		return named == m
	}
	jump, err := sshargs.ParseDestination(item)
	// Only a public address is sure to mean one machine. A private one may also be
	// that of a host behind it, so it counts for a bastion alone.
	return err == nil && (m.bastion || jump.Address == m.host.PublicIP) && t.isAt(m, jump)
}

// isAt reports whether a machine is dialled from outside at that address and port.
func (t *Table) isAt(m *machine, jump inventory.Jump) bool {
	login, err := t.hopOf(m, &inventory.Route{})
	if err != nil || jump.Address != login.Address && jump.Address != m.host.PublicIP {
		return false
	}
	return jump.Port == 0 || jump.Port == cmp.Or(login.Port, 22)
}

// chain is the route through the items of a via list.
func (t *Table) chain(via []string, why string) *inventory.Route {
	route := &inventory.Route{Why: why}
	for _, item := range via {
		hop, err := t.link(item, route)
		if err != nil {
			return &inventory.Route{Problem: err.Error(), Why: why}
		}
		route = &inventory.Route{Via: []*inventory.Hop{hop}, Why: why}
	}
	return route
}

// link is one item of a via list, which the items before it lead to.
func (t *Table) link(item string, before *inventory.Route) (*inventory.Hop, error) {
	m := t.named(item)
	if m == nil {
		jump, err := sshargs.ParseDestination(item)
		if err != nil {
			return nil, fmt.Errorf("an item of its via list is no host's name, and %w", err)
		}
		hop := t.usualLogin(jump.Address, before)
		if known := t.bastionAt(jump); known != nil && before.IsDirect() {
			return withLogin(known, jump), nil
		}
		return t.stranger(withLogin(hop, jump)), nil
	}
	if before.IsDirect() {
		return t.jumpThrough(m)
	}
	if own, err := t.jumpThrough(m); err == nil && slices.Equal(own.Route.Via, before.Via) {
		return own, nil
	}
	if !m.hasAddress() {
		return nil, fmt.Errorf("its jump host %s has no address in the state", m.host.Name)
	}
	hop, err := t.hopOf(m, before)
	if err != nil {
		return nil, fmt.Errorf("its jump host %s: %w", m.host.Name, err)
	}
	return t.stranger(hop), nil
}

// bastionAt is the one bastion that is dialled directly at an address, or nil.
func (t *Table) bastionAt(jump inventory.Jump) *inventory.Hop {
	var found *inventory.Hop
	for _, m := range append(slices.Clip(t.bastions), t.gate) {
		if m == nil || m.deciding || !t.isAt(m, jump) {
			continue
		}
		hop, err := t.jumpThrough(m)
		if err != nil || !hop.Route.IsDirect() {
			continue
		}
		if found != nil && found != hop {
			return nil
		}
		found = hop
	}
	return found
}

// withLogin is the hop itself, or a copy with the user and port that were written.
func withLogin(hop *inventory.Hop, jump inventory.Jump) *inventory.Hop {
	changed := *hop
	override(&changed, Login{User: jump.User, Port: jump.Port})
	if changed == *hop {
		return hop
	}
	return &changed
}

// stranger registers a jump host that is no machine's own hop, or returns the
// equal one that is already registered.
func (t *Table) stranger(hop *inventory.Hop) *inventory.Hop {
	key := fmt.Sprintf("%p %s %t %s", hop.Host, sshargs.Destination(hop), hop.Foreign, routeKey(hop.Route))
	if t.strangers[key] == nil {
		hop.Route = new(*hop.Route)
		t.strangers[key] = hop
		t.hops = append(t.hops, hop)
	}
	return t.strangers[key]
}
