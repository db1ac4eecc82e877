package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/muster/muster/test/lab"
)

// Nothing but init's file stands between the repository and a run. The collection,
// the role and the Vault password exist only where Ansible has been run so far.
func TestARepositoryIsAdoptedInOneCommand(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 2, Isolated: true, BastionWithoutKey: true})
	m := lab.NewMuster(t, l)
	m.Write(t, "terraform/main.tf", "")
	m.Write(t, "ansible/ansible.cfg", fmt.Sprintf("[defaults]\n  inventory = env/hosts\n  remote_user = %s\n  remote_port = %d\n"+
		"  private_key_file = %s\n  collections_path = ../shared\n", l.User, l.Port, l.KeyFile))
	m.Write(t, "ansible/env/hosts", fmt.Sprintf("[web]\nfirst ansible_host=%s\n[db]\nsecond ansible_host=%s\n[web:vars]\ncolour=blue\n",
		l.Nodes[0].Address, l.Nodes[1].Address))
	m.Write(t, "ansible/env/group_vars/web.yml", "word: sesame\n")
	m.Write(t, "ansible/.vault_pass", "open\n")
	runBeside(t, m, "ansible-vault", "encrypt", "--vault-password-file", "ansible/.vault_pass", "ansible/env/group_vars/web.yml")
	m.Write(t, "ansible/site.yml", "- {hosts: web, gather_facts: false, roles: [acme.base.note]}\n")
	m.Write(t, "shared/ansible_collections/acme/base/roles/note/tasks/main.yml", "- raw: echo {{ inventory_hostname }} {{ colour }} {{ word }} >$HOME/note\n")

	lab.Contains(t, m.Expect(t, 1, "init").Stderr, "found no Terraform state")
	if _, err := os.Stat(m.Path("muster.hcl")); err == nil {
		t.Fatal("a file was written without a state")
	}
	lab.Must(t, l.State().Write(m.Path("terraform/terraform.tfstate")))
	lab.Contains(t, m.Expect(t, 0, "init").Stderr, "`muster compare --no-jump --ignore-group bastions ansible/env/hosts`")
	m.Expect(t, 0, "compare", "--no-jump", "--ignore-group", "bastions", "ansible/env/hosts")
	m.Expect(t, 0, "apply")
	if got := l.Nodes[0].Read("note") + l.Nodes[1].Read("note"); got != "first blue sesame\n" {
		t.Errorf("the nodes have %q", got)
	}
	lab.Contains(t, m.Expect(t, 0, "apply").Output(), "no changes")
}

func TestAnExecutableConfigurationIsAnInventory(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	m.Write(t, "project/inventory/group_vars/edge.yml", "colour: blue\n")
	lab.Must(t, unreachableFleet().Write(m.Path("project/terraform.tfstate")))
	const blocks = "source \"infra\" { from = \"..\" }\ninventory {\n  group \"edge\" { children = [\"nodes\"] }\n}\n"
	// Ansible starts in another folder, as it does under AWX and Semaphore.
	for _, line := range []string{"#!" + m.Binary + " -c\n", "#!/usr/bin/env -S " + m.Binary + " -c\n"} {
		m.Write(t, "project/inventory/muster.hcl", line+blocks)
		lab.Must(t, os.Chmod(m.Path("project/inventory/muster.hcl"), 0o755))
		for _, source := range []string{"project/inventory/muster.hcl", "project/inventory"} {
			lab.Contains(t, runBeside(t, m, "ansible-inventory", "-i", source, "--host", "web-1"), `"ansible_host": "192.0.2.2"`, `"colour": "blue"`)
		}
	}
	m.Expect(t, 0, "validate", "project/inventory/muster.hcl")
}
