package onboard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/ansiblecfg"
	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/localhost"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/inventory"
)

// login is the ssh block. muster's own connections need it, as they do not read ansible.cfg.
type login struct{ user, port, keyFile string }

// flagVariables are the variables as which `render` writes the parts of the login that
// only a command's flags give today. compare cannot know those.
func (f *fitting) flagVariables() (names []string) {
	settings := f.settingsLogin(login{})
	if f.login.keyFile != settings.keyFile {
		names = append(names, "ansible_ssh_private_key_file")
	}
	if f.login.user != settings.user {
		names = append(names, "ansible_user")
	}
	return names
}

// ownLogin is what the commands agree on, and else what ansible.cfg says.
func (f *fitting) ownLogin() login {
	var users, keys []string
	for _, s := range f.steps {
		users = append(users, f.flagLogin(s).user)
		keys = append(keys, f.flagLogin(s).keyFile)
	}
	if user := f.project.Config.Get("defaults", "remote_user"); user != "" && !inventory.ValidUser(user) {
		f.open("The remote_user of ansible.cfg, %q, is no plain name, so the ssh block lacks it.", user)
	}
	return f.settingsLogin(login{user: common(users), keyFile: common(keys)})
}

// flagLogin is what a step's command gives.
func (f *fitting) flagLogin(s step) (l login) {
	if inventory.ValidUser(s.command.User) && repo.IsLiteral(s.command.User) {
		l.user = s.command.User
	}
	if repo.IsLiteral(s.command.KeyFile) {
		l.keyFile = ansiblecfg.LocalPath(f.workingDir(s), s.command.KeyFile)
	}
	return l
}

// settingsLogin fills in a login from ansible.cfg.
func (f *fitting) settingsLogin(l login) login {
	cfg := f.project.Config
	return f.completed(l, inventory.Connection{
		User: cfg.Get("defaults", "remote_user"), Port: cfg.Get("defaults", "remote_port"), KeyFile: cfg.Get("defaults", "private_key_file"),
	})
}

// common is the value that all have, or empty.
func common(values []string) string {
	if values = slices.Compact(values); len(values) == 1 {
		return values[0]
	}
	return ""
}

// completed fills in what a login lacks.
func (f *fitting) completed(l login, from inventory.Connection) login {
	if inventory.ValidUser(from.User) {
		l.user = cmp.Or(l.user, from.User)
	}
	if port, _ := from.PortNumber(); port != 0 && port != 22 {
		l.port = cmp.Or(l.port, strconv.Itoa(port))
	}
	if repo.IsLiteral(from.KeyFile) {
		l.keyFile = cmp.Or(l.keyFile, ansiblecfg.LocalPath(f.project.Dir, from.KeyFile))
	}
	return l
}

// commonLogin is what all the remote hosts of an inventory agree on.
func commonLogin(static *inventory.Inventory) inventory.Connection {
	resolver := inventory.NewResolver(static, inventory.VarFiles{})
	var users, ports, keys []string
	for _, host := range static.Hosts {
		if c := resolver.Connection(host); !localhost.IsName(host.Name) {
			users, ports, keys = append(users, c.User), append(ports, c.Port), append(keys, c.KeyFile)
		}
	}
	return inventory.Connection{User: common(users), Port: common(ports), KeyFile: common(keys)}
}

func (f *fitting) accessText() string {
	text := "# Without these, the SSH agent and ~/.ssh/config decide. A host's own variables win.\nssh {\n"
	if f.login.user != "" {
		text += "user = " + hcltext.Quote(f.login.user) + "\n"
	}
	if f.login.port != "" {
		text += "port = " + f.login.port + "\n"
	}
	if f.login.keyFile != "" {
		text += "key_file = " + f.setting(f.login.keyFile) + "\n"
	}
	if f.login == (login{}) {
		text += "# user     = \"ubuntu\"\n# key_file = \"~/.ssh/id_ed25519\"\n"
	}
	return text + "}\n\nansible {\n" + f.ansibleSettings() +
		"# Playbooks run faster with a Python that stays warm on each host.\naccelerate = true\n}\n" + f.bastionText()
}

func (f *fitting) ansibleSettings() (text string) {
	p := f.project
	if p.Venv != "" {
		text += "venv = " + f.setting(p.Venv) + "\n"
	}
	if files := f.requirements(); len(files) > 0 {
		text += "requirements = " + f.setting(files[0]) + "\n"
	}
	switch isNamed := p.Config.Has("defaults", "vault_password_file"); {
	case filekind.IsFile(p.VaultFile) && !repo.IsProgram(p.VaultFile):
		text += "vault_password = file(" + f.setting(p.VaultFile) + ")\n"
	case isNamed:
		text += "# Ansible takes the Vault password from the vault_password_file of ansible.cfg.\n"
	case p.UsesVault && p.VaultFile == "":
		text += "vault_password = env(\"VAULT_PASSWORD\")\n"
	}
	if f.asksBecome() {
		text += "become_password = env(\"BECOME_PASSWORD\")\n"
	}
	if text != "" {
		text += "\n"
	}
	return text
}

func (f *fitting) asksBecome() bool {
	return slices.ContainsFunc(f.steps, func(s step) bool { return s.command.AsksBecome })
}

// requirements leaves out those of other environments.
func (f *fitting) requirements() []string {
	return slices.DeleteFunc(slices.Clone(f.project.Requirements), func(path string) bool {
		environment := f.environmentOf(path)
		return environment != "" && f.lead().environment != "" && !sameEnvironment(environment, f.lead().environment)
	})
}

// noteAccess says what the ssh, ansible and bastion blocks were made from, and what they still need.
func (f *fitting) noteAccess() {
	p := f.project
	if f.jump {
		f.found("Bastion", "Ansible runs here, and jumps through it")
	}
	if files := f.requirements(); len(files) > 0 {
		f.found("Galaxy", "%s", f.shown(files[0]))
		var others []string
		for _, path := range files[1:] {
			if dir := filepath.Base(filepath.Dir(path)); dir == "roles" || dir == "collections" {
				others = append(others, f.shown(path))
			}
		}
		if len(others) > 0 {
			f.open("muster installs one file of requirements. Merge %s into %s, or go on installing it yourself.", prose.List(others, 3), f.shown(files[0]))
		}
	}
	switch {
	case filekind.IsFile(p.VaultFile):
		f.found("Vault", "%s", f.shown(p.VaultFile))
	case p.VaultFile != "":
		f.open("Ansible needs the Vault password in %s, which is not here.", f.written(p.VaultFile))
	case p.UsesVault:
		f.open("Export the Vault password as VAULT_PASSWORD.")
	}
	if f.asksBecome() {
		f.open("Export the password for become as BECOME_PASSWORD.")
	}
	if key := f.login.keyFile; key != "" && !filekind.IsFile(key) {
		f.open("The SSH key %s is not here.", f.written(key))
	}
}
