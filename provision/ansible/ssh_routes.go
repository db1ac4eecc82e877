package ansible

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision"
)

// The files of a WorkDir that routes need.
const (
	// jumpConfigFile is ssh_config without the routes, for the ssh that logs in to
	// a jump host. That one is told its route on its command line.
	jumpConfigFile = "ssh_config_jump"
	// routesFile is a second inventory, for what cannot go by a host's address.
	routesFile  = "routes.ini"
	askPassFile = "askpass"
)

// ambiguousAlias has no key in any known_hosts. It stops whoever asks for an
// address that several machines have, without saying which.
const ambiguousAlias = "address-of-several-machines.invalid"

// HostRoute is the way to one host, from where Ansible runs.
type HostRoute struct {
	// Name is the inventory's. It is empty for a jump host that ssh comes to by
	// the operator's own options.
	Name string
	// Address is what Ansible gives to ssh.
	Address string
	// Route must not be nil. The files that its jump hosts name are where Ansible runs.
	Route *inventory.Route
	// KeyName is the name under which SSH.KnownHosts has the host's key.
	KeyName string
	// Login is what this host needs beyond SSH.Login.
	Login
	// Overrules is set when the host's variables name a proxy that must lose.
	Overrules bool
	// Arguments is the host's ansible_ssh_args, or nil.
	Arguments any
}

// routing is SSH.Hosts, sorted by how ssh learns of each route.
type routing struct {
	// stanzas are the options of each address that has any.
	stanzas []stanza
	// exempt are the addresses that SSH.Otherwise must leave alone.
	exempt []string
	// personal are the hosts that get their options as a variable, because ssh is
	// told only an address and theirs does not settle the route.
	personal []HostRoute
}

type stanza struct {
	patterns string
	options  []string
}

func (p *Playbook) routing() routing {
	byAddress := map[string][]HostRoute{}
	var addresses []string
	for _, host := range p.SSH.Hosts {
		if byAddress[host.Address] == nil {
			addresses = append(addresses, host.Address)
		}
		byAddress[host.Address] = append(byAddress[host.Address], host)
	}
	var r routing
	optionsOf := p.routeOptions()
	var otherwise []string
	if p.SSH.Otherwise != nil {
		otherwise = optionsOf(HostRoute{Route: p.SSH.Otherwise})
	}
	for _, address := range addresses {
		hosts := byAddress[address]
		options := optionsOf(hosts[0])
		shared := slices.ContainsFunc(hosts, func(host HostRoute) bool { return host.Route.Alias != "" })
		differ := slices.ContainsFunc(hosts[1:], func(host HostRoute) bool { return host.Name != "" && !slices.Equal(optionsOf(host), options) })
		for _, host := range hosts {
			if host.Name != "" && (shared || differ || host.Overrules) {
				r.personal = append(r.personal, host)
			}
		}
		switch {
		case shared:
			options = []string{"HostKeyAlias=" + ambiguousAlias}
		case differ:
			options = nil
		}
		if !inventory.ValidAddress(address) || otherwise != nil && slices.Equal(options, otherwise) {
			continue
		}
		if otherwise != nil && !slices.ContainsFunc(options, isProxyOption) {
			r.exempt = append(r.exempt, address)
		}
		if len(options) > 0 {
			r.stanzas = append(r.stanzas, stanza{address, options})
		}
	}
	if otherwise != nil {
		r.stanzas = append(r.stanzas, stanza{strings.Join(append([]string{"*"}, r.exempt...), " !"), otherwise})
	}
	return r
}

func isProxyOption(option string) bool { return strings.HasPrefix(option, "ProxyCommand=") }

// routeOptions returns a function that gives ssh's options for a host's route
// and login. It writes each command once, since many hosts share a route.
func (p *Playbook) routeOptions() func(HostRoute) []string {
	type way struct {
		route *inventory.Route
		ipv6  bool
	}
	commands := map[way]string{}
	return func(host HostRoute) []string {
		route := host.Route
		options := Route{HostName: route.HostName, HostKeyAlias: host.aliasByAddress(), Login: host.Login}.options()
		if route.IsDirect() {
			return options
		}
		key := way{route, strings.Contains(host.Address, ":")}
		if commands[key] == "" {
			commands[key] = "ProxyCommand=" + sshargs.ProxyCommand(route, host.Address, p.launcher)
		}
		return append(options, commands[key])
	}
}

// aliasByAddress is the host's KeyName, unless ssh would come to it by itself.
func (h HostRoute) aliasByAddress() string {
	if h.KeyName == h.Address || strings.HasPrefix(h.KeyName, "["+h.Address+"]:") {
		return ""
	}
	return h.KeyName
}

// launcher starts the ssh that logs in to a jump host.
func (p *Playbook) launcher(hop *inventory.Hop) []string {
	if hop.Route.Alias == "" {
		return p.launchWith(hop)
	}
	return p.launchWith(hop, "-o", p.ownSocket(hop.Route.Alias+" "+sshargs.Destination(hop)))
}

func (p *Playbook) launchWith(hop *inventory.Hop, options ...string) []string {
	words := []string{"ssh", "-F", p.file(jumpConfigFile)}
	if password := p.SSH.JumpPasswords[hop]; password != "" {
		asking := []string{"env", "SSH_ASKPASS=" + p.file(askPassFile), "SSH_ASKPASS_REQUIRE=force", "MUSTER_PASSWORD_FILE=" + p.file(p.passwordFile(password))}
		words = append(asking, append(words, "-o", "NumberOfPasswordPrompts=1")...)
	} else {
		words = append(words, "-o", "BatchMode=yes")
	}
	if hop.KeyFile != "" {
		words = append(words, "-o", "IdentitiesOnly=yes")
	}
	return append(words, options...)
}

// passwordFile numbers the passwords, since a digest in an argument could be guessed from.
func (p *Playbook) passwordFile(password string) string {
	var passwords []string
	for _, other := range p.SSH.JumpPasswords {
		passwords = append(passwords, other)
	}
	slices.Sort(passwords)
	return fmt.Sprintf("password-%d", slices.Index(passwords, password))
}

// ownSocket is a ControlPath for one of the machines that share an address.
// ssh's %C would give them all the same.
func (p *Playbook) ownSocket(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("ControlPath=%s/%x-%%p-%%r", p.socketDir(), sum[:6])
}

func (p *Playbook) hasRoutesFile() bool { return p.SSH.Password != "" || len(p.routing().personal) > 0 }

// addRouteFiles adds those that SSH.Hosts and the passwords need, to files that
// already have the ansible.cfg.
func (p *Playbook) addRouteFiles(files map[string][]byte, project *Project, ownSSHConfig string) error {
	if p.usesJumpHosts() {
		files[jumpConfigFile] = p.commonSSHConfig(project, ownSSHConfig)
	}
	for _, password := range p.SSH.JumpPasswords {
		files[p.passwordFile(password)] = []byte(password + "\n")
		files[askPassFile] = []byte("#!/bin/sh\nexec cat \"$MUSTER_PASSWORD_FILE\"\n")
	}
	if !p.hasRoutesFile() {
		return nil
	}

	cfg, err := ansiblecfg.Parse(configFile, files[configFile])
	if err != nil {
		return err
	}
	inv := &inventory.Inventory{}
	if p.SSH.Password != "" {
		inv.Groups = []*inventory.Group{{Name: inventory.All, Vars: inventory.Vars{"ansible_password": p.SSH.Password}}}
	}
	optionsOf := p.routeOptions()
	for _, host := range p.routing().personal {
		options := append([]string{p.ownSocket(host.Name), "HostKeyAlias=" + host.KeyName}, optionsOf(host)...)
		if host.Route.Own {
			options = slices.DeleteFunc(options, isProxyOption)
		}
		if host.Overrules && host.Route.IsDirect() {
			options = append(options, "ProxyCommand=none")
		}
		// The variable takes the place of the setting, and comes before all others.
		rest := host.Arguments
		if rest == nil {
			rest = cfg.Get("ssh_connection", "ssh_args")
		}
		arguments := sshargs.Concat(asArguments(options), rest)
		inv.Hosts = append(inv.Hosts, &inventory.Host{Name: host.Name, Vars: inventory.Vars{"ansible_ssh_args": arguments}})
	}
	var text bytes.Buffer
	if err := format.INI(&text, inv); err != nil {
		return err
	}
	files[routesFile] = text.Bytes()
	return nil
}

func (p *Playbook) usesJumpHosts() bool {
	return p.SSH.Otherwise != nil || slices.ContainsFunc(p.SSH.Hosts, func(host HostRoute) bool { return len(host.Route.Via) > 0 })
}

// usesProxies reports whether ssh may start a command.
func (p *Playbook) usesProxies() bool {
	return p.SSH.Jump != nil || p.SSH.Otherwise != nil || slices.ContainsFunc(p.SSH.Hosts, func(host HostRoute) bool { return !host.Route.IsDirect() })
}

// jumpScript logs in once to each jump host that the playbook's hosts are behind.
// Without it, every fork would do so at once and run into sshd's MaxStartups. A
// failure here shows again, better told, for each host.
func (p *Playbook) jumpScript() string {
	limit := map[string]bool{}
	for _, name := range p.Limit {
		limit[name] = true
	}
	var script strings.Builder
	done := map[*inventory.Hop]bool{}
	for _, host := range p.SSH.Hosts {
		via := host.Route.Via
		if len(via) == 0 || done[via[0]] || p.Limit != nil && !limit[host.Name] {
			continue
		}
		done[via[0]] = true
		tries := make([]string, len(via))
		for i, hop := range via {
			words, destination := sshargs.Login(hop, p.launcher)
			tries[i] = sshargs.Join(append(words, "-o", "ConnectTimeout=10", "-fN", destination))
		}
		script.WriteString("{ " + strings.Join(tries, " || ") + "; } </dev/null >/dev/null 2>&1 &\n")
	}
	if script.Len() == 0 {
		return ""
	}
	return script.String() + "wait\n"
}

// TryJump logs in to the jump host of a route from where Ansible runs, as the
// playbook would. Call it after Install. Its error has ssh's own words.
func (p *Playbook) TryJump(ctx context.Context, ex provision.Executor, route *inventory.Route) error {
	unshared := func(hop *inventory.Hop) []string { return p.launchWith(hop, "-o", "ControlPath=none") }
	script := "export SHELL=/bin/sh\n"
	for _, hop := range route.Via {
		words, destination := sshargs.Login(hop, unshared)
		// An account that is only for jumping may refuse the command. ssh's own failure is 255.
		script += sshargs.Join(append(words, "-o", "ConnectTimeout=10", "-o", "LogLevel=ERROR", destination, "exit")) +
			" </dev/null 2>&1\n[ $? = 255 ] || { echo reached; exit 0; }\n"
	}
	output, err := ex.Output(ctx, script)
	said := strings.Join(strings.Fields(string(output)), " ")
	if err != nil || strings.HasSuffix(said, "reached") {
		return err
	}
	return errors.New(inventory.Printable(said))
}
