package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestAPassedStepStaysPassedThroughRetriesThatStopBeforeIt(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	before := strings.NewReplacer(`"up"`, `"before"`, "fail-check", "fail-before").Replace(r.switchedCheck(""))
	r.configure(before, r.lifecycle(), r.switchedCheck(""))
	r.apply(0, "install "+paperHosts)
	r.create(paperMachine("node", 3))
	r.set("fail-check")
	r.apply(1, "join node3")
	r.set("fail-before")
	r.apply(1)
	r.clear("fail-before")
	r.clear("fail-check")
	r.apply(0)
}

func TestAnInstallThatReadsTheGroupsIsRepeatedOnlyWhenItIsEdited(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	steps := r.noting("install", "create", "nodes") + r.noting("join", "add", "muster_added") + r.switchedCheck("")
	r.configure(steps)
	r.set("fail-check")
	r.apply(1, "install node0,node1,node2")
	r.create(paperMachine("node", 3))
	r.apply(1, "join node3")
	r.configure(strings.Replace(steps, "echo install", "echo  install", 1))
	r.clear("fail-check")
	r.apply(0, "install node0,node1,node2", "join node3")
}

func TestPendingHostsCatchUpOneByOneAndLaterStepsWaitForThem(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 5})
	r := newFleetRig(t, l, l.State())
	r.destroy("bastion")
	join := strings.Replace(r.onHosts("join", "create", "muster_added", `tolerate = "40%"`), "fail-join", "fail-$WHO", 1)
	r.configure(join, r.noting("label", "create", "muster_added"))
	r.set("fail-node4")
	r.set("fail-node5")
	r.apply(0, "join node1", "join node2", "join node3", "join node4", "join node5", "label node1,node2,node3")
	r.apply(0, "join node4", "join node5")
	r.clear("fail-node4")
	r.apply(0, "join node4", "join node5", "label node4")
	r.clear("fail-node5")
	r.apply(0, "join node5", "label node5")
	r.apply(0)
}

func TestResultsFollowMachinesAndHoldNoSecretOfTheStates(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 3})
	state := l.State()
	state.Secrets = map[string]any{"password": "CANARY-password"}
	r := newFleetRig(t, l, state)
	const printing = `
step %q {
  on      = ["create"]
  type    = "bash"
  hosts   = "nodes"
  content = "echo $TEXT"
  options { environment_variables = { TEXT = %s } }
}`
	r.configure(fmt.Sprintf(printing, "name", "host.name"), fmt.Sprintf(printing, "leak", "output.password"),
		r.step("use", "create", "length(step.leak.result)", ""))
	r.apply(0, "use 15")
	expectInNoFile(t, []string{r.Path(".muster")}, "CANARY")

	r.machine("node1").ID = "i-again"
	renamed := r.machine("node2")
	renamed.ID = "i-node2"
	renamed.Name = "second"
	r.save()
	r.apply(0)
	r.Expect(t, 1, "result", "name", "node1")
	lab.Contains(t, r.Expect(t, 0, "result", "name", "second").Stdout, "node2")
}

func TestARemovePlaybookGetsAReplacedHostButNotItsAddress(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 3})
	r := newFleetRig(t, l, l.State())
	r.Write(t, "forget.yml", "- {hosts: muster_removed, gather_facts: false, tasks: [debug: {msg: '{{ inventory_hostname }} at {{ ansible_host }}'}]}")
	r.configure(`
step "forget" {
  on       = ["remove"]
  type     = "ansible"
  hosts    = "muster_removed"
  playbook = "forget.yml"
}`)
	r.apply(0)
	r.machine("node1").ID = "i-again"
	r.save()
	lab.Contains(t, r.apply(0).Stderr, "node1 at address-reused.invalid")
}
