package ansible

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/test/lab"
)

const operatorConfig = `# The project's own.
[defaults]
forks = 7 ; few, for the proxy's sake
remote_user: root
host_key_checking = False
roles_path = roles:../shared/roles:~/roles
library = "./library"
callback_plugins = plugins/callback
inventory = inventory/a, /etc/b
fact_caching = jsonfile
fact_caching_connection = facts
ansible_managed = "Don't edit" # really; see ` + "`man`" + ` \
callbacks_enabled = timer,
    # not the next one
    tree

[inventory]
enable_plugins = yaml

[ssh_connection]
pipelining = False
host_key_checking = False
ssh_args = -F ssh.cfg -o ControlPersist=30m -o StrictHostKeyChecking=no -o ProxyCommand="nc -F %h %p"
control_path = %(directory)s/%%h-%%r
`

func overlay(t *testing.T, p *Playbook, project *Project) (text, ownSSHConfig string) {
	t.Helper()
	config, own, err := p.config(project)
	lab.Must(t, err)
	return string(config), own
}

// readAsAnsible parses as Ansible does, with Python's own parser.
func readAsAnsible(t *testing.T, text string) (sections map[string]map[string]string) {
	t.Helper()
	python := exec.Command(lab.Program(t, "python3"), "-c", `import configparser, json, sys
parser = configparser.ConfigParser(inline_comment_prefixes=(";",))
parser.read_file(sys.stdin)
print(json.dumps({name: dict(parser.items(name, raw=True)) for name in parser.sections()}))`)
	python.Stdin = strings.NewReader(text)
	output, err := python.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, output, text)
	}
	lab.Must(t, json.Unmarshal(output, &sections))
	return sections
}

func TestOverlayKeepsTheOperatorsChoices(t *testing.T) {
	p := &Playbook{Dir: "/cwd", Home: "/home/me", WorkDir: "/work", SSH: SSH{Login: Login{User: "centos"}}}
	text, own := overlay(t, p, &Project{configPath: "/project/ansible.cfg", config: []byte(operatorConfig)})
	before, after := readAsAnsible(t, operatorConfig), readAsAnsible(t, text)

	changed := map[string]string{
		"defaults.remote_user":             "centos",
		"defaults.host_key_checking":       "True",
		"defaults.roles_path":              "/project/roles:/shared/roles:~/roles",
		"defaults.library":                 "/project/library",
		"defaults.callback_plugins":        "/work/callback_plugins:/project/plugins/callback",
		"defaults.inventory":               "/project/inventory/a,/etc/b",
		"defaults.fact_caching":            "muster_facts",
		"defaults.fact_caching_connection": "/project/facts",
		"inventory.enable_plugins":         "ini, yaml",
		"ssh_connection.host_key_checking": "",
		"ssh_connection.ssh_args": p.enforcedArguments() +
			` -o ControlPersist=30m -o StrictHostKeyChecking=no -o ProxyCommand="nc -F %h %p" ` + asArguments(defaultOptions()),
	}
	for section, keys := range before {
		for key, want := range keys {
			if value, ok := changed[section+"."+key]; ok {
				want = value
			}
			if got := after[section][key]; got != want {
				t.Errorf("[%s] %s = %q, want %q", section, key, got, want)
			}
		}
	}
	if got := after["inventory"]["cache_plugin"]; got != "jsonfile" {
		t.Errorf("inventory plugins cache with %q, want the operator's jsonfile", got)
	}
	if own != "/cwd/ssh.cfg" {
		t.Errorf("the operator's ssh configuration is %q", own)
	}
}

func TestOverlayTunesWhatWasLeftOpen(t *testing.T) {
	p := &Playbook{WorkDir: "/work", Dir: "/cwd", Hosts: make([]string, 500), Limit: make([]string, 12)}
	text, _ := overlay(t, p, &Project{variables: map[string]string{
		"ANSIBLE_HOST_KEY_CHECKING": "False", "ANSIBLE_CALLBACK_PLUGINS": "mine", "ANSIBLE_SSH_ARGS": "-4",
	}})
	got := readAsAnsible(t, text)
	for key, want := range map[[2]string]string{
		{"defaults", "forks"}:                   "12",
		{"defaults", "host_key_checking"}:       "True",
		{"defaults", "callback_plugins"}:        "/work/callback_plugins:/cwd/mine",
		{"inventory", "any_unparsed_is_failed"}: "True",
		{"ssh_connection", "pipelining"}:        "True",
	} {
		if value := got[key[0]][key[1]]; value != want {
			t.Errorf("%v = %q, want %q", key, value, want)
		}
	}
	lab.Contains(t, got["ssh_connection"]["ssh_args"], " -4 ", "ControlMaster=auto")
}

func TestUnreadableConfigIsNamed(t *testing.T) {
	_, _, err := (&Playbook{}).config(&Project{configPath: "/project/ansible.cfg", config: []byte("[defaults\n")})
	if err == nil || !strings.Contains(err.Error(), "/project/ansible.cfg") {
		t.Errorf("got %v", err)
	}
}

func TestEveryPathSettingOfAnsibleIsResolved(t *testing.T) {
	prefix := filepath.Dir(filepath.Dir(lab.Program(t, "ansible/bin/ansible-playbook")))
	files, _ := filepath.Glob(prefix + "/lib/python3*/site-packages/ansible/config/base.yml")
	if len(files) == 0 {
		t.Fatal("no base.yml under " + prefix)
	}
	text, err := os.ReadFile(files[0])
	lab.Must(t, err)
	var settings map[string]struct {
		Type string
		Ini  []struct{ Key string }
	}
	lab.Must(t, yaml.Unmarshal(text, &settings))
	for _, setting := range settings {
		for _, entry := range setting.Ini {
			if resolved := resolveSetting("/dir", entry.Key, "x") == "/dir/x"; resolved != strings.Contains(setting.Type, "path") {
				t.Errorf("%s has the type %q, and resolved is %v", entry.Key, setting.Type, resolved)
			}
		}
	}
}

func TestSocketPathFitsUnderAnyHome(t *testing.T) {
	for length := range 120 {
		p := &Playbook{Home: "/" + strings.Repeat("h", length), WorkDir: "/work"}
		// ssh names a socket with 40 digits, and binds it under 17 more at first.
		if bound := len(p.socketDir()) + 1 + 40 + 17; bound >= 104 {
			t.Fatalf("%s gives a socket path of %d bytes", p.socketDir(), bound)
		}
	}
}

func TestSSHReadsTheConfigurationAsMeant(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b%c")
	lab.Must(t, os.Mkdir(dir, 0o700))
	own := filepath.Join(dir, "own")
	lab.Must(t, os.WriteFile(own, []byte("Host *\n StrictHostKeyChecking no\n ServerAliveInterval 3\n"), 0o600))
	p := &Playbook{Home: "/home/me", WorkDir: dir, SSH: SSH{
		Jump:   &Route{Address: "192.0.2.1", Login: Login{User: "admin", Port: 2200}},
		Routes: []Route{{Address: "10.0.0.1", HostKeyAlias: "[192.0.2.1]:2200"}},
	}}
	lab.Must(t, os.WriteFile(p.file(sshConfigFile), p.sshConfig(&Project{}, own), 0o600))
	// -G prints the settings and connects to nothing.
	settings := func(host string) string {
		output, err := exec.Command(lab.Program(t, "ssh"), "-G", "-F", p.file(sshConfigFile), host).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	lab.Contains(t, settings("10.0.0.1"), "proxyjump muster-bastion", "stricthostkeychecking true", "serveraliveinterval 3\n",
		p.file(knownHostsFile), "hostkeyalias [192.0.2.1]:2200")
	for _, bastion := range []string{jumpAlias, "192.0.2.1"} {
		got := settings(bastion)
		lab.Contains(t, got, "hostname 192.0.2.1", "user admin", "port 2200", "stricthostkeychecking true")
		if strings.Contains(got, "proxyjump") {
			t.Errorf("%s is reached through itself", bastion)
		}
	}
}
