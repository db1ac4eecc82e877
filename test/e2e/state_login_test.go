package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestStepsUseTheLoginInTheStateWhereNothingElseSetsOne(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	m := lab.NewMuster(t, l)
	home := t.TempDir()
	m.Env = append(m.Env, "HOME="+home)
	writeState := func(serial int, user string) {
		m.Write(t, "terraform.tfstate", fmt.Sprintf(`{"version": 4, "serial": %d, "lineage": "l", "resources": [
{"mode": "managed", "type": "openstack_compute_instance_v2", "name": "vm", "instances": [{"attributes":
{"id": "1", "name": "one", "access_ip_v4": %q, "metadata": {"ssh_user": %q, "ssh_port": "%d"}}}]}]}`, serial, l.Nodes[0].Address, user, l.Port))
	}
	m.Write(t, "site.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n    - raw: \"true\"\n")
	m.Write(t, "muster.hcl", fmt.Sprintf(`ssh { key_file = %q }
step "script" {
  type    = "bash"
  hosts   = "all"
  content = "true"
  options { attempts = 1 }
}
step "site" {
  type     = "ansible"
  playbook = "site.yml"
  options { attempts = 1 }
}`, l.KeyFile))
	writeState(1, l.User)
	m.Expect(t, 0, "apply")

	writeState(2, "no-such-user")
	lab.Contains(t, m.Expect(t, 0, "plan").Output(), "No changes")
	lab.Must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	lab.Must(t, os.WriteFile(filepath.Join(home, ".ssh", "config"), []byte("Host *\n  User "+l.User+"\n"), 0o600))
	m.Expect(t, 0, "apply", "--force")
}
