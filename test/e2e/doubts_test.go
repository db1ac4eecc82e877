package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// The two resources hold the same hosts: one as machines do, and one as the text of an inventory.
const doubtfulProject = `variable "masters" {
  type    = list(string)
  default = [1, 2, 3]
}
variable "network" { default = "192.0.2" }
resource "terraform_data" "vm" {
  for_each = toset(var.masters)
  input    = { ip = "${var.network}.${each.key}" }
}
resource "terraform_data" "text" {
  input = join("\n", concat(["[masters]"], [for n, vm in terraform_data.vm : "master-${n} ansible_host=${vm.output.ip}"]))
}
output "masters" {
  value = [for n, vm in terraform_data.vm : { name = "master-${n}", ip = vm.output.ip }]
}
`

func TestAPreviewSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	lab.Program(t, "tofu")
	m := lab.NewMuster(t, nil)
	project, err := lab.NewProject(m.Dir)
	lab.Must(t, err)
	m.Write(t, "main.tf", doubtfulProject)
	tofu := func(args string) string {
		output, err := project.Run(strings.Fields(args)...)
		lab.Must(t, err)
		return output
	}
	tofu("apply -auto-approve")
	tofu("apply -auto-approve -state=twin.tfstate -var network=198.51.100")
	for name, args := range map[string]string{
		"same":   "",
		"grow":   "-var masters=[1,2,3,4]",
		"swap":   "-var masters=[1,4]",
		"target": `-destroy -target=terraform_data.vm["2"]`,
		"twin":   "-state=twin.tfstate -var network=198.51.100 -var masters=[1,2]",
	} {
		tofu("plan -out=tfplan " + args)
		m.Write(t, name+".json", tofu("show -json tfplan"))
	}

	const (
		outputs = `source "infra" { from = "terraform.tfstate" }` + "\n"
		text    = outputs + `inventory { from = resource["terraform_data.text"].output }`
		twins   = outputs + `source "twin" { from = "twin.tfstate" }`
	)
	for _, want := range []struct {
		config, plan     string
		code             int
		removed, unknown string
	}{
		{outputs, "same", 0, "", ""},
		{text, "same", 0, "", ""},
		{outputs, "grow", 0, "", "hosts may be added"},
		{outputs, "swap", 3, "192.0.2.2 192.0.2.3 ", "hosts may be added"},
		{text, "grow", 0, "", "terraform_data.text will be known only after"},
		{text, "swap", 3, "", "terraform_data.text will be known only after"},
		{outputs, "target", 0, "", `stays listed: master-2 (terraform_data.vm["2"])`},
		{outputs, "twin", 0, "192.0.2.3 ", "made from another state"},
		{twins, "twin", 0, "198.51.100.3 ", ""},
	} {
		m.Write(t, "muster.hcl", want.config)
		ran := m.Expect(t, want.code, "plan", "--json", want.plan+".json")
		var got agent.Preview
		lab.Must(t, json.Unmarshal([]byte(ran.Stdout), &got))
		removed := ""
		for _, change := range got.Removed {
			removed += change.Address + " "
		}
		unknown := strings.Join(got.Unknown, "\n")
		if removed != want.removed || !strings.Contains(unknown, want.unknown) || (unknown == "") != (want.unknown == "") {
			t.Errorf("want %+v, got\n%s", want, ran.Output())
		}
	}
}
