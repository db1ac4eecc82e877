package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// expectInNoFile searches whole folders for texts that should have gone with the run.
func expectInNoFile(t *testing.T, dirs []string, texts ...string) {
	t.Helper()
	for _, dir := range dirs {
		lab.Must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(name)
			for _, text := range texts {
				if bytes.Contains(content, []byte(text)) {
					t.Errorf("%s holds %q", name, text)
				}
			}
			return err
		}))
	}
}

func TestVaultedVariablesAndGeneratedPasswords(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1, BastionWithoutKey: true})
	m := newHandOff(t, l, `
inventory { vars_dir = "vars" }
bastion { credentials = "copy" }
ansible {
  vault_password  = env("VAULT")
  become_password = env("BECOME")
}
step "configure" {
  type     = "ansible"
  hosts    = "nodes"
  upload   = "project"
  playbook = "site.yml"
}`)
	const vault, become = "vault-8d1c", "become-{{ 77e0"
	m.Env = append(m.Env, "VAULT="+vault, "BECOME="+become)
	m.Write(t, "password", vault)
	m.Write(t, "vars/group_vars/nodes/vault.yml", "token: from-the-vault\n")
	m.Write(t, "vars/host_vars/node1.yml", "colour: red\n")
	encrypt := exec.Command(lab.Program(t, "ansible-vault"), "encrypt", "--vault-password-file", "password", "vars/group_vars/nodes/vault.yml")
	encrypt.Dir = m.Dir
	encrypt.Env = l.Env()
	if output, err := encrypt.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// The stand-in for sudo asks for the password as sudo does, and gains no rights.
	m.Write(t, "project/sudo", `while [ "$1" != /bin/sh ]; do [ "$1" != -p ] || prompt=$2; shift; done
printf %s "$prompt" >&2; read -r typed; printf %s "$typed" | wc -c >"$HOME/typed"; exec "$@"`)
	m.Write(t, "project/site.yml", `
- hosts: nodes
  gather_facts: false
  tasks:
    - raw: >-
        echo {{ token }} {{ colour | default('plain') }} {{ lookup('password', inventory_dir + '/credentials/admin chars=digits') }} >>$HOME/seen;
        stat -c %a {{ inventory_dir }}/.run/key {{ inventory_dir }}/.run/vault-password >$HOME/modes;
        cat /proc/[0-9]*/cmdline >$HOME/processes 2>/dev/null; true
    - {command: "true", become: true, become_user: nobody, vars: {ansible_become_exe: "sh {{ playbook_dir }}/sudo"}}
`)
	node := l.Nodes[0]
	output := m.Expect(t, 0, "apply").Output()
	lab.Must(t, os.RemoveAll(m.Path("vars/host_vars")))
	output += m.Expect(t, 0, "apply", "--force").Output()

	seen := strings.Fields(node.Read("seen"))
	if len(seen) != 6 || strings.Join(seen, " ") != "from-the-vault red "+seen[2]+" from-the-vault plain "+seen[2] || len(seen[2]) != 20 {
		t.Errorf("the plays saw %q", seen)
	}
	if node.Read("modes") != "600\n600\n" || strings.TrimSpace(node.Read("typed")) != "14" {
		t.Errorf("the secrets had the modes %q, and sudo got %q bytes", node.Read("modes"), node.Read("typed"))
	}
	key, err := os.ReadFile(l.KeyFile)
	lab.Must(t, err)
	secrets := []string{vault, become, strings.Split(string(key), "\n")[3]}
	lab.Must(t, os.WriteFile(node.Path("output"), []byte(output), 0o600))
	lab.Contains(t, node.Read("processes"), "ansible-playbook")
	expectInNoFile(t, []string{l.Bastion.Home, node.Home, m.Path(".muster")}, secrets...)
}
