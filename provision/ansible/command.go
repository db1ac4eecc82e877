package ansible

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// runScript is the shell text around ansible-playbook.
func (p *Playbook) runScript() string {
	var script strings.Builder
	script.WriteString(": >" + provision.Quote(p.file(eventsFile)) + " || exit\n")
	if p.Compare != nil {
		script.WriteString("export MUSTER_FORECAST=" + provision.Quote(p.file(forecastFile)) + "\n(umask 077; : >\"$MUSTER_FORECAST\") || exit\n")
	}
	script.WriteString(p.venvScript())
	script.WriteString(p.environmentScript())
	script.WriteString(p.droppedVarsScript())
	script.WriteString(p.galaxyScript())
	script.WriteString(p.mastersScript())
	if p.Accelerate {
		script.WriteString("MUSTER_ACCELERATE=" + provision.Quote(p.file(eventsFile)) + " ")
	}
	script.WriteString("MUSTER_EVENTS=" + provision.Quote(p.file(eventsFile)) + " " + p.CommandLine())
	return script.String() + "\n"
}

// CommandLine is how ansible-playbook is started. Call it after Install.
func (p *Playbook) CommandLine() string {
	return "ansible-playbook " + sshargs.Join(p.arguments())
}

func (p *Playbook) arguments() []string {
	arguments := []string{"--inventory", p.Inventory}
	if p.Compare != nil {
		arguments = append(arguments, "--check", "--diff")
	}
	if p.hasRoutesFile() {
		arguments = append(arguments, "--inventory", p.file(routesFile))
	}
	if p.hasLimit() {
		// Installers build their groups on localhost, so it is always admitted.
		// A file, because ten thousand names do not fit in one argument. The comma
		// keeps Ansible from splitting the file's path at spaces and colons.
		arguments = append(arguments, "--limit", "@"+p.file(limitFile)+",localhost")
	}
	if p.Forks > 0 {
		arguments = append(arguments, "--forks", strconv.Itoa(p.Forks))
	}
	if len(p.Tags) > 0 {
		arguments = append(arguments, "--tags", strings.Join(p.Tags, ","))
	}
	if p.VaultPasswordFile != "" {
		arguments = append(arguments, "--vault-password-file", p.VaultPasswordFile)
	}
	if p.VarsFile != "" {
		arguments = append(arguments, "--extra-vars", "@"+p.VarsFile)
	}
	if len(p.ExtraVars) > 0 {
		arguments = append(arguments, "--extra-vars", "@"+p.file(extraVarsFile))
	}
	playbook := p.Path
	if strings.HasPrefix(playbook, "-") {
		playbook = "./" + playbook
	}
	return append(append(arguments, p.Args...), playbook)
}

func (p *Playbook) hasLimit() bool { return p.Limit != nil || len(p.Exclude) > 0 }

func (p *Playbook) limitInArgs() bool {
	return slices.ContainsFunc(p.Args, func(argument string) bool {
		return strings.HasPrefix(argument, "-l") || strings.HasPrefix(argument, "--limit")
	})
}

func (p *Playbook) limitPatterns() []byte {
	patterns := []string{"all"}
	switch {
	case len(p.Others) > 0:
		patterns = append(patterns, "!"+anyOf(p.Others))
	case p.Limit != nil:
		patterns = slices.Clone(p.Limit)
	}
	for _, name := range p.Exclude {
		patterns = append(patterns, "!"+hostAlone(name))
	}
	// Ansible 2.5 takes a final newline for one more pattern, and chokes on it.
	return []byte(strings.Join(patterns, "\n"))
}

// anyOf is one pattern for many hosts, since Ansible goes through all hosts for each exclusion.
func anyOf(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "~(?:" + strings.Join(quoted, "|") + ")$"
}

// hostAlone is a pattern for one host that also holds after "!", where the plain
// name would mean a group of that name. Ansible lists what a glob matches with the
// groups' members first, so the host is the last.
func hostAlone(name string) string {
	if name == "localhost" || !inventory.ValidHostName(name) {
		return name
	}
	return "[" + name[:1] + "]" + name[1:] + "[-1]"
}

func (p *Playbook) venvScript() string {
	if p.Venv == "" {
		return ""
	}
	return "export VIRTUAL_ENV=" + provision.Quote(p.Venv) + "\n" + `export PATH="$VIRTUAL_ENV/bin:$PATH"; unset PYTHONHOME` + "\n"
}

func (p *Playbook) environmentScript() string {
	script := "export PYTHONUNBUFFERED=1 ANSIBLE_CONFIG=" + provision.Quote(p.file(configFile)) + "\n"
	// A variable would beat the file, into which config has folded these.
	script += "unset " + strings.Join(foldedVariables(), " ") + "\n"
	if p.oldCollectionsPath != "" {
		// The versions that know the plural key know this variable, and prefer it to
		// the singular key. The others ignore both.
		script += "export ANSIBLE_COLLECTIONS_PATHS=" + provision.Quote(p.oldCollectionsPath) + "\n"
	}
	// Ansible refuses to start in an ASCII locale, and an SSH session often has one.
	script += `case ${LC_ALL:-${LC_CTYPE:-${LANG:-C}}} in C | POSIX)
  utf8=$(locale -a 2>/dev/null | grep -iE '^(C|en_US)\.utf-?8$' | head -n 1)
  [ -z "$utf8" ] || export LC_ALL="$utf8"
esac
`
	if p.usesProxies() {
		// ssh starts a proxy through $SHELL, which for a service is nologin.
		script += "export SHELL=/bin/sh\n"
	}
	return script
}

// galaxyScript keeps a copy of the requirements that it last installed in full.
func (p *Playbook) galaxyScript() string {
	if p.Requirements == "" {
		return ""
	}
	return fmt.Sprintf(`galaxy=%s requirements=%s
if [ ! -f "$galaxy/installed" ] || [ "$(cat "$galaxy/installed")" != "$(cat "$requirements")" ]; then
  rm -rf "$galaxy" && mkdir -p "$galaxy/roles" "$galaxy/collections" &&
    ANSIBLE_ROLES_PATH="$galaxy/roles" ANSIBLE_COLLECTIONS_PATH="$galaxy/collections" \
      ansible-galaxy install -r "$requirements" &&
    cat "$requirements" >"$galaxy/installed" || {
    echo '{"event": "%s"}' >%s
    exit 1
  }
fi
`, provision.Quote(p.GalaxyDir), provision.Quote(p.Requirements), galaxyFailed, provision.Quote(p.file(eventsFile)))
}

// mastersScript gives each try its own ControlPersist masters and ends them with
// it. A master that lived on would lead to a machine that has been replaced, and
// would skip the check of its host key.
func (p *Playbook) mastersScript() string {
	script := p.closeMastersScript() + `[ ! -O "$sockets" ] || close_masters
mkdir -m 700 "$sockets" || exit
trap close_masters EXIT
trap 'exit 129' HUP; trap 'exit 130' INT; trap 'exit 143' TERM
`
	if p.SSH.Jump != nil {
		// Without this, every fork would log in to the bastion at once and run into
		// its MaxStartups. A failure here shows again, better told, for each host.
		script += fmt.Sprintf("ssh -F %s -o BatchMode=yes -o ConnectTimeout=10 -fN %s </dev/null >/dev/null 2>&1\n",
			provision.Quote(p.file(sshConfigFile)), jumpAlias)
	}
	return script + p.jumpScript()
}

// closeMastersScript defines $sockets and close_masters.
func (p *Playbook) closeMastersScript() string {
	return fmt.Sprintf(`sockets=%s
close_masters() {
  for socket in "$sockets"/*; do
    [ -S "$socket" ] && ssh -F /dev/null -S "$socket" -O exit muster >/dev/null 2>&1 &
  done
  wait
  rm -rf "$sockets"
}
`, provision.Quote(p.socketDir()))
}

// resolve makes a path absolute as Ansible would, leaving to it those that start
// with something that it expands.
func resolve(dir, name string) string {
	if name == "" || strings.ContainsAny(name[:1], "/~$") || strings.HasPrefix(name, "{{") {
		return name
	}
	return path.Join(dir, name)
}
