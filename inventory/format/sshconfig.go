package format

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
)

// SSHOptions is what holds for every host. A host's own variables win.
type SSHOptions struct {
	User                                 string
	Port                                 int
	KeyFile, CertificateFile, KnownHosts string
	// HostKeyChecking is a value of StrictHostKeyChecking, or empty.
	HostKeyChecking string
	// Files, which may be nil, has more of the hosts' variables.
	Files *inventory.VarFiles
}

// SSHConfig writes a file for ssh -F, in which each host goes by its inventory
// name. Hosts that Ansible does not reach over SSH are left out, and so are
// settings that only Ansible can evaluate.
func SSHConfig(w io.Writer, inv *inventory.Inventory) error {
	return SSHConfigWith(w, inv, SSHOptions{})
}

// SSHConfigWith is SSHConfig with defaults.
func SSHConfigWith(w io.Writer, inv *inventory.Inventory, options SSHOptions) error {
	if err := inv.Validate(); err != nil {
		return err
	}
	file := &sshFile{options: options, blocks: make(map[string]*inventory.Hop, len(inv.Hosts)), names: map[*inventory.Hop]string{}}
	resolver := inventory.NewResolver(inv, *cmp.Or(options.Files, &inventory.VarFiles{}))
	var names []string
	for _, host := range inv.Hosts {
		own := resolver.Connection(host)
		if !inventory.OverSSH(own.Plugin) {
			continue
		}
		port, err := own.PortNumber()
		if err != nil {
			return unfit(host.Name, "Port")
		}
		login := file.withDefaults(inventory.Hop{Host: host, Address: own.Address, User: own.User, Port: port, KeyFile: own.KeyFile})
		login.Route = file.routeOf(host)
		login.Address = cmp.Or(login.Route.HostName, login.Address)
		file.blocks[host.Name] = login
		names = append(names, host.Name)
	}
	file.takeJumpLogins(names)
	for _, name := range names {
		file.block(name)
	}
	if file.err != nil {
		return file.err
	}
	_, err := w.Write(file.buf)
	return err
}

// sshFile is an ssh_config while it is written.
type sshFile struct {
	options SSHOptions
	// blocks has the login of each Host block, by its name.
	blocks map[string]*inventory.Hop
	// names has the block of each jump host.
	names map[*inventory.Hop]string
	// jumps has the route of each Host.Jump.
	jumps map[inventory.Jump]*inventory.Route

	buf []byte
	// host is the block that is being written, and err the first setting that
	// ssh would not read as plain text.
	host string
	err  error
}

func (f *sshFile) withDefaults(login inventory.Hop) *inventory.Hop {
	login.User = cmp.Or(login.User, f.options.User)
	login.Port = cmp.Or(login.Port, f.options.Port)
	login.KeyFile = cmp.Or(login.KeyFile, f.options.KeyFile)
	if login.KeyFile == f.options.KeyFile {
		login.CertificateFile = f.options.CertificateFile
	}
	return &login
}

var directRoute = &inventory.Route{}

func (f *sshFile) routeOf(host *inventory.Host) *inventory.Route {
	jump := host.Jump
	if host.Route != nil || jump == nil || jump.Name == host.Name {
		return cmp.Or(host.Route, directRoute)
	}
	if f.jumps == nil {
		f.jumps = map[inventory.Jump]*inventory.Route{}
	}
	if f.jumps[*jump] == nil {
		hop := &inventory.Hop{Address: jump.Address, User: jump.User, Port: jump.Port, Route: directRoute}
		if jump.Name != "" {
			hop.Host = &inventory.Host{Name: jump.Name}
		}
		f.jumps[*jump] = &inventory.Route{Via: []*inventory.Hop{hop}}
	}
	return f.jumps[*jump]
}

// takeJumpLogins gives the block of a listed jump host the certificate that
// routes use for it, which no variable can carry.
func (f *sshFile) takeJumpLogins(names []string) {
	for _, name := range names {
		for _, hop := range f.blocks[name].Route.Via {
			if listed := f.listed(hop); listed != nil && listed.KeyFile == hop.KeyFile {
				listed.CertificateFile = hop.CertificateFile
			}
		}
	}
}

// listed is the login of the host's own block, if that leads where the hop does.
func (f *sshFile) listed(hop *inventory.Hop) *inventory.Hop {
	if hop.Host == nil {
		return nil
	}
	login := f.blocks[hop.Host.Name]
	if login == nil || login.Address != hop.Address || hop.KeyFile != "" && hop.KeyFile != login.KeyFile {
		return nil
	}
	if login.Route != hop.Route && (!login.Route.IsDirect() || !hop.Route.IsDirect()) {
		return nil
	}
	return login
}

// proxyJump names a jump host by its block, and adds what that block does not
// say. It writes the block of one that is not listed.
func (f *sshFile) proxyJump(hop *inventory.Hop) string {
	if login := f.listed(hop); login != nil {
		jump := inventory.Jump{Address: hop.Host.Name}
		if hop.User != login.User {
			jump.User = hop.User
		}
		if hop.Port != login.Port {
			jump.Port = hop.Port
		}
		return jump.String()
	}
	if f.names[hop] == "" {
		name := hop.Address
		for n := 1; f.blocks[name] != nil; n++ {
			name = "jump-" + strconv.Itoa(n)
		}
		f.names[hop] = name
		f.blocks[name] = hop
		if hop.Route == directRoute {
			// A Host.Jump has no key of its own.
			f.blocks[name] = f.withDefaults(inventory.Hop{Address: hop.Address, Route: hop.Route})
		}
		f.block(name)
	}
	jump := inventory.Jump{Address: f.names[hop], Port: hop.Port}
	if inventory.ValidUser(hop.User) {
		jump.User = hop.User
	}
	return jump.String()
}

// launcher starts the ssh that tries one of several equal jump hosts. It cannot
// be given this file, whose path is unknown.
func (f *sshFile) launcher(hop *inventory.Hop) []string {
	words := sshargs.Plain(hop)
	if f.options.KnownHosts != "" {
		words = append(words, "-o", "UserKnownHostsFile="+sshargs.Path(f.options.KnownHosts))
	}
	if f.options.HostKeyChecking != "" {
		words = append(words, "-o", "StrictHostKeyChecking="+f.options.HostKeyChecking)
	}
	return words
}

func (f *sshFile) block(name string) {
	login := f.blocks[name]
	route := login.Route
	var jump, command string
	if len(route.Via) == 1 {
		jump = f.proxyJump(route.Via[0])
	} else {
		command = sshargs.ProxyCommand(route, login.Address, f.launcher)
	}

	if len(f.buf) > 0 {
		f.buf = append(f.buf, '\n')
	}
	f.host = name
	f.buf = append(append(append(f.buf, "Host "...), name...), '\n')
	if login.Address != name || login.Host != nil && login.Host.Address != "" {
		f.option("HostName", login.Address, inventory.ValidAddress(login.Address))
	}
	f.option("User", login.User, inventory.ValidUser(login.User) || isDomainUser(login.User))
	if login.Port != 0 {
		f.option("Port", strconv.Itoa(login.Port), 0 < login.Port && login.Port < 1<<16)
	}
	f.path("IdentityFile", login.KeyFile)
	f.path("CertificateFile", login.CertificateFile)
	f.path("UserKnownHostsFile", f.options.KnownHosts)
	f.option("StrictHostKeyChecking", f.options.HostKeyChecking, inventory.ValidAddress(f.options.HostKeyChecking))
	if route.Alias != "" {
		f.option("HostKeyAlias", route.Alias, inventory.ValidAddress(route.Alias))
		// If this file is included in another, a socket there may be named after the address.
		f.option("ControlPath", "none", true)
	}
	f.option("ProxyJump", jump, !strings.ContainsFunc(jump, isUnsafeInJump))
	f.option("ProxyCommand", command, !strings.ContainsFunc(command, unicode.IsControl))
}

func isUnsafeInJump(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-+@:[]", r)
}

func isDomainUser(user string) bool {
	domain, name, _ := strings.Cut(user, `\`)
	return inventory.ValidUser(domain) && inventory.ValidUser(name)
}

// path keeps ssh from expanding %h and ${NAME} in a file's name.
func (f *sshFile) path(keyword, path string) {
	unsafe := strings.Contains(path, "${") || strings.ContainsFunc(path, func(r rune) bool { return r == '"' || r == '\\' || !unicode.IsPrint(r) })
	if strings.ContainsAny(path, " '#=") {
		path = `"` + path + `"`
	}
	f.option(keyword, strings.ReplaceAll(path, "%", "%%"), !unsafe)
}

func (f *sshFile) option(keyword, value string, valid bool) {
	if value == "" {
		return
	}
	if !valid && f.err == nil {
		f.err = unfit(f.host, keyword)
	}
	f.buf = append(append(append(f.buf, "  "...), keyword...), ' ')
	f.buf = append(append(f.buf, value...), '\n')
}

func unfit(host, keyword string) error {
	return fmt.Errorf("host %q: its %s has a value that ssh_config cannot carry; correct the variable or the ssh block that sets it", host, keyword)
}
