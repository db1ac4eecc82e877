package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// The output of a terraform_data is unknown while that is created or changed, as a machine's address is.
const outputsProject = `variable "count_" { default = 3 }
variable "image" { default = "a" }
resource "terraform_data" "vm" {
  count            = var.count_
  input            = "10.0.0.${count.index + 1}"
  triggers_replace = var.image
}
output "master_ips" { value = %s }
`

func TestAPlanOfOutputsIsJudgedWithNoJournal(t *testing.T) {
	t.Parallel()
	lab.Program(t, "tofu")
	type outcome struct {
		variable       string
		code, removed  int
		guard, unknown string
	}
	for value, outcomes := range map[string][]outcome{
		// The plan's prior_state already has this one's new value.
		`[for i in range(var.count_) : "10.0.0.${i + 1}"]`: {{"count_=1", 3, 2, "majority", ""}, {"count_=3", 0, 0, "", ""}},
		`terraform_data.vm[*].output`: {
			{"count_=1", 3, 2, "majority", ""},
			{"image=b", 3, 0, "unknown_hosts", "unknown what becomes of"},
		},
		`split(",", join(",", terraform_data.vm[*].output))`: {
			{"count_=4", 0, 0, "", "output master_ips will be known only after"},
			{"image=b", 3, 0, "unknown_hosts", "output master_ips will be known only after"},
		},
	} {
		m := lab.NewMuster(t, nil)
		project, err := lab.NewProject(m.Dir)
		lab.Must(t, err)
		m.Write(t, "main.tf", fmt.Sprintf(outputsProject, value))
		_, err = project.Run("apply", "-auto-approve")
		lab.Must(t, err)
		for _, want := range outcomes {
			_, err = project.Run("plan", "-out=tfplan", "-var", want.variable)
			lab.Must(t, err)
			plan, err := project.Run("show", "-json", "tfplan")
			lab.Must(t, err)
			m.Write(t, "plan.json", plan)
			// The second source stands for a job that has the plan, and no access to the state.
			for _, source := range []string{"terraform.tfstate", "absent.tfstate"} {
				m.Write(t, "muster.hcl", fmt.Sprintf("source \"infra\" { from = %q }\n", source))
				ran := m.Expect(t, want.code, "plan", "--json", "plan.json")
				var got agent.Preview
				lab.Must(t, json.Unmarshal([]byte(ran.Stdout), &got))
				guarded := got.Held != nil && slices.ContainsFunc(got.Held.Guards, func(guard agent.Guard) bool { return guard.Name == want.guard })
				unknown := strings.Join(got.Unknown, "\n")
				if got.Against != "state" || len(got.Removed) != want.removed || guarded != (want.guard != "") ||
					!strings.Contains(unknown, want.unknown) || (unknown == "") != (want.unknown == "") {
					t.Errorf("%s with %s and %s: want %+v, got\n%s", value, want.variable, source, want, ran.Output())
				}
				if fellBack := strings.Contains(ran.Stderr, "the state that it was made from"); fellBack != (source == "absent.tfstate") {
					t.Errorf("with %s the warnings are %q", source, ran.Stderr)
				}
			}
			if strings.HasPrefix(value, "split") && want.code == 3 {
				m.Write(t, "muster.hcl", `source "infra" { from = "terraform.tfstate" }`)
				lab.Contains(t, m.Expect(t, 1, "drain", "plan.json").Stderr, "name the hosts to drain")
			}
		}
		if _, err := os.Stat(m.Path(".muster")); err == nil {
			t.Errorf("%s: the preview has made a state directory", value)
		}
	}
}

func TestAPlanThatBreaksTheStepsFailsItsPreview(t *testing.T) {
	t.Parallel()
	lab.Program(t, "tofu")
	m := lab.NewMuster(t, nil)
	project, err := lab.NewProject(m.Dir)
	lab.Must(t, err)
	const hosts = `output "node_ips" { value = ["10.0.0.1"] }` + "\n"
	m.Write(t, "main.tf", hosts+`output "release" { value = "1" }`)
	_, err = project.Run("apply", "-auto-approve")
	lab.Must(t, err)
	m.Write(t, "main.tf", hosts)
	_, err = project.Run("plan", "-out=tfplan")
	lab.Must(t, err)
	plan, err := project.Run("show", "-json", "tfplan")
	lab.Must(t, err)
	m.Write(t, "plan.json", plan)
	reads := func(output string) {
		m.Write(t, "muster.hcl", `source "infra" { from = "terraform.tfstate" }
step "deploy" {
  type    = "bash"
  content = "true"
  options { environment_variables = { RELEASE = output.`+output+` } }
}`)
	}

	reads("release")
	lab.Contains(t, m.Expect(t, 2, "plan", "plan.json").Stderr, "after the Terraform apply, no step could run", "release")
	// This is wrong with or without the plan.
	reads("misspelt")
	var got agent.Preview
	lab.Must(t, json.Unmarshal([]byte(m.Expect(t, 0, "plan", "--json", "plan.json").Stdout), &got))
	lab.Contains(t, strings.Join(got.Unknown, "\n"), "the steps cannot be worked out", "misspelt")
}
