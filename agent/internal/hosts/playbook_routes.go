package hosts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/provision/ssh"
)

// translation turns muster's routes into Ansible's. They differ in where they
// start, and in where the keys are.
type translation struct {
	session *Session
	table   *route.Table
	// answering has the jump hosts that have just been logged in to.
	answering map[*ssh.Executor]bool
	// localUser is who ssh logs in as when nothing says. It is empty for a pod, whose user is another.
	localUser string

	settings ansible.SSH
	routes   map[*inventory.Route]*inventory.Route
	hops     map[*inventory.Hop]*inventory.Hop
	// passedBy are the jump hosts that ssh will come to by itself.
	passedBy []ansible.HostRoute
	// err is the first failure to put a key where Ansible runs.
	err error
}

// addRoutes gives Ansible the routes and logins that muster uses itself, and the
// inventory that goes with them. Keys and passwords go to the bastion only when
// the operator has asked for that.
func (r *playbookRun) addRoutes(ctx context.Context) error {
	s := r.session
	table, err := r.routedInventory.routes()
	if err != nil {
		return err
	}
	inv := r.routedInventory.Clone()
	overruled := table.WriteForPlaybook(inv)
	t := &translation{
		session: s, table: table, answering: r.answering,
		routes: map[*inventory.Route]*inventory.Route{}, hops: map[*inventory.Hop]*inventory.Hop{},
	}
	if me, err := user.Current(); err == nil && !s.inPod() {
		t.localUser = me.Username
	}
	t.settings.Login, t.err = s.ansibleLogin(ctx, "key", s.access.SSH.Login)
	t.settings.JumpPasswords = map[*inventory.Hop]string{}
	if all := inv.Group(inventory.All); s.sharesCredentials() && (all == nil || all.Vars["ansible_password"] == nil) {
		t.settings.Password = s.access.SSH.Password
	}
	if through := table.ThroughGate(); through != nil && !s.onBastion() {
		t.settings.Otherwise = t.route(ctx, through)
	}
	for _, host := range inv.Hosts {
		if own := table.Resolver().Connection(host); inventory.OverSSH(own.Plugin) {
			way := t.host(ctx, host, own.Address)
			way.Overrules = overruled[host.Name]
			t.settings.Hosts = append(t.settings.Hosts, way)
		}
	}
	t.settings.Hosts = append(t.settings.Hosts, t.passedBy...)
	r.playbook.SSH = t.settings
	r.translation = t
	if t.err != nil {
		return t.err
	}
	return s.putPlaybookInventory(ctx, inv)
}

func (s *Session) putPlaybookInventory(ctx context.Context, inv *inventory.Inventory) error {
	var text bytes.Buffer
	if err := format.INI(&text, inv); err != nil {
		return err
	}
	return s.run.Load().once(playbookInventoryFile, digest(text.String()), func() error {
		if err := s.control.Put(ctx, s.staged(playbookInventoryFile), &text, 0o600); err != nil {
			return fmt.Errorf("write the inventory on %s: %w", s.control.name, err)
		}
		return nil
	})
}

func (t *translation) host(ctx context.Context, host *inventory.Host, address string) ansible.HostRoute {
	s := t.session
	arguments, _ := t.table.Resolver().Setting(host, "ansible_ssh_args")
	way := ansible.HostRoute{Name: host.Name, Address: address, KeyName: address, Arguments: arguments.Value}
	hop, err := t.table.Login(host)
	if err != nil {
		way.Route = &inventory.Route{Problem: inventory.Printable(err.Error())}
		return way
	}
	machine := s.executorOf(t.table, hop)
	resolved := machine.Resolved()
	way.KeyName = keyName(resolved)
	if hop.Bastion {
		way.Login = loginOf(t.hop(ctx, hop))
	}
	// These go in ssh_config, where remote_user and variables overrule them.
	if login := host.Login; login != nil && login.User != "" && hop.User == "" {
		way.User = resolved.User
	}
	if login := host.Login; login != nil && login.Port != 0 && hop.Port == 0 {
		way.Port = resolved.Port
	}

	if s.inPod() && !hop.Bastion && s.nameOfKey(s.keyOf(hop)) != "key" {
		// The host's variable names a file that the pod lacks, and ssh goes on to this one.
		own := t.hop(ctx, hop)
		way.KeyFile = own.KeyFile
		way.CertificateFile = own.CertificateFile
	}

	switch {
	case s.elsewhere():
		rest := hop.Route
		if s.onBastion() {
			rest = t.table.FromGate(host)
		}
		way.Route = t.route(ctx, rest)
		// What ~/.ssh/config says here goes along, so that Ansible dials the very
		// address and port whose key is pinned.
		if resolved.Address != hop.Address && (s.inPod() || machine != s.gate || hop.Address == address) {
			way.Route = new(*way.Route)
			way.Route.HostName = resolved.Address
		}
		if hop.Port == 0 && resolved.Port != 22 {
			way.Port = resolved.Port
		}
		if hop.User == "" && resolved.User != t.localUser {
			way.User = resolved.User
		}
	case hop.Route.HostName != "":
		// ssh looks a host up in ~/.ssh/config by the address that it is given. Only
		// as a jump host is this one given the address that muster dials.
		way.Route = &inventory.Route{Via: []*inventory.Hop{t.hop(ctx, hop)}, Alias: hop.Route.Alias}
	default:
		way.Route = t.route(ctx, hop.Route)
		if t.settings.Otherwise != nil && (hop.Route.IsDirect() || hop.Route.Own) {
			t.passBy(machine.Route().Via)
		}
	}
	return way
}

// passBy keeps the route of unknown hosts away from the jump hosts that
// ~/.ssh/config or a variable names, since ssh asks for those as for any host.
func (t *translation) passBy(jumpHosts []*ssh.Executor) {
	for _, jump := range jumpHosts {
		resolved := jump.Resolved()
		for _, address := range []string{resolved.Name, resolved.Address} {
			if !slices.ContainsFunc(t.passedBy, func(known ansible.HostRoute) bool { return known.Address == address }) {
				t.passedBy = append(t.passedBy, ansible.HostRoute{Address: address, KeyName: address, Route: &inventory.Route{}})
			}
		}
		t.passBy(jump.Route().Via)
	}
}

// keyName is the name under which the pins list a machine.
func keyName(resolved ssh.Target) string {
	return cmp.Or(resolved.HostKeyAlias, knownhosts.Normalize(net.JoinHostPort(resolved.Address, strconv.Itoa(resolved.Port))))
}

func loginOf(hop *inventory.Hop) ansible.Login {
	return ansible.Login{User: hop.User, Port: hop.Port, KeyFile: hop.KeyFile, CertificateFile: hop.CertificateFile}
}

// route puts first the one of several equal jump hosts that is known to answer.
func (t *translation) route(ctx context.Context, way *inventory.Route) *inventory.Route {
	if len(way.Via) == 0 {
		return way
	}
	if t.routes[way] == nil {
		translated := *way
		translated.Via = nil
		for _, hop := range way.Via {
			location := len(translated.Via)
			if t.answering[t.session.executorOf(t.table, hop)] {
				location = 0
			}
			translated.Via = slices.Insert(translated.Via, location, t.hop(ctx, hop))
		}
		t.routes[way] = &translated
	}
	return t.routes[way]
}

func (t *translation) hop(ctx context.Context, hop *inventory.Hop) *inventory.Hop {
	if t.hops[hop] != nil {
		return t.hops[hop]
	}
	s := t.session
	target := s.target(t.table, hop)
	translated := *hop
	translated.Route = t.route(ctx, hop.Route)
	var login ansible.Login
	if key := (config.Login{Key: []byte(target.Key), KeyFile: target.KeyFile, CertificateFile: target.CertificateFile}); hasKey(key) || !s.onBastion() {
		var err error
		login, err = s.ansibleLogin(ctx, s.nameOfKey(key), key)
		t.err = cmp.Or(t.err, err)
	}
	translated.KeyFile = login.KeyFile
	translated.CertificateFile = login.CertificateFile
	if s.elsewhere() || target.DefaultUser != "" || target.DefaultPort != 0 {
		resolved := s.pool.Routed(target, ssh.Route{Direct: true}).Resolved()
		if s.elsewhere() {
			translated.Address = resolved.Address
		}
		translated.User = resolved.User
		translated.Port = resolved.Port
	}
	if target.Password != "" && s.sharesCredentials() {
		t.settings.JumpPasswords[&translated] = target.Password
	}
	t.hops[hop] = &translated
	return &translated
}

// refuseUnreachable stops a playbook on the bastion, or in a pod, that could not get
// to its hosts from there. Call it once the playbook's files are in place.
func (r *playbookRun) refuseUnreachable(ctx context.Context) error {
	const mostNames = 5
	s := r.session
	if !s.elsewhere() {
		return nil
	}
	needs := needsOf(r.task)
	hosts := r.routedInventory.ByName()
	var routes []*inventory.Route
	behind := map[*inventory.Route][]string{}
	first := map[string]*inventory.Route{}
	for _, way := range r.playbook.SSH.Hosts {
		// A host that muster cannot reach either fails by itself, and may be tolerated.
		host := hosts[way.Name]
		if host == nil || !needs(host) || r.unreachable[way.Name] != nil || way.Route.Own || way.Route.IsDirect() {
			continue
		}
		// A pod has been searched for the program of a route that is a command.
		if s.inPod() && len(way.Route.Via) == 0 {
			continue
		}
		text := way.Route.String()
		if first[text] == nil {
			first[text] = way.Route
			routes = append(routes, way.Route)
		}
		behind[first[text]] = append(behind[first[text]], way.Name)
	}
	for _, way := range routes {
		names := prose.List(behind[way], mostNames)
		if way.Problem != "" {
			return fmt.Errorf(`Ansible cannot reach %s: %s; set mode = "jump" in the bastion block`, names, way.Problem) //nolint:staticcheck // a name
		}
		if err := r.playbook.TryJump(ctx, s.control, way); err != nil {
			fix := `set mode = "jump" in the bastion block to run Ansible here`
			if !s.copiesCredentials() {
				fix += `, or credentials = "copy" if the bastion only lacks the key`
			}
			if s.inPod() {
				fix = "let the runner's pods reach that jump host, and name its key in the ssh or bastion block"
			}
			return fmt.Errorf("the route to %s is %s, which %s cannot take: %w; %s", names, way, s.control.name, err, fix)
		}
	}
	return nil
}
