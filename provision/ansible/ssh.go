package ansible

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// SSH says how Ansible reaches hosts. A host's own variables win over Login.
type SSH struct {
	Login
	// KnownHosts holds the keys that muster trusts, in OpenSSH's format.
	KnownHosts []byte
	// Routes are for addresses that need more than Login.
	Routes []Route
	// Jump is the bastion, when all hosts are to be reached through it.
	Jump *Route

	// Hosts gives each host a route of its own, in place of Jump. Otherwise, which
	// may be nil, is the route of a host that a playbook adds.
	Hosts     []HostRoute
	Otherwise *inventory.Route
	// Password is for the hosts that have none of their own, and JumpPasswords for
	// the jump hosts of the routes. Neither appears in an argument.
	Password      string
	JumpPasswords map[*inventory.Hop]string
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

// socketDir prefers the home to a temporary folder. A service loses its temporary
// folder when it is restarted, and the playbook may still be running then.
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
		"UserKnownHostsFile=" + sshargs.Path(p.file(knownHostsFile)) + " " + sshargs.Path(path.Join(p.Home, ".ssh", "known_hosts")),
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

// sshConfig has the routes, and then what holds for every host.
func (p *Playbook) sshConfig(project *Project, own string) []byte {
	var stanzas []stanza
	if jump := p.SSH.Jump; jump != nil {
		stanzas = []stanza{
			{jumpAlias, Route{HostName: jump.dialled(), Login: jump.Login}.options()},
			{jump.Address, jump.options()},
			{"* !" + jumpAlias + " !" + jump.Address, []string{"ProxyJump=" + jumpAlias}},
		}
	}
	for _, route := range p.SSH.Routes {
		stanzas = append(stanzas, stanza{route.Address, route.options()})
	}
	stanzas = append(stanzas, p.routing().stanzas...)
	return append(encodeStanzas(stanzas...), p.commonSSHConfig(project, own)...)
}

// commonSSHConfig repeats the command line's options, since the ssh for a jump
// host inherits nothing but -F. It includes the files that ssh would have read:
// the one that the operator's ssh_args named, if any, and else the usual two.
func (p *Playbook) commonSSHConfig(project *Project, own string) []byte {
	enforced := p.enforcedOptions()
	if p.SSH.KeyFile != "" {
		enforced = append(enforced, "IdentitiesOnly=yes")
	}
	if p.SSH.CertificateFile != "" {
		enforced = append(enforced, "CertificateFile="+sshargs.Path(p.SSH.CertificateFile))
	}
	if own != "" {
		enforced = append(enforced, `Include "`+own+`"`)
	} else {
		enforced = append(enforced, "Include ~/.ssh/config", "Include /etc/ssh/ssh_config")
	}

	defaults := append(defaultOptions(), "ServerAliveInterval=15", "ServerAliveCountMax=8")
	for _, key := range project.keys {
		defaults = append(defaults, "IdentityFile="+sshargs.Path(key))
	}
	return encodeStanzas(stanza{"*", enforced}, stanza{"*", defaults})
}

func encodeStanzas(stanzas ...stanza) []byte {
	var text []byte
	for _, s := range stanzas {
		text = append(text, "Host "+s.patterns+"\n"...)
		for _, option := range s.options {
			text = append(text, "  "+option+"\n"...)
		}
	}
	return text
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
		options = append(options, "IdentityFile="+sshargs.Path(r.KeyFile), "IdentitiesOnly=yes")
	}
	if r.CertificateFile != "" {
		options = append(options, "CertificateFile="+sshargs.Path(r.CertificateFile))
	}
	return options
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
