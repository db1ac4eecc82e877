package e2e

import (
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

const acceleratedStep = `
step "play" {
  type     = "ansible"
  upload   = "project"
  playbook = "site.yml"
}
`

// whoRanIt has a module write down its host and its own command line, which for
// a helper's child is the helper's.
const whoRanIt = `
- hosts: nodes
  gather_facts: false
  tasks:
    - shell: (echo $LAB_HOST; cat /proc/$PPID/cmdline) >$HOME/ran
    - raw: "true"
`

func TestAPlaybookIsAcceleratedInEveryMode(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	for mode, config := range map[string]string{"local": "", "bastion": "bastion {}", "jump": `bastion { mode = "jump" }`} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Nodes: 2, Isolated: mode != "local", BastionWithoutKey: mode == "jump"})
			m := newHandOff(t, l, config+acceleratedStep+"ansible { accelerate = true }")
			m.Write(t, "project/site.yml", whoRanIt)
			_, summary, _ := strings.Cut(m.Expect(t, 0, "apply").Output(), "<== step play")
			lab.Contains(t, summary, "2 tasks took the ordinary path: not pipelined")
			for _, node := range l.Nodes {
				lab.Contains(t, node.Read("ran"), node.Name+"\n", "muster-helper")
			}

			m.Write(t, "muster.hcl", l.SSHBlock()+config+acceleratedStep)
			lab.Contains(t, m.Expect(t, 0, "apply").Output(), "no changes")
			if mode != "local" {
				return
			}
			m.Expect(t, 0, "apply", "--force")
			if strings.Contains(l.Nodes[0].Read("ran"), "muster-helper") {
				t.Error("a configuration that does not name accelerate was accelerated")
			}
			m.Write(t, "muster.hcl", l.SSHBlock()+acceleratedStep+"ansible { accelerate = true }")
			lab.Contains(t, m.Expect(t, 0, "apply").Output(), "no changes")
		})
	}
}
