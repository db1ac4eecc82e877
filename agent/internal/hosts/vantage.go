package hosts

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/provision/ssh"
)

// probeFromOutside tries a port or HTTP probe for a host that is not to run it.
// handled is false for any other probe.
func (s *Session) probeFromOutside(ctx context.Context, probe check.Probe, host *inventory.Host) (handled bool, err error) {
	table, err := s.routedInventory.Load().routes()
	if err != nil {
		return true, err
	}
	own := table.Resolver().Connection(host)
	way := table.Route(host)
	address := cmp.Or(way.HostName, own.Address)
	outside := !inventory.OverSSH(own.Plugin)
	switch typed := probe.(type) {
	case check.Port:
		outside = outside || typed.FromOutside
		typed.Host = cmp.Or(typed.Host, address)
		probe = typed
	case check.HTTP:
		outside = outside || typed.FromOutside
		if typed.URL == "" {
			typed.Host = cmp.Or(typed.Host, address)
		}
		probe = typed
	default:
		return false, nil
	}
	if !outside {
		return false, nil
	}

	// The address means this host only at the end of its route.
	if _, err := table.Login(host); err != nil {
		return true, err
	}
	from := s.control.Executor
	switch {
	case len(way.Via) > 0:
		from, err = ssh.FirstToAnswer(ctx, s.jumpHosts(table, way)...)
	case !way.IsDirect():
		err = fmt.Errorf("%s is reached through a command, which leads only to its sshd, so it cannot be probed from outside; give it a route with via", host.Name)
	}
	if err != nil {
		return true, err
	}
	return true, probe.Probe(ctx, check.From{Executor: standIn{from, address}})
}

// standIn makes a probe's connections in place of a host. To the probe 127.0.0.1
// is still that host, or it would pass on the health of another machine.
type standIn struct {
	provision.Executor
	address string
}

func (s standIn) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ip, _ := netip.ParseAddr(host)
	if host == "localhost" || ip == netip.IPv6Loopback() || host == "127.0.0.1" || ip.IsUnspecified() {
		address = net.JoinHostPort(s.address, port)
	}
	return s.Executor.Dial(ctx, network, address)
}

// anyGate is the bastion of the bastion block or, as a jump host, an equal that answers.
func (s *Session) anyGate(ctx context.Context) (*ssh.Executor, error) {
	table, err := s.routedInventory.Load().routes()
	if err != nil || s.onBastion() {
		return s.gate, err
	}
	way := table.ThroughGate()
	if way == nil {
		_, err := table.Gate()
		return nil, err
	}
	return ssh.FirstToAnswer(ctx, s.jumpHosts(table, way)...)
}
