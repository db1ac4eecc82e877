package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// jumpHost is what is known of a machine that others are reached through.
type jumpHost struct {
	// hop is made when the machine's route is decided, unless that has a problem.
	hop *inventory.Hop
	// before is the first route block that names it, cut short before its name.
	before *Rule
	// behind is the route of the hosts that have no other bastion to choose.
	behind *inventory.Route
	// words are for choosing a bastion, and are made on first use.
	words []string
}

// applyRules gives each host its route block, and notes the jump hosts that
// those blocks name.
func (t *Table) applyRules() error {
	if t.input.Rule == nil {
		return nil
	}
	for _, m := range t.machines {
		if m.unlisted {
			continue
		}
		if err := t.applyRule(m); err != nil {
			return err
		}
	}
	for _, m := range t.machines {
		if m.rule == nil {
			continue
		}
		for i, name := range m.rule.Via {
			named := t.named(name)
			if named == nil {
				continue
			}
			if named.jump == nil {
				named.jump = &jumpHost{}
			}
			if named.jump.before == nil {
				named.jump.before = &Rule{Why: m.rule.Why + ", which names it as a jump host", Via: m.rule.Via[:i]}
			}
		}
	}
	for _, m := range t.machines {
		// An expression may well fail on a machine that was excluded. If it is a
		// jump host, it is then reached as if no block held.
		if m.unlisted && m.jump != nil && m.hasAddress() {
			_ = t.applyRule(m)
		}
	}
	return nil
}

func (t *Table) applyRule(m *machine) error {
	if t.input.Rule == nil {
		return nil
	}
	rule, err := t.input.Rule(m.host, m.departed || t.input.Recalled)
	if err != nil && m.departed {
		m.rule = &Rule{Problem: "it has left the state, and its route block needs what the state said of it"}
		return nil
	}
	m.rule = rule
	return err
}

// decide sets m.route.
func (t *Table) decide(m *machine) {
	if m.route != nil {
		return
	}
	m.deciding = true
	route := t.firstRoute(m)
	m.deciding = false
	if m.jump == nil {
		m.route = route
		return
	}
	// A jump host's route is its own, so that tellApart can give it an alias in place.
	m.route = new(*route)
	if !m.hasAddress() && len(route.Command) == 0 {
		m.route = &inventory.Route{Problem: "it has no address in the state"}
	}
	if m.route.Problem != "" {
		return
	}
	hop, err := t.hopOf(m, m.route)
	if err != nil {
		m.route = &inventory.Route{Problem: err.Error()}
		return
	}
	if hop.Address != m.resolver.Connection(m.host).Address {
		m.route.HostName = hop.Address
	}
	m.jump.hop = hop
	t.hops = append(t.hops, hop)
}

// firstRoute has the order of precedence.
func (t *Table) firstRoute(m *machine) *inventory.Route {
	if m.rule != nil {
		return t.followRule(m, m.rule)
	}
	own, found := findOwnProxy(m.resolver, m.host)
	if !found {
		return t.automaticRoute(m)
	}
	route, err := t.followOwnProxy(m, own)
	if err == nil {
		return route
	}
	fallback := *t.automaticRoute(m)
	fallback.Own = true
	t.notices.add(caveat, m, "muster cannot follow the proxy in the %s of HOSTS, since %v. Playbooks use it, but muster's own "+
		"connections and ssh-config take the route %q; a route block gives them all the same one", own.variable, err, &fallback)
	return &fallback
}

func (t *Table) automaticRoute(m *machine) *inventory.Route {
	named := t.gate != nil && t.input.Gate.Address != ""
	// A list that starts with an inner bastion does not say how that is reached.
	inner := m.bastion && m.isInner() && t.input.UseBastions && !named
	switch {
	case m.jump != nil && m.jump.before != nil && (len(m.jump.before.Via) > 0 || !inner):
		return t.followRule(m, m.jump.before)
	case m.host.Name == "localhost" && m.host.Address == "":
		return t.direct("its name")
	case named && m == t.gate:
		return t.direct("the bastion block, which names it")
	case named:
		return t.through([]*machine{t.gate}, "the bastion block's address")
	case len(t.bastions) == 0:
		return t.direct("")
	case !t.input.UseBastions:
		return t.direct("the configuration, which has no bastion block")
	case m.bastion:
		return t.reachBastion(m)
	}
	return t.throughBest(m, t.bastions)
}

// reachBastion sends a bastion that has no public address through one that has.
func (t *Table) reachBastion(m *machine) *inventory.Route {
	// A stopped machine gives up its public address, and is no deeper for that.
	if !m.isInner() || m.stopped {
		return t.direct("its role as a bastion")
	}
	outer := slices.DeleteFunc(slices.Clone(t.bastions), func(other *machine) bool {
		// A bastion with the same private address is in another network.
		return other.isInner() || !other.hasAddress() || other.host.PrivateIP == m.host.PrivateIP
	})
	if len(outer) == 0 {
		return t.direct("its role as a bastion")
	}
	return t.throughBest(m, outer)
}

// isInner reports whether the machine has only a private address.
func (m *machine) isInner() bool {
	return m.host.PublicIP == "" && m.host.PrivateIP != "" && m.resolver.Connection(m.host).Address == m.host.PrivateIP
}

func (t *Table) followRule(m *machine, rule *Rule) *inventory.Route {
	switch {
	case rule.Problem != "":
		return &inventory.Route{Problem: rule.Problem, Why: rule.Why}
	case len(rule.Command) > 0:
		return &inventory.Route{Command: rule.Command, Sensitive: rule.Sensitive, Why: rule.Why}
	case rule.Tunnel != "":
		return t.tunnel(m, rule)
	}
	// A jump host does not go through itself.
	via := rule.Via
	if i := slices.IndexFunc(via, func(name string) bool { return t.isCalled(m, name) }); i >= 0 {
		via = via[:i]
	}
	return t.shared(rule.Why+"\x00"+strings.Join(via, "\x00"), func() *inventory.Route {
		route := t.chain(via, rule.Why)
		route.Sensitive = rule.Sensitive
		return route
	})
}

func (t *Table) direct(why string) *inventory.Route {
	return t.shared(why, func() *inventory.Route { return &inventory.Route{Why: why} })
}

// through is the route by any one of some equal bastions.
func (t *Table) through(equals []*machine, why string) *inventory.Route {
	key := why
	for _, m := range equals {
		key += fmt.Sprintf(" %p", m)
	}
	return t.shared(key, func() *inventory.Route {
		route := &inventory.Route{Why: why}
		var problem string
		for _, m := range equals {
			hop, err := t.jumpThrough(m)
			if err != nil {
				problem = err.Error()
				continue
			}
			route.Via = append(route.Via, hop)
		}
		if len(route.Via) == 0 {
			route.Problem = problem
		}
		return route
	})
}

// shared lets the hosts that go the same way have one Route.
func (t *Table) shared(key string, build func() *inventory.Route) *inventory.Route {
	if t.routes[key] == nil {
		t.routes[key] = build()
	}
	return t.routes[key]
}
