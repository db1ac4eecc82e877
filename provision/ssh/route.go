package ssh

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Route is the way to one machine. At most one of Via, Command, ProxyCommand
// and Direct is set. The zero Route leaves the way to ~/.ssh/config: its
// ProxyJump or ProxyCommand if it has one, and else none.
//
// A chain of jump hosts is built from the outside in:
//
//	edge := pool.Routed(edgeTarget, ssh.Route{})
//	gate := pool.Routed(gateTarget, ssh.Route{Via: []*ssh.Executor{edge}})
//	node := pool.Routed(nodeTarget, ssh.Route{Via: []*ssh.Executor{gate}})
type Route struct {
	// Via is the jump host next to the machine. Several are equals, not a
	// chain: any one that reaches the machine is used, the first by preference.
	// Each has its own route, and one connection that all behind it share.
	Via []*Executor
	// Command is a program and its arguments, whose standard input and output
	// lead to the machine's sshd. No shell sees it, and no token is expanded.
	// It is started for each connection, and ended with all that it has started.
	Command []string
	// Dir is where Command runs. Empty means this process's folder.
	Dir string
	// ProxyCommand is a command for sh, as ssh_config has it: %h, %k, %n, %p,
	// %r and %% are expanded.
	ProxyCommand string
	// Direct dials the machine itself, whatever proxy ~/.ssh/config has for it.
	Direct bool
}

// ways counts the fields that exclude each other.
func (r Route) ways() int {
	count := 0
	for _, set := range []bool{len(r.Via) > 0, len(r.Command) > 0, r.ProxyCommand != "", r.Direct} {
		if set {
			count++
		}
	}
	return count
}

// key is equal for routes that can share a connection.
func (r Route) key() string {
	key := fmt.Sprintf("%q %q %q %t", r.Command, r.Dir, r.ProxyCommand, r.Direct)
	for _, jump := range r.Via {
		key += fmt.Sprintf(" %p", jump.shared)
	}
	return key
}

// network names what the route leads into, for pins: an address means one
// machine only within one network. It is empty for a direct route, and it stays
// the same when a jump host is replaced.
func (r Route) network() string {
	if len(r.Command) > 0 || r.ProxyCommand != "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", r.Command, r.ProxyCommand))
		return fmt.Sprintf("command %x", sum[:8])
	}
	var jumps []string
	for _, jump := range r.Via {
		jumps = append(jumps, jump.login.Identity)
	}
	slices.Sort(jumps)
	return strings.Join(jumps, " or ")
}

// Routed is the executor for a target by a route; Options.Via does not apply.
// It is the same for the same target and route. One address by two routes is
// two machines, with a connection and a pin each.
//
// Nothing is dialled until the executor is used, and a fault in the target, the
// route or ~/.ssh/config is reported then.
func (p *Pool) Routed(target Target, route Route) *Executor {
	return p.executor(request{target: target, origin: fromCaller}, route, 0)
}

// Route is the route that is taken: the one given, or else the one that
// ~/.ssh/config has. It is Direct if there is no proxy. In a ProxyCommand all
// tokens but %% have been expanded. The caller must not change the slices.
func (e *Executor) Route() Route { return e.route }

// Err is why the machine cannot be dialled at all, such as a fault in
// ~/.ssh/config. If it is not nil, Resolved and Route may be incomplete.
func (e *Executor) Err() error { return e.unusable }

// origin is who chose a route.
type origin int

const (
	fromCaller origin = iota
	// fromOptions is Options.Via, which makes one network of the whole pool.
	fromOptions
	// fromConfig is a hop of a ProxyJump in ~/.ssh/config.
	fromConfig
)

// maxJumpDepth bounds jump hosts that have a ProxyJump of their own.
const maxJumpDepth = 8

// follow completes the executor's login and route. depth counts the ProxyJumps
// that have led to it.
func (e *Executor) follow(asked request, route Route, depth int) error {
	e.route = route
	e.route.Via = slices.Clone(route.Via)
	e.route.Command = slices.Clone(route.Command)
	var err error
	e.login, err = e.pool.config().resolve(e.pool.life, asked.target)
	switch {
	case err != nil:
	case route.ways() > 1:
		err = fmt.Errorf("the route to %s has more than one of Via, Command, ProxyCommand and Direct", e.login)
	case route.ways() == 0:
		e.route, err = e.configuredRoute(depth)
	}
	if err == nil && e.route.ProxyCommand != "" {
		e.route.ProxyCommand, err = e.login.expandProxy(e.route.ProxyCommand)
	}
	if asked.origin != fromOptions {
		e.login.network = e.route.network()
	}
	if e.login.Identity == "" {
		e.login.Identity = e.login.endpoint()
		if e.login.network != "" {
			e.login.Identity += " via " + e.login.network
			e.login.pinnedByAddress = route.ways() == 0 || asked.origin == fromConfig
		}
	}
	return err
}

// configuredRoute is the route of ~/.ssh/config.
func (e *Executor) configuredRoute(depth int) (Route, error) {
	settings := e.login.settings
	if settings.proxyCommand != "" {
		if settings.passesDescriptor {
			return Route{}, fmt.Errorf("ssh_config has ProxyUseFdpass for %s, which muster cannot use: give it a ProxyCommand that relays", e.login)
		}
		return Route{ProxyCommand: settings.proxyCommand}, nil
	}
	hops, err := e.login.jumps()
	if err != nil {
		return Route{}, err
	}
	if len(hops) == 0 {
		return Route{Direct: true}, nil
	}
	if depth == maxJumpDepth {
		return Route{}, fmt.Errorf("the ProxyJumps of ~/.ssh/config go round in a circle through %s", e.login)
	}
	var route Route
	for _, hop := range hops {
		jump := e.pool.executor(request{target: hop, origin: fromConfig}, route, depth+1)
		if jump.unusable != nil {
			return Route{}, jump.unusable
		}
		route = Route{Via: []*Executor{jump}}
	}
	return route, nil
}
