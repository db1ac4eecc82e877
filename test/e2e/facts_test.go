package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/muster/muster/test/lab"
)

// factsRig caches facts as Kubespray does. Its playbook notes, for each host, what
// $MACHINE was there when its facts were gathered.
type factsRig struct{ *fleetRig }

func newFactsRig(t *testing.T, l *lab.Lab, state *lab.State, blocks ...string) factsRig {
	lab.Program(t, "ansible-playbook")
	r := factsRig{newFleetRig(t, l, state)}
	r.Write(t, "ansible.cfg", "[defaults]\ngathering = smart\nfact_caching_connection = facts\n")
	r.Write(t, "site.yml", fmt.Sprintf(`
- hosts: nodes
  gather_subset: ["!all", "!min", env]
  tasks:
    - raw: echo is {{ inventory_hostname }} {{ ansible_facts.env.MACHINE }} >>%s`, r.Path("notes")))
	r.configure(append(blocks, `
step "site" {
  on       = ["create", "update"]
  type     = "ansible"
  playbook = "site.yml"
  options { environment_variables = { ANSIBLE_CACHE_PLUGIN = "jsonfile" } }
}`)...)
	return r
}

func (r factsRig) label(machine string) {
	for _, host := range r.lab.Nodes {
		host.Env["MACHINE"] = machine
		lab.Must(r.t, host.Restart())
	}
}

func TestNeitherAReplacementNorAWorkspaceGetsOthersFacts(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	state := &lab.State{Machines: l.State().Machines[1:]}
	r := newFactsRig(t, l, state, `source "infra" { workspaces = ["dev", "pro"] }`)
	apply := func(workspace string, args ...string) {
		t.Helper()
		state.Serial++
		r.Write(t, "terraform.tfstate.d/"+workspace+"/terraform.tfstate", string(state.JSON()))
		r.Expect(t, 0, append([]string{"apply", "--workspace", workspace}, args...)...)
	}
	r.label("first")
	apply("dev")
	r.ran("is node1 first", "is node2 first")

	// The run that sees the replacement has no playbook. The host key stays, as
	// when an image has it built in.
	r.label("second")
	r.machine("node2").ID = "i-again"
	apply("dev")
	r.ran()
	apply("dev", "--force")
	r.ran("is node1 first", "is node2 second")

	r.label("third")
	apply("pro")
	r.ran("is node1 third", "is node2 third")
}

func TestAHostWithAnApprovedKeyGetsFreshFacts(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	r := newFactsRig(t, l, &lab.State{Outputs: map[string]any{"nodes": map[string]any{
		"node1": map[string]any{"ip": l.Nodes[0].Address}, "node2": map[string]any{"ip": l.Nodes[1].Address},
	}}}, `guard { max_removed = "100%" }`)
	r.label("first")
	r.apply(0, "is node1 first", "is node2 first")

	r.label("second")
	lab.Must(t, l.Nodes[1].Rekey())
	held, err := r.Run("apply", "--force")
	lab.Must(t, err)
	advice := regexp.MustCompile(`muster approve (\w+)`).FindStringSubmatch(held.Output())
	if advice == nil {
		t.Fatalf("the new key was not held:\n%s", held.Output())
	}
	r.Expect(t, 0, "approve", advice[1])
	r.Expect(t, 0, "apply", "--force")
	r.ran("is node1 first", "is node2 second")
}
