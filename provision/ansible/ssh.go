package ansible

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/muster/muster/provision"
)

// SSH says how Ansible reaches hosts. A host's own variables win over Login.
type SSH struct {
	Login
	// KnownHosts holds the keys that muster trusts, in OpenSSH's format.
	KnownHosts []byte
	// Routes are for addresses that need more than Login.
	Routes []Route
	// Jump is the bastion, when hosts are to be reached through it.
	Jump *Route
}

// Login is who logs in, and with what. Empty fields are left to the project's
// ansible.cfg and to ssh.
type Login struct {
	User                     string
	Port                     int
	KeyFile, CertificateFile string
}

// Route is the way to one address of the inventory.
type Route struct {
	Address string
	// HostName is dialled in place of Address, unless it is empty.
	HostName string
	// HostKeyAlias is the name under which KnownHosts has the key, if another.
	HostKeyAlias string
	Login
}

const jumpAlias = "muster-bastion"

// socketDirLimit leaves room, in the 104 bytes that macOS allows a socket's
// path, for a name of 40 and the suffix of 17 under which ssh first binds it.
const socketDirLimit = 104 - len("/") - 40 - 17 - 1

// usualSocketParent is where Ansible keeps its sockets.
func (p *Playbook) usualSocketParent() string { return path.Join(p.Home, ".ansible", "cp") }

// socketDir prefers the home to a temporary folder, which a service loses when
// it is restarted under a running playbook.
func (p *Playbook) socketDir() string {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(p.WorkDir)))
	for _, dir := range []string{path.Join(p.usualSocketParent(), name[:10]), path.Join(p.tempDir, "muster-"+name[:16])} {
		if path.IsAbs(dir) && len(dir) <= socketDirLimit && !strings.ContainsAny(dir, ` "'%$\`) {
			return dir
		}
	}
	return "/tmp/muster-" + name[:16]
}

// enforcedOptions go first on ssh's command line, because it keeps the first
// value that it is given for an option.
func (p *Playbook) enforcedOptions() []string {
	return []string{
		"StrictHostKeyChecking=yes",
		// The login's own file serves the hosts that a playbook adds or delegates to.
		"UserKnownHostsFile=" + sshPath(p.file(knownHostsFile)) + " " + sshPath(path.Join(p.Home, ".ssh", "known_hosts")),
		"NoHostAuthenticationForLocalhost=no",
		"CheckHostIP=no",
		"UpdateHostKeys=no",
		"ControlPath=" + p.socketDir() + "/%C",
	}
}

// defaultOptions go last, so that the operator's win.
func defaultOptions() []string { return []string{"ControlMaster=auto", "ControlPersist=120s"} }

func asArguments(options []string) string {
	arguments := make([]string, len(options))
	for i, option := range options {
		arguments[i] = "-o " + provision.Quote(option)
	}
	return strings.Join(arguments, " ")
}

func (p *Playbook) enforcedArguments() string {
	return "-F " + provision.Quote(p.file(sshConfigFile)) + " " + asArguments(p.enforcedOptions())
}

// sshConfig repeats the command line's options, since the hop to a bastion
// inherits nothing but -F. It includes the files that ssh would have read: own,
// when the operator's ssh_args named one, else the usual two.
func (p *Playbook) sshConfig(project *Project, own string) []byte {
	var text strings.Builder
	stanza := func(patterns string, options ...string) {
		text.WriteString("Host " + patterns + "\n")
		for _, option := range options {
			text.WriteString("  " + option + "\n")
		}
	}
	if jump := p.SSH.Jump; jump != nil {
		stanza(jumpAlias, Route{HostName: jump.dialled(), Login: jump.Login}.options()...)
		stanza(jump.Address, jump.options()...)
		stanza("* !"+jumpAlias+" !"+jump.Address, "ProxyJump="+jumpAlias)
	}
	for _, route := range p.SSH.Routes {
		stanza(route.Address, route.options()...)
	}
	options := p.enforcedOptions()
	if p.SSH.KeyFile != "" {
		options = append(options, "IdentitiesOnly=yes")
	}
	if p.SSH.CertificateFile != "" {
		options = append(options, "CertificateFile="+sshPath(p.SSH.CertificateFile))
	}
	if own != "" {
		options = append(options, `Include "`+own+`"`)
	} else {
		options = append(options, "Include ~/.ssh/config", "Include /etc/ssh/ssh_config")
	}
	stanza("*", options...)

	options = append(defaultOptions(), "ServerAliveInterval=15", "ServerAliveCountMax=8")
	for _, key := range project.keys {
		options = append(options, "IdentityFile="+sshPath(key))
	}
	stanza("*", options...)
	return []byte(text.String())
}

func (r Route) dialled() string {
	if r.HostName != "" {
		return r.HostName
	}
	return r.Address
}

func (r Route) options() []string {
	var options []string
	if r.HostName != "" {
		options = append(options, "HostName="+strings.ReplaceAll(r.HostName, "%", "%%"))
	}
	if r.HostKeyAlias != "" {
		options = append(options, "HostKeyAlias="+r.HostKeyAlias)
	}
	if r.User != "" {
		options = append(options, `User="`+r.User+`"`)
	}
	if r.Port != 0 {
		options = append(options, "Port="+strconv.Itoa(r.Port))
	}
	if r.KeyFile != "" {
		options = append(options, "IdentityFile="+sshPath(r.KeyFile), "IdentitiesOnly=yes")
	}
	if r.CertificateFile != "" {
		options = append(options, "CertificateFile="+sshPath(r.CertificateFile))
	}
	return options
}

// sshPath writes a path as the value of an option in which ssh expands tokens.
func sshPath(name string) string {
	return `"` + strings.NewReplacer("%", "%%", `"`, `\"`).Replace(name) + `"`
}

// cutConfigFile takes -F FILE out of the operator's ssh_args. ssh reads only the
// last file named, so theirs is included from muster's instead.
func cutConfigFile(arguments string) (rest, file string) {
	var kept []string
	words := shellWords(arguments)
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "-F" && i+1 < len(words):
			i++
			file = words[i]
		case strings.HasPrefix(word, "-F"):
			file = word[2:]
		default:
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " "), strings.Trim(file, `"'`)
}

// shellWords splits at spaces outside quotes, and leaves the quotes in place.
func shellWords(text string) []string {
	var open rune
	escaped := false
	return strings.FieldsFunc(text, func(r rune) bool {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && open != '\'':
			escaped = true
		case r == open:
			open = 0
		case open == 0 && (r == '"' || r == '\''):
			open = r
		default:
			return open == 0 && (r == ' ' || r == '\t' || r == '\n')
		}
		return false
	})
}
