package ansible_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/test/lab"
)

const indentedConfig = `[DEFAULT]
forks = 7

[defaults]
  home = unused
  roles_path = ./lib/roles
  any_errors_fatal = True ; as ever
  timeout = 77
  # collections_paths is the old name.
collections_paths = old
callbacks_enabled = timer,

    tree

[privilege_escalation]
	become = True
	become_user = deploy
`

// settings reads what ansible-config dump printed.
func settings(dump string) map[string]string {
	found := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^([A-Z_]+)\(.*?\) = (.*)$`).FindAllStringSubmatch(dump, -1) {
		found[match[1]] = match[2]
	}
	return found
}

func TestSettingsAreWhatAnsibleMakesOfTheProject(t *testing.T) {
	overruled := regexp.MustCompile(`^(CONFIG_FILE|DEFAULT_LOCAL_TMP|HOST_KEY_CHECKING|INVENTORY_(ANY_)?UNPARSED_IS_FAILED|RETRY_FILES_ENABLED)$`)
	cases := map[string]struct{ config, home string }{
		"indented, with ANSIBLE_HOME": {indentedConfig, "moved"},
		"home in the file":            {"[defaults]\r\nhome = own\r\nforks: 9\r\n", ""},
	}
	for version, prefix := range versions(t) {
		for name, c := range cases {
			t.Run(version+"/"+name, func(t *testing.T) {
				t.Parallel()
				// In this virtualenv, ansible-playbook prints the settings that it would have.
				r := newRig(t, "", "")
				r.Venv = filepath.Join(r.Home, "venv")
				lab.Must(t, os.MkdirAll(r.Venv+"/bin", 0o700))
				lab.Must(t, os.WriteFile(r.Venv+"/bin/ansible-playbook", []byte("#!/bin/sh\nexec "+prefix+"/bin/ansible-config dump\n"), 0o700))
				lab.Must(t, os.WriteFile(r.Venv+"/bin/ansible-galaxy", []byte("#!/bin/sh\n"), 0o700))
				r.Requirements = r.Inventory
				r.Accelerate = true
				r.write(t, "ansible.cfg", c.config)
				plain := exec.Command(prefix+"/bin/ansible-config", "dump")
				plain.Dir = r.Dir
				plain.Env = lab.Env(r.Home)
				if c.home != "" {
					r.Env["ANSIBLE_HOME"] = c.home
					plain.Env = append(plain.Env, "ANSIBLE_HOME="+c.home)
				}
				dump, err := plain.Output()
				lab.Must(t, err)
				want := settings(string(dump))
				maps.DeleteFunc(want, func(name, _ string) bool { return overruled.MatchString(name) })
				for name, dir := range map[string]string{"COLLECTIONS_PATHS": "collections", "DEFAULT_ROLES_PATH": "roles"} {
					want[name] = "['" + r.GalaxyDir + "/" + dir + "', " + want[name][1:]
				}
				want["DEFAULT_CALLBACK_PLUGIN_PATH"] = `["` + r.WorkDir + `/callback_plugins", ` + want["DEFAULT_CALLBACK_PLUGIN_PATH"][1:]
				want["DEFAULT_CONNECTION_PLUGIN_PATH"] = strings.TrimSuffix(want["DEFAULT_CONNECTION_PLUGIN_PATH"], "]") + `, "` + r.WorkDir + `/connection_plugins"]`

				_, _ = r.run(t) // no play has run, so the verdict is a failure
				got := settings(r.output.String())
				for name, value := range want {
					if got[name] != value {
						t.Errorf("%s = %s, want %s", name, got[name], value)
					}
				}
			})
		}
	}
}

func TestTheBecomePasswordWinsOverAHostsOwn(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	r := newRig(t, "", play("n1", `tasks: [debug: {msg: "got {{ lookup('config', 'become_pass', plugin_type='become', plugin_name='sudo') }}"}]`))
	r.write(t, "host_vars/n1.yml", "ansible_sudo_pass: the host's\n")
	vars, err := format.ExtraVars(ansible.BecomePasswordVars("the block's"))
	lab.Must(t, err)
	r.write(t, "become.yml", string(vars))
	r.VarsFile = r.Dir + "/become.yml"
	_, err = r.run(t)
	lab.Must(t, err)
	lab.Contains(t, r.output.String(), "got the block's")
}

func TestEveryBecomePluginGetsThePassword(t *testing.T) {
	site := filepath.Dir(filepath.Dir(lab.Program(t, "collections/bin/ansible-playbook"))) + "/lib/python3*/site-packages/"
	builtin, _ := filepath.Glob(site + "ansible/plugins/become/*.py")
	others, _ := filepath.Glob(site + "ansible_collections/*/*/plugins/become/*.py")
	if len(builtin) == 0 || len(others) == 0 {
		t.Fatal("no become plugins under " + site)
	}
	for _, file := range append(builtin, others...) {
		text, err := os.ReadFile(file)
		lab.Must(t, err)
		for _, match := range regexp.MustCompile(`name: (ansible_\w+_pass(word)?)\n`).FindAllStringSubmatch(string(text), -1) {
			if ansible.BecomePasswordVars("x")[match[1]] != "x" {
				t.Errorf("%s prefers %s", file, match[1])
			}
		}
	}
}

func TestVariablesBesideTheProjectsInventoryAreNotDroppedInSilence(t *testing.T) {
	for name, c := range map[string]struct {
		inventory, vars string
		warned          bool
	}{
		"beside a file":       {"env/hosts", "env/group_vars/all.yml", true},
		"in a folder":         {"none/hosts, env", "env/host_vars/n1.yml", true},
		"beside the playbook": {"hosts", "group_vars/all.yml", false},
		"there are none":      {"env/hosts", "env/notes", false},
		"there is a vars_dir": {"env/hosts", "env/group_vars/all.yml ../pipeline/group_vars/all.yml", false},
	} {
		r := newRig(t, "", "")
		r.Venv = filepath.Join(r.Home, "venv")
		r.Inventory = filepath.Join(r.Home, "pipeline", "inventory.ini")
		lab.Must(t, os.MkdirAll(r.Venv+"/bin", 0o700))
		lab.Must(t, os.WriteFile(r.Venv+"/bin/ansible-playbook", []byte("#!/bin/sh\necho started\n"), 0o700))
		r.write(t, "ansible.cfg", "[defaults]\ninventory = "+c.inventory+"\n")
		for file := range strings.FieldsSeq(c.vars) {
			r.write(t, file, "")
		}
		_, _ = r.run(t) // no play has run, so the verdict is a failure
		lab.Contains(t, r.output.String(), "started")
		if warned := strings.Contains(r.output.String(), "in "+r.Dir+"/env are not read"); warned != c.warned || !warned && strings.Contains(r.output.String(), "warning") {
			t.Errorf("%s: %s", name, r.output.String())
		}
	}
}
