package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestCalledTerraformInventoryItHasThatCommandLine(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	lab.Must(t, os.Symlink(m.Binary, m.Path("terraform-inventory")))
	m.Binary = m.Path("terraform-inventory")
	state := lab.Fixture("aws-openshift/dev-1-initial/terraform.tfstate")

	list := m.Expect(t, 0, "-list", state)
	lab.Contains(t, list.Stdout, `"master_0"`, `"role_master"`, `"console_url"`)
	if strings.Contains(list.Stdout, "not-a-real-secret") || list.Stderr != "" {
		t.Errorf("--list gave:\n%s", list.Output())
	}
	lab.Contains(t, m.Expect(t, 0, "--inventory", state).Stdout, "[type_aws_instance]\n172.16.10.4\n")
	lab.Contains(t, m.Expect(t, 0, "--version", "--list").Stdout, "terraform-inventory version ")
	m.Expect(t, 1)
	m.Expect(t, 2, "--bogus")

	m.Env = append(m.Env, "TF_STATE="+state)
	lab.Contains(t, m.Expect(t, 0, "--host=172.16.10.4").Stdout, `"ansible_host"`, "master-tf01-dev")
	lab.Contains(t, m.Expect(t, 1, "--host", "absent").Stdout, "{}")
	lab.Contains(t, runBeside(t, m, "ansible-inventory", "-i", m.Binary, "--graph", "node"), "172.16.30.4")
}
