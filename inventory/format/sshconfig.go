package format

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/inventory"
)

// SSHOptions is what holds for every host. A host's own variables win.
type SSHOptions struct {
	User                                 string
	Port                                 int
	KeyFile, CertificateFile, KnownHosts string
	// HostKeyChecking is a value of StrictHostKeyChecking, or empty.
	HostKeyChecking string
}

// login is how ssh reaches one host. Empty fields are left to ssh.
type login struct {
	connection, address, user, port, keyFile string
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
	defaults := login{user: options.User, keyFile: options.KeyFile}
	if options.Port != 0 {
		defaults.port = strconv.Itoa(options.Port)
	}
	logins := loginsOf(inv, defaults)
	file := &sshFile{options: options}
	unlisted := map[string]bool{}
	for _, host := range inv.Hosts {
		own := logins[host.Name]
		if !inventory.OverSSH(own.connection) {
			continue
		}
		proxy := ""
		if jump := host.Jump; jump != nil && jump.Name != host.Name {
			proxy = proxyJump(jump, logins[jump.Name])
			// An unlisted bastion needs the key and the known hosts too.
			if logins[jump.Name] == nil && logins[jump.Address] == nil && !unlisted[jump.Address] {
				unlisted[jump.Address] = true
				file.block(jump.Address, &defaults, "")
			}
		}
		file.block(host.Name, own, proxy)
	}
	if file.err != nil {
		return file.err
	}
	_, err := w.Write(file.buf)
	return err
}

// proxyJump names a listed bastion by its own block, and adds only what that
// block does not say.
func proxyJump(jump *inventory.Jump, listed *login) string {
	hop := *jump
	if listed != nil && cmp.Or(listed.address, jump.Name) == jump.Address {
		hop.Address = jump.Name
		if listed.user == jump.User {
			hop.User = ""
		}
		if listed.port == strconv.Itoa(jump.Port) {
			hop.Port = 0
		}
	}
	return hop.String()
}

// loginsOf lays each host's variables over the defaults.
func loginsOf(inv *inventory.Inventory, defaults login) map[string]*login {
	resolver := inventory.NewResolver(inv, inventory.VarFiles{})
	logins := make(map[string]*login, len(inv.Hosts))
	for _, host := range inv.Hosts {
		own := resolver.Connection(host)
		logins[host.Name] = &login{
			connection: own.Plugin, address: own.Address,
			user: cmp.Or(own.User, defaults.user), port: cmp.Or(own.Port, defaults.port), keyFile: cmp.Or(own.KeyFile, defaults.keyFile),
		}
	}
	return logins
}

// sshFile keeps the first setting that ssh would not read as plain text.
type sshFile struct {
	options SSHOptions
	buf     []byte
	host    string
	err     error
}

func (f *sshFile) block(name string, l *login, proxy string) {
	if len(f.buf) > 0 {
		f.buf = append(f.buf, '\n')
	}
	f.host = name
	f.buf = append(append(append(f.buf, "Host "...), name...), '\n')
	port, err := strconv.ParseUint(cmp.Or(l.port, "22"), 10, 16)
	f.option("HostName", l.address, inventory.ValidAddress(l.address))
	f.option("User", l.user, inventory.ValidUser(l.user) || isDomainUser(l.user))
	f.option("Port", l.port, err == nil && port > 0)
	f.path("IdentityFile", l.keyFile)
	if l.keyFile == f.options.KeyFile {
		f.path("CertificateFile", f.options.CertificateFile)
	}
	f.path("UserKnownHostsFile", f.options.KnownHosts)
	f.option("StrictHostKeyChecking", f.options.HostKeyChecking, inventory.ValidAddress(f.options.HostKeyChecking))
	f.option("ProxyJump", proxy, true)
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
		f.err = fmt.Errorf("host %q: its %s has a value that ssh_config cannot carry; correct the variable or the ssh block that sets it", f.host, keyword)
	}
	f.buf = append(append(append(f.buf, "  "...), keyword...), ' ')
	f.buf = append(append(f.buf, value...), '\n')
}
