package route

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// occupant is a machine at an address, by one route.
type occupant struct {
	hop *inventory.Hop
	// machine is nil for a jump host that is not some machine's own hop.
	machine *machine
}

// tellApart finds the machines that share an address. By different routes, each
// gets an alias. By the same route they cannot be told apart at all.
func (t *Table) tellApart() {
	for _, occupants := range t.crowdedAddresses() {
		byPort := map[int][]occupant{}
		for _, o := range occupants {
			port := cmp.Or(o.hop.Port, 22)
			byPort[port] = append(byPort[port], o)
		}
		for _, together := range byPort {
			giveAliases(together)
			t.findTwins(together)
			findHeirs(together)
		}
	}
	// A command that does not name its host leads everyone to one machine.
	var commanded []occupant
	for _, m := range t.machines {
		if m.route != nil && len(m.route.Command) > 0 && m.usesSSH() {
			commanded = append(commanded, occupant{&inventory.Hop{Host: m.host, Route: m.route}, m})
		}
	}
	t.findTwins(commanded)
	findHeirs(commanded)
	t.retireCommands(commanded)
}

// retireCommands takes from a departed machine a command that now leads to
// another, as one does that names a host which was replaced.
func (t *Table) retireCommands(commanded []occupant) {
	t.formerWays = map[*machine]string{}
	inUse := map[string]bool{}
	for _, o := range commanded {
		if !o.machine.departed {
			inUse[routeKey(o.hop.Route)] = true
		}
	}
	for _, o := range commanded {
		if key := routeKey(o.hop.Route); o.machine.departed && inUse[key] {
			o.machine.route = &inventory.Route{Problem: "it has left the state, and its command leads to another machine"}
			t.formerWays[o.machine] = key
		}
	}
}

// Way is the same for two hosts if the same sshd would answer for both.
func (t *Table) Way(host *inventory.Host) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.machineOf(host)
	hop, err := t.login(m)
	if err != nil {
		return cmp.Or(t.formerWays[m], "none for "+host.Identity()+" "+host.Incarnation)
	}
	if len(hop.Route.Command) > 0 {
		return routeKey(hop.Route)
	}
	return hopKey(hop)
}

func (m *machine) usesSSH() bool { return inventory.OverSSH(m.resolver.Connection(m.host).Plugin) }

// crowdedAddresses gives the occupants of each address that has several. A jump
// host counts at the address that is dialled, and at the one that Ansible has.
func (t *Table) crowdedAddresses() map[string][]occupant {
	// Sorted hashes find the repeated addresses in a fraction of a map's memory.
	seed := maphash.MakeSeed()
	hashes := make([]uint64, 0, len(t.machines)+len(t.hops))
	for _, m := range t.machines {
		if address := m.ansibleAddress(); address != "" {
			hashes = append(hashes, maphash.String(seed, address))
		}
	}
	for _, hop := range t.hops {
		if !t.isOwnAddress(hop) {
			hashes = append(hashes, maphash.String(seed, hop.Address))
		}
	}
	slices.Sort(hashes)
	repeated := map[uint64]bool{}
	for i := 1; i < len(hashes); i++ {
		if hashes[i] == hashes[i-1] {
			repeated[hashes[i]] = true
		}
	}
	if len(repeated) == 0 {
		return nil
	}

	crowded := map[string][]occupant{}
	for _, m := range t.machines {
		address := m.ansibleAddress()
		if address == "" || !repeated[maphash.String(seed, address)] {
			continue
		}
		if hop, err := t.login(m); err == nil {
			crowded[address] = append(crowded[address], occupant{hop, m})
		}
	}
	for _, hop := range t.hops {
		if repeated[maphash.String(seed, hop.Address)] {
			crowded[hop.Address] = append(crowded[hop.Address], occupant{hop: hop})
		}
	}
	return crowded
}

// ansibleAddress is empty for a machine that ssh is never given.
func (m *machine) ansibleAddress() string {
	if m.route == nil || m.route.Problem != "" {
		return ""
	}
	own := m.resolver.Connection(m.host)
	// A run gives a name under .invalid to a removed host that must not be dialled.
	if !inventory.OverSSH(own.Plugin) || strings.HasSuffix(own.Address, ".invalid") {
		return ""
	}
	return own.Address
}

// isOwnAddress reports whether the hop is a bastion at the address that Ansible has for it.
func (t *Table) isOwnAddress(hop *inventory.Hop) bool {
	return slices.ContainsFunc(t.bastions, func(m *machine) bool { return m.jump.hop == hop && m.ansibleAddress() == hop.Address })
}

func giveAliases(together []occupant) {
	first := together[0].hop
	sameMachine := func(o occupant) bool { return o.hop.Host != nil && o.hop.Host == first.Host }
	sameWay := func(o occupant) bool { return hopKey(o.hop) == hopKey(first) }
	if all(together, sameMachine) || all(together, sameWay) {
		return
	}
	for _, o := range together {
		route := o.hop.Route
		if m := o.machine; m != nil && m.jump == nil {
			// Other hosts have this route too.
			route = new(*route)
			m.route = route
		}
		if o.hop.Host != nil {
			route.Alias = o.hop.Host.Name
		} else {
			route.Alias = "jump-" + digest(hopKey(o.hop))
		}
	}
}

func all(occupants []occupant, test func(occupant) bool) bool {
	return !slices.ContainsFunc(occupants, func(o occupant) bool { return !test(o) })
}

// findTwins marks the machines that one way leads to, though the state says that
// they differ. Two names for one machine are fine, and so is an address that a
// stopped or departed machine has handed on.
func (t *Table) findTwins(together []occupant) {
	byWay := map[string][]*machine{}
	for _, o := range together {
		m := o.machine
		if m == nil || m.departed || m.stopped || m.unlisted {
			continue
		}
		for _, way := range ways(o.hop) {
			seen := byWay[way]
			if i := slices.IndexFunc(seen, func(other *machine) bool { return t.differ(other, m) }); i >= 0 {
				m.twin = seen[i]
				seen[i].twin = cmp.Or(seen[i].twin, m)
			} else if !slices.ContainsFunc(seen, func(other *machine) bool { return isNamesake(other, m) }) {
				byWay[way] = append(seen, m)
			}
		}
	}
}

// isNamesake reports whether the state has nothing by which to tell two hosts apart.
func isNamesake(a, b *machine) bool { return a.host.Source == b.host.Source && haveOneID(a, b) }

func haveOneID(a, b *machine) bool {
	return a.host.Incarnation == b.host.Incarnation && a.host.ID == b.host.ID
}

func (m *machine) hasID() bool { return m.host.Incarnation != "" || m.host.ID != "" }

// differ reports whether the state says that two hosts are different machines.
// Outputs often give no id, and then only the hosts' sites can tell.
func (t *Table) differ(a, b *machine) bool {
	if a.hasID() && b.hasID() {
		return !haveOneID(a, b)
	}
	if a.host.Source == b.host.Source || !a.isInner() || !b.isInner() {
		return false
	}
	first := t.entrancesOf(a.host.Source)
	second := t.entrancesOf(b.host.Source)
	shared := slices.ContainsFunc(first, func(address string) bool { return slices.Contains(second, address) })
	return len(first) > 0 && len(second) > 0 && !shared
}

// entrancesOf lists the addresses of a source's bastions.
func (t *Table) entrancesOf(source string) []string {
	var addresses []string
	for _, m := range t.bastions {
		if m.host.Source == source && m.host.Address != "" {
			addresses = append(addresses, cmp.Or(m.host.PublicIP, m.host.Address))
		}
	}
	return addresses
}

// findHeirs marks the stopped machines whose way leads to one that is running.
// With no pin to refuse its key, that one would take their steps.
func findHeirs(together []occupant) {
	running := map[string]*machine{}
	for _, o := range together {
		if m := o.machine; m != nil && !m.departed && !m.stopped && m.hasID() {
			for _, way := range ways(o.hop) {
				running[way] = m
			}
		}
	}
	for _, o := range together {
		m := o.machine
		if m == nil || !m.stopped || m.unlisted {
			continue
		}
		for _, way := range ways(o.hop) {
			if other := running[way]; other != nil && !haveOneID(m, other) {
				m.heir = other
			}
		}
	}
}

func handedOn(m *machine) string {
	return "it is stopped, and " + m.heir.host.Name + " would answer in its place"
}

// Twins names each pair of different machines that one way leads to.
func (t *Table) Twins() []string {
	var pairs []string
	told := map[*machine]bool{}
	for _, m := range t.machines {
		if m.twin != nil && !told[m.twin] {
			told[m] = true
			pairs = append(pairs, m.host.Name+" and "+m.twin.host.Name)
		}
	}
	return pairs
}

func (t *Table) clash(m *machine) string {
	where := "are both reached by the route " + strconv.Quote(m.route.String())
	fix := "make the command name its host"
	if hop, err := t.login(m); err == nil && len(m.route.Command) == 0 {
		if m.host.ShownAddress() != inventory.Masked {
			where += " at " + endpoint(hop)
		}
		fix = "give each its own way with a route block, or exclude one"
		if !t.input.UseBastions && len(t.bastions) > 1 {
			fix = `add bastion { mode = "jump" }, so that each goes through its own bastion`
		}
	}
	return fmt.Sprintf("%s and %s are different machines, but %s, so a step could run on the wrong one; %s", m.host.Name, m.twin.host.Name, where, fix)
}

// ways has one key for each of the equal ways to a machine.
func ways(hop *inventory.Hop) []string {
	route := hop.Route
	if len(route.Command) > 0 {
		return []string{routeKey(route)}
	}
	if len(route.Via) == 0 {
		return []string{hopKey(hop)}
	}
	keys := make([]string, len(route.Via))
	for i, jump := range route.Via {
		keys[i] = hopKey(jump) + " > " + endpoint(hop)
	}
	return keys
}

// hopKey is equal for two hops that lead to the same sshd in the same way.
func hopKey(hop *inventory.Hop) string { return routeKey(hop.Route) + " > " + endpoint(hop) }

func routeKey(route *inventory.Route) string {
	jumps := make([]string, len(route.Via))
	for i, hop := range route.Via {
		jumps[i] = hopKey(hop)
	}
	slices.Sort(jumps)
	return fmt.Sprintf("(%s)%q%q", strings.Join(jumps, " | "), route.Command, route.ProxyCommand)
}

func endpoint(hop *inventory.Hop) string {
	return net.JoinHostPort(hop.Address, strconv.Itoa(cmp.Or(hop.Port, 22)))
}

// digest is short enough for the name of a socket.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}
