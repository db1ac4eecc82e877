// Package route decides how each host is reached. muster's own connections, its
// playbooks, and every inventory and ssh-config that it writes ask one Table.
//
// It does no I/O. The last resort, ~/.ssh/config, is left to whoever dials.
package route

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/inventory"
)

// Input is all that routes depend on.
type Input struct {
	// Inventory has the hosts to route. Current is what the state holds now, if
	// that is another: a run also works on hosts that have left the state.
	Inventory, Current *inventory.Inventory
	// Unlisted are the machines of the state that Current leaves out.
	Unlisted []*inventory.Host
	// Stopped has the machines of Current and Unlisted that are not running.
	Stopped map[*inventory.Host]bool
	// Recalled is set when Current is from the journal, and the state is not at hand.
	Recalled bool
	Files    inventory.VarFiles

	// Rule, which may be nil, gives the first route block that holds for a host,
	// or nil. It is told when the state does not have the host.
	Rule func(host *inventory.Host, departed bool) (*Rule, error)
	// Login is the ssh block's, and BastionLogin what the bastion block overrides.
	Login, BastionLogin Login
	// StateLogins come below both.
	StateLogins StateLogins
	// Gate is the bastion block's own bastion, or nil.
	Gate *Gate
	// UseBastions sends hosts through the bastions of the state.
	UseBastions bool
}

// Rule is what a route block says of one host. With no Command, Tunnel or
// Problem it is Via, which is empty for a direct route.
type Rule struct {
	// Why names the block.
	Why string
	// Via has hosts' names or [USER@]ADDRESS[:PORT], the outermost first.
	Via       []string
	Command   []string
	Sensitive bool
	// Tunnel is one of Tunnels. Project is the machine's, for Google's tunnel.
	Tunnel, Project string
	// Problem is why the block cannot be used for this host.
	Problem string
}

// Login is the part of a login that is no secret.
type Login struct {
	User                     string
	Port                     int
	KeyFile, CertificateFile string
}

// Gate is the bastion that a bastion block names or defaults to.
type Gate struct {
	// Address is empty unless the block names one, which then serves every host.
	Address string
	// Host is one of Current or Unlisted, or nil if no machine has the address.
	Host *inventory.Host
	// RunsAnsible is set unless the bastion is only a jump host.
	RunsAnsible bool
}

// Table has the route of every host. It is safe for concurrent use.
type Table struct {
	// Warnings are about guesses, and hosts that cannot be reached.
	Warnings []string
	// Guesses are those of the Warnings that are about a guess.
	Guesses []string
	// Caveats are about routes that Ansible can follow and muster cannot.
	Caveats []string
	// FromState names the variables that Write took from the logins in the state.
	FromState []string
	// FromBlock has the variables that Write gave the group all from the ssh block.
	FromBlock inventory.Vars

	input    Input
	resolver *inventory.Resolver
	// machines starts with one for each host of the input's Inventory, in order.
	machines []*machine
	bastions []*machine
	gate     *machine
	// formerWays has the Way of each departed machine whose route was taken from it.
	formerWays map[*machine]string

	// mu guards the rest, since a host from another inventory is routed on demand.
	mu     sync.Mutex
	byName map[string]*machine
	// routes and strangers let hosts share routes, and jump hosts that are only an address.
	routes    map[string]*inventory.Route
	strangers map[string]*inventory.Hop
	// hops are all the jump hosts that were made, in order.
	hops []*inventory.Hop
	// fromGate has what FromGate made of each route.
	fromGate map[*inventory.Route]*inventory.Route
	// groupsOf has the names of each host's groups, and is made on first use.
	groupsOf map[string]string
	notices  notices
}

// machine is a host while its route is decided.
type machine struct {
	host     *inventory.Host
	resolver *inventory.Resolver
	rule     *Rule
	route    *inventory.Route
	// jump is nil for a machine that no other is reached through.
	jump *jumpHost
	// twin is another machine at the same address, port and route.
	twin *machine
	// heir is the running machine that a stopped one's address and route lead to.
	heir *machine
	// groups are names that help in choosing its bastion.
	groups string

	bastion, unlisted, departed, stopped bool
	// deciding is set while its route is worked out, which shows a circle.
	deciding bool
}

// New decides every route. Its errors are those of input.Rule.
func New(input Input) (*Table, error) {
	input.Current = cmp.Or(input.Current, input.Inventory)
	t := &Table{
		input: input, resolver: inventory.NewResolver(input.Inventory, input.Files),
		routes: map[string]*inventory.Route{}, strangers: map[string]*inventory.Hop{},
		fromGate: map[*inventory.Route]*inventory.Route{},
	}
	t.findBastions(t.listMachines())
	if err := t.applyRules(); err != nil {
		return nil, err
	}
	for _, m := range t.machines {
		if !m.unlisted || m == t.gate {
			t.decide(m)
		}
	}
	t.guardLeftOut()
	t.tellApart()
	t.report()
	return t, nil
}

// listMachines fills in t.machines, and returns the machine of each host of
// Current and Unlisted, in their order.
func (t *Table) listMachines() (present []*machine) {
	in := t.input
	resolver := t.resolver
	if in.Current != in.Inventory {
		resolver = inventory.NewResolver(in.Current, in.Files)
	}
	hosts := append(slices.Clip(in.Current.Hosts), in.Unlisted...)
	storage := make([]machine, len(hosts))
	present = make([]*machine, len(hosts))
	for i, host := range hosts {
		storage[i] = machine{host: host, resolver: resolver, unlisted: i >= len(in.Current.Hosts), stopped: in.Stopped[host]}
		present[i] = &storage[i]
	}
	if in.Current == in.Inventory {
		t.machines = present
		return present
	}

	paired := make([]bool, len(hosts))
	for i, match := range inventory.Match(hosts, in.Inventory.Hosts) {
		host := in.Inventory.Hosts[i]
		if match < 0 || !inventory.SameMachine(hosts[match], host) {
			t.machines = append(t.machines, &machine{host: host, resolver: t.resolver, departed: true})
			continue
		}
		paired[match] = true
		t.machines = append(t.machines, present[match])
	}
	for i, m := range present {
		if !paired[i] {
			t.machines = append(t.machines, m)
		}
	}
	return present
}

// findBastions lists the group's members, or else the hosts with the role, and
// then the bastions that are not in Current.
func (t *Table) findBastions(present []*machine) {
	members := t.input.Current.Members(inventory.Bastions)
	place := func(m *machine) int { return slices.Index(members, m.host) }
	for _, m := range present {
		if place(m) >= 0 {
			t.bastions = append(t.bastions, m)
		}
		if gate := t.input.Gate; gate != nil && gate.Host == m.host {
			t.gate = m
		}
	}
	slices.SortFunc(t.bastions, func(a, b *machine) int { return place(a) - place(b) })
	for _, m := range t.machines {
		if slices.Contains(m.host.Roles, inventory.Bastions) && (len(members) == 0 || m.unlisted || m.departed) {
			t.bastions = append(t.bastions, m)
		}
	}
	if !slices.ContainsFunc(t.bastions, (*machine).hasAddress) {
		t.bastions = nil
	}
	if gate := t.input.Gate; gate != nil && t.gate == nil && gate.Address != "" {
		// The key is that of the release's pins.
		host := &inventory.Host{Name: gate.Address, Key: "bastion " + gate.Address, Address: gate.Address}
		t.gate = &machine{host: host, resolver: inventory.NewResolver(&inventory.Inventory{}, inventory.VarFiles{}), unlisted: true}
		t.machines = append(t.machines, t.gate)
	}
	for _, m := range append(slices.Clip(t.bastions), t.gate) {
		if m != nil {
			m.bastion = true
			m.jump = &jumpHost{}
		}
	}

	// A run's inventory may give a host other variables or another address. A
	// bastion keeps those of the state, since others are reached through it.
	for i, host := range t.input.Inventory.Hosts {
		if m := t.machines[i]; !m.bastion {
			m.host = host
			m.resolver = t.resolver
			m.unlisted = false
		}
	}
}

func (m *machine) hasAddress() bool { return m.host.Address != "" || !m.unlisted }

// named returns the machine with that inventory name, or nil. A host of the
// input's Inventory comes before a namesake.
func (t *Table) named(name string) *machine {
	if t.byName == nil {
		t.byName = make(map[string]*machine, len(t.machines))
		for i, m := range slices.Backward(t.machines) {
			if i < len(t.input.Inventory.Hosts) {
				t.byName[t.input.Inventory.Hosts[i].Name] = m
			}
			t.byName[m.host.Name] = m
		}
	}
	return t.byName[name]
}

// machineOf also takes a copy of a host, and a host that the table has not seen.
func (t *Table) machineOf(host *inventory.Host) *machine {
	if m := t.named(host.Name); m != nil && m.host.Source == host.Source && m.host.Instance() == host.Instance() {
		t.decide(m)
		return m
	}
	m := &machine{host: host, resolver: t.resolver, departed: true}
	// The rule's error becomes the problem of a departed host.
	_ = t.applyRule(m)
	t.decide(m)
	return m
}

// Resolver gives the variables of the input's Inventory.
func (t *Table) Resolver() *inventory.Resolver { return t.resolver }

// Route is the route of a host, which may have a Problem.
func (t *Table) Route(host *inventory.Host) *inventory.Route {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.machineOf(host).route
}

// Login is the host as the last hop of its route. With an error, the host must
// not be dialled.
func (t *Table) Login(host *inventory.Host) (*inventory.Hop, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.machineOf(host)
	if m.twin != nil {
		return nil, &Error{message: t.clash(m), Ambiguous: true}
	}
	if m.heir != nil {
		return nil, &Error{message: fmt.Sprintf("there is no route to %s: %s", m.host.Name, handedOn(m))}
	}
	return t.login(m)
}

func (t *Table) login(m *machine) (*inventory.Hop, error) {
	if m.route.Problem != "" {
		return nil, &Error{message: fmt.Sprintf("there is no route to %s: %s", m.host.Name, m.route.Problem)}
	}
	if m.jump != nil {
		return m.jump.hop, nil
	}
	hop, err := t.hopOf(m, m.route)
	if err != nil {
		return nil, &Error{message: fmt.Sprintf("%s: %v", m.host.Name, err)}
	}
	return hop, nil
}

// Gate is the bastion of the bastion block. It is nil when there is none.
func (t *Table) Gate() (*inventory.Hop, error) {
	if t.gate == nil {
		return nil, nil
	}
	if t.gate.twin != nil {
		return nil, &Error{message: t.clash(t.gate), Ambiguous: true}
	}
	return t.login(t.gate)
}

// Error says why a host must not be dialled. Trying again does not mend it.
type Error struct {
	message string
	// Ambiguous is set when the host's route leads to another machine as well.
	Ambiguous bool
}

func (e *Error) Error() string { return e.message }
