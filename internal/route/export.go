package route

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
)

// defaultArguments are Ansible's ssh_args when nothing sets them.
const defaultArguments = "-C -o ControlMaster=auto -o ControlPersist=60s"

const controlPath = "ansible_control_path"

// Export says what is written into an inventory that leaves the process.
type Export struct {
	// Routes writes each host's route, and Logins the ssh and bastion blocks.
	Routes, Logins bool
	// OnGate is for an inventory that is used on the bastion where Ansible runs.
	// Routes then start there, and no file of this machine is named.
	OnGate bool
}

// Write puts routes and logins into the input's Inventory, or into a clone of
// it, as Ansible's variables. If it is given the original, the table is of no
// more use afterwards.
func (t *Table) Write(inv *inventory.Inventory, export Export) {
	if export.Routes {
		t.writeRoutes(inv, export)
	}
	if export.Logins {
		t.writeLogins(inv, export)
	}
}

func (t *Table) writeRoutes(inv *inventory.Inventory, export Export) {
	// Hosts that have a route in common, and no other variable, share one map.
	type way struct {
		route *inventory.Route
		ipv6  bool
	}
	type written struct {
		route   *inventory.Route
		jump    *inventory.Jump
		options string
		vars    inventory.Vars
	}
	known := map[way]written{}
	for i, host := range inv.Hosts {
		m := t.machines[i]
		own := t.resolver.Connection(host)
		if !inventory.OverSSH(own.Plugin) {
			continue
		}
		key := way{m.route, strings.Contains(own.Address, ":")}
		w, isKnown := known[key]
		if !isKnown {
			w.route = m.route
			if export.OnGate {
				w.route = t.FromGate(host)
			}
			w.jump = soleJump(w.route)
			w.options = sshOptions(w.route, own.Address)
			w.vars = inventory.Vars{commonArguments: withOptions(nil, w.options, w.route)}
			known[key] = w
		}
		host.Route = w.route
		host.Jump = w.jump
		changes := t.withoutOverruledProxies(host, w.route)
		if w.route.Alias != "" {
			// Ansible names a socket after the address, the port and the user alone.
			changes = laid(changes, inventory.Vars{controlPath: "%(directory)s/" + digest(host.Identity()+host.Incarnation) + "-%%r-%%p"})
		}
		_, hasArguments := t.resolver.Setting(host, commonArguments)
		if w.options != "" && !hasArguments && len(host.Vars)+len(changes) == 0 {
			host.Vars = w.vars
			continue
		}
		host.Vars = laid(host.Vars, changes)
		if w.options != "" || t.keepsProxy(host, w.route) {
			t.addOptions(host, w.route, w.options)
		}
	}
}

// Sets reports whether Write gives that variable to a host with the route.
func Sets(route *inventory.Route, variable string) bool {
	if variable == controlPath {
		return route.Alias != ""
	}
	return variable == commonArguments && sshOptions(route, "") != ""
}

// sshOptions are those that lead ssh along a route.
func sshOptions(route *inventory.Route, address string) string {
	var options []string
	if route.HostName != "" {
		options = append(options, "-o HostName="+route.HostName)
	}
	if route.Alias != "" {
		options = append(options, "-o HostKeyAlias="+route.Alias)
	}
	if route.Own || route.IsDirect() {
		return strings.Join(options, " ")
	}
	if jumps, ok := sshargs.ProxyJump(route); ok {
		return strings.Join(append(options, "-o ProxyJump="+jumps), " ")
	}
	options = append(options, "-o ProxyCommand="+sshargs.Quote(sshargs.ProxyCommand(route, address, sshargs.Plain)))
	// ssh takes the first proxy. The second is for the programs that have always
	// read a host's bastion from this option.
	if jump := soleJump(route); jump != nil {
		options = append(options, "-o ProxyJump="+jump.String())
	}
	return strings.Join(options, " ")
}

// soleJump is nil unless the route is one jump host that muster chose.
func soleJump(route *inventory.Route) *inventory.Jump {
	if route.Own || len(route.Via) != 1 || !route.Via[0].Route.IsDirect() {
		return nil
	}
	hop := route.Via[0]
	if hop.User != "" && !inventory.ValidUser(hop.User) {
		return nil
	}
	jump := &inventory.Jump{Address: hop.Address, User: hop.User, Port: hop.Port}
	if hop.Host != nil && hop.Route.HostName == "" {
		jump.Name = hop.Host.Name
	}
	return jump
}

// WriteForPlaybook is Write for muster's own playbooks, which learn of routes and
// logins from their ssh_config and ansible.cfg. It writes only what those cannot
// overrule. It returns the hosts that keep a proxy which is not their route.
func (t *Table) WriteForPlaybook(inv *inventory.Inventory) (keeping map[string]bool) {
	keeping = map[string]bool{}
	bastions := loginVars(t.input.BastionLogin, Export{OnGate: true})
	for i, host := range inv.Hosts {
		m := t.machines[i]
		if m.bastion {
			host.Vars = laid(host.Vars, bastions)
		}
		host.Vars = laid(host.Vars, t.withoutOverruledProxies(host, m.route))
		if t.keepsProxy(host, m.route) {
			keeping[host.Name] = true
		}
	}
	return keeping
}

// withoutOverruledProxies gives the host's variables that name a proxy which is
// not its route, with that proxy taken out.
func (t *Table) withoutOverruledProxies(host *inventory.Host, route *inventory.Route) inventory.Vars {
	if route.Own {
		return nil
	}
	var changes inventory.Vars
	for _, variable := range argumentVariables {
		own, found := proxyInVariable(t.resolver, host, variable)
		if !found {
			continue
		}
		_, rest, err := sshargs.CutProxy(own.text)
		if err != nil || own.template {
			// The proxy cannot be told from the rest.
			rest = ""
		}
		var value any = rest
		if own.sensitive {
			value = inventory.Secret{Value: rest}
		}
		changes = laid(changes, inventory.Vars{variable: value})
	}
	return changes
}

// keepsProxy reports whether a host_vars file, which no inventory can overrule,
// names a proxy that is not the host's route.
func (t *Table) keepsProxy(host *inventory.Host, route *inventory.Route) bool {
	if route.Own {
		return false
	}
	_, found := findOwnProxy(t.resolver, host)
	return found
}

// addOptions puts options after the operator's own. Where those cannot be added
// to, it puts them in the variable that comes before all others.
func (t *Table) addOptions(host *inventory.Host, route *inventory.Route, options string) {
	common, isSet := t.resolver.Setting(host, commonArguments)
	closed := isSet && common.InFile && (common.Group == "" || common.Value == nil)
	if !closed && !t.keepsProxy(host, route) {
		host.Vars = laid(host.Vars, inventory.Vars{commonArguments: withOptions(common.Value, options, route)})
		return
	}
	if route.IsDirect() && !route.Own {
		options += " -o ProxyJump=none"
	}
	first, isSet := t.resolver.Setting(host, firstArguments)
	if !isSet {
		first.Value = defaultArguments
	}
	host.Vars = laid(host.Vars, inventory.Vars{firstArguments: withOptions(first.Value, options, route)})
}

func withOptions(arguments any, options string, route *inventory.Route) any {
	if holdsSecret(route) {
		return sshargs.Concat(arguments, inventory.Secret{Value: options})
	}
	return sshargs.Concat(arguments, options)
}

func holdsSecret(route *inventory.Route) bool {
	return route.Sensitive || slices.ContainsFunc(route.Via, func(hop *inventory.Hop) bool { return holdsSecret(hop.Route) })
}

// writeLogins puts the ssh block under whatever the inventory says, and the
// bastion block over it.
func (t *Table) writeLogins(inv *inventory.Inventory, export Export) {
	// Slices write their inventories at the same time, and this notes what it has written.
	t.mu.Lock()
	defer t.mu.Unlock()
	usual := loginVars(t.input.Login, export)
	t.FromBlock = maps.Clone(usual)
	usual = laid(t.writeStateLogins(inv, usual), usual)
	bastions := loginVars(t.input.BastionLogin, export)
	for i, host := range inv.Hosts {
		// The longer spelling in all would beat a host's own shorter one.
		if usual[keyVariable] != nil {
			own, isSet := t.resolver.Setting(host, "ansible_private_key_file")
			if _, overruled := t.resolver.Setting(host, keyVariable); isSet && !overruled && own.Value != nil {
				host.Vars = laid(host.Vars, inventory.Vars{keyVariable: own.Value})
			}
		}
		if t.machines[i].bastion {
			host.Vars = laid(host.Vars, bastions)
		}
	}
	if len(usual) == 0 {
		return
	}
	all := inv.Group(inventory.All)
	if all == nil {
		all = &inventory.Group{Name: inventory.All}
		inv.Groups = append(inv.Groups, all)
	}
	for name := range all.Vars {
		delete(t.FromBlock, name)
	}
	all.Vars = laid(usual, all.Vars)
}

const keyVariable = "ansible_ssh_private_key_file"

func loginVars(login Login, export Export) inventory.Vars {
	vars := inventory.Vars{}
	if login.User != "" {
		vars["ansible_user"] = login.User
	}
	if login.Port != 0 {
		vars["ansible_port"] = json.Number(strconv.Itoa(login.Port))
	}
	if login.KeyFile != "" && !export.OnGate {
		vars[keyVariable] = login.KeyFile
	}
	return vars
}

// laid gives under with over laid on it. It changes neither, since hosts share maps.
func laid(under, over inventory.Vars) inventory.Vars {
	if len(over) == 0 {
		return under
	}
	vars := make(inventory.Vars, len(under)+len(over))
	maps.Copy(vars, under)
	maps.Copy(vars, over)
	return vars
}
