package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestAFailedGateLeavesLaterBatchesUntouched(t *testing.T) {
	t.Parallel()
	const rolling = "batch = \"40%\"\ngate = [\"up\"]"
	steps := map[string]func(*fleetRig) string{
		"script": func(r *fleetRig) string { return r.onHosts("roll", "create", "nodes", rolling) },
		"playbook": func(r *fleetRig) string {
			lab.Program(r.t, "ansible-playbook")
			r.Write(r.t, "roll.yml", fmt.Sprintf("[{hosts: nodes, gather_facts: false, tasks: [raw: 'echo roll $LAB_HOST >>%s']}]", r.Path("notes")))
			return "step \"roll\" {\n on = [\"create\"]\n type = \"ansible\"\n playbook = \"roll.yml\"\n" + rolling + "\n hosts = \"nodes\"\n}"
		},
	}
	for name, step := range steps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Nodes: 5})
			r := newFleetRig(t, l, l.State())
			r.configure(step(r), strings.Replace(r.switchedCheck(`hosts = "nodes"`), "fail-check", "fail-$LAB_HOST", 1))
			// node5 is in the last batch, so the first gates must not look at it.
			r.set("fail-node3")
			r.set("fail-node5")
			ran := r.apply(1, "roll node1", "roll node2", "roll node3", "roll node4")
			lab.Contains(t, ran.Stderr, `stopped at its gate: check "up" failed on node3`)

			// A retry meets the same gate before it goes any further.
			r.apply(1)
			r.clear("fail-node3")
			r.clear("fail-node5")
			r.apply(0, "roll node5")
		})
	}
}
