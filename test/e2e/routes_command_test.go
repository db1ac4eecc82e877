package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// unreachableNodes are two machines at one address, to which no network leads.
func unreachableNodes(e *estate, firstID, secondID string) map[string]*lab.Host {
	first, firstMachine := e.node("node-a")
	second, secondMachine := e.node("node-b")
	firstMachine.ID = firstID
	secondMachine.ID = secondID
	e.state("terraform.tfstate", firstMachine, secondMachine)
	return map[string]*lab.Host{firstID: first, secondID: second}
}

func TestATunnelIsTheVendorsOwnCommand(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	nodes := unreachableNodes(e, "i-0a", "i-0b")
	e.Write(t, "muster.hcl", strings.Replace(e.lab.SSHBlock(), "}", "wait = 0\n}", 1)+`route { tunnel = "aws-ssm" }`)
	// With no PATH, no real aws can be started.
	nowhere := *e.Muster
	nowhere.Env = append(nowhere.Env, "PATH="+t.TempDir())
	lab.Contains(t, nowhere.Expect(t, 1, "ssh", "node-a", "true").Stderr, "aws", "PATH")
	e.standIn("aws", nil)
	lab.Contains(t, e.Expect(t, 1, "ssh", "node-a", "true").Stderr, "TargetNotConnected: no such machine")

	e.standIn("aws", nodes)
	e.configure(`route { tunnel = "aws-ssm" }`)
	e.wantMustersWays("node-a", "node-b")
	e.wantRenderedWays("node-a", "node-b")
	for line := range strings.Lines(strings.NewReplacer("i-0a", "ID", "i-0b", "ID").Replace(e.read(e.noted("arguments")))) {
		want := fmt.Sprintf("<ssm><start-session><--target><ID><--document-name><AWS-StartSSHSession><--parameters><portNumber=%d><--region><lab-1>", e.lab.Port)
		if strings.TrimSpace(line) != want {
			t.Fatalf("aws was given %s", line)
		}
	}
}

func TestANewMachinesTunnelIsWaitedForAndItsJobSurvivesTheTunnel(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	node, machine := e.node("node-a")
	e.state("terraform.tfstate", machine)
	e.standIn("door", nil)
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+`route { command = ["door", host.id] }`+"\n"+bashStep("long", countingStep, `timeout = "5m"`))
	apply := e.Background(t, "apply")
	lab.Eventually(t, "three tries of the tunnel", func() bool { return len(strings.Fields(e.read(e.noted("pids")))) >= 3 })
	e.standIn("door", map[string]*lab.Host{"i-node-a": node})

	lab.Eventually(t, "the first line", func() bool { return strings.Contains(apply.Output(), "line-1-") })
	pids := strings.Fields(e.read(e.noted("pids")))
	tunnel, err := strconv.Atoi(pids[len(pids)-1])
	lab.Must(t, err)
	lab.Must(t, syscall.Kill(tunnel, syscall.SIGKILL))
	finishUnseen(t, node)
	if ran := apply.Wait(); ran.Code != 0 {
		t.Fatalf("exit code %d", ran.Code)
	}
	expectWholeLog(t, apply.Output(), node)
}

func TestAnIDInACommandStaysOneArgument(t *testing.T) {
	t.Parallel()
	for name, ids := range map[string][2]string{
		"a space and a substitution": {"a b", "$(x)"},
		"a token and a template":     {"%h", "`x` \"{{ 7*7 }}\" \\; x #"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t)
			e.standIn("x", nil)
			e.standIn("door", unreachableNodes(e, ids[0], ids[1]))
			e.configure(`route { command = ["door", "--to", host.id] }`)
			e.wantMustersWays("node-a", "node-b")
			e.wantRenderedWays("node-a", "node-b")
			// x notes its calls in the same file.
			for line := range strings.SplitSeq(e.read(e.noted("arguments")), "\n") {
				if line != "<--to><"+ids[0]+">" && line != "<--to><"+ids[1]+">" {
					t.Errorf("a program was given %q", line)
				}
			}
		})
	}
}

func TestAnIDThatWouldBeAnOptionStartsNoCommand(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.standIn("x", nil)
	e.standIn("door", unreachableNodes(e, "i-0a", "-oProxyCommand=x"))
	steps := strings.ReplaceAll(askEveryWay, "  type ", "  tolerate = 1\n  type ")
	for _, step := range []string{"script", "play"} {
		lab.Must(t, os.RemoveAll(e.Path(".muster")))
		_, only, _ := strings.Cut(steps, `step "`+step+`"`)
		only, _, _ = strings.Cut(only, "\n}")
		e.Write(t, "muster.hcl", e.lab.SSHBlock()+"route { command = [\"door\", host.id] }\nstep \"only\""+only+"\n}")
		output := e.Expect(t, 0, "apply").Output()
		e.wantAnswers(output, step, "node-a")
		lab.Contains(t, output, "no route to node-b", "would become an option")
	}
	lab.Contains(t, e.Expect(t, 0, "render", "-o", "hosts.ini").Stderr, "no route to node-b")
	e.wantAnswers(e.plainly("ansible-playbook", "-i", "hosts.ini", "where.yml"), "play", "node-a")
	for line := range strings.SplitSeq(e.read(e.noted("arguments")), "\n") {
		if line != "<i-0a>" {
			t.Errorf("a program was given %q", line)
		}
	}
}

func TestAPlaybookOnTheBastionIsRefusedForHostsBehindACommand(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, gate := e.gate("gate-a")
	node, machine := e.node("node-a")
	e.state("terraform.tfstate", gate, machine)
	e.standIn("door", map[string]*lab.Host{"node-a": node})
	e.configure("bastion {}\nroute {\n  where = host.name == \"node-a\"\n  command = [\"door\", host.name]\n}")
	output := e.Expect(t, 1, "apply").Output()
	e.wantAnswers(output, "script", "node-a")
	lab.Contains(t, output, "Ansible cannot reach node-a", `mode = "jump"`)
}

func TestCancelTakesTheRunsRoutesWithNeitherStateNorConfiguration(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, nodes, _ := twoSites(e)
	e.standIn("door", map[string]*lab.Host{"i-node-a": nodes[0]})
	blocks := "bastion { mode = \"jump\" }\nroute {\n  where = host.attributes.id == \"i-node-a\"\n  command = [\"door\", host.id]\n}\n"
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+twoSources+blocks+bashStep("long", "echo started; sleep 600", `timeout = "10m"`))
	apply := e.Background(t, "apply")
	lab.Eventually(t, "both jobs", func() bool { return strings.Count(apply.Output(), "| started") == 2 })
	apply.Stop(syscall.SIGKILL)
	for _, name := range []string{"a.json", "b.json"} {
		lab.Must(t, os.Remove(e.Path(name)))
	}
	e.Write(t, "muster.hcl", "not a configuration {")

	e.Expect(t, 0, "cancel")
	lab.Eventually(t, "the jobs to end", func() bool {
		return len(lab.ProcessesWith("LAB_HOST=node-a", "HOME="+nodes[0].Home))+len(lab.ProcessesWith("LAB_HOST=node-b", "HOME="+nodes[1].Home)) == 0
	})
}

func TestCancelWithoutTheStateGoesThroughAJumpHostThatIsExcluded(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	gate, edge := e.gate("edge")
	edge.Role = "relay"
	node, machine := e.node("node-a", gate)
	e.state("terraform.tfstate", edge, machine)
	blocks := "inventory { exclude = host.machine_name == \"edge\" }\nroute { via = [\"edge\"] }\n"
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+blocks+bashStep("long", "echo started; sleep 600", `timeout = "10m"`))
	apply := e.Background(t, "apply")
	lab.Eventually(t, "the job", func() bool { return strings.Contains(apply.Output(), "| started") })
	apply.Stop(syscall.SIGKILL)
	lab.Must(t, os.Remove(e.Path("terraform.tfstate")))

	e.Expect(t, 0, "cancel")
	lab.Eventually(t, "the job to end", func() bool { return len(lab.ProcessesWith("LAB_HOST=node-a", "HOME="+node.Home)) == 0 })
}

func TestAnOpenRunKeepsItsBastionWhenAnotherIsAdded(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, newcomer := e.gate("gate-a")
	gate, first := e.gate("gate-b")
	_, node := e.node("node-b", gate)
	e.state("a.json")
	e.state("b.json", first, node)
	e.Write(t, "where.yml", fmt.Sprintf(`
- hosts: localhost
  gather_facts: false
  tasks:
    - name: long
      raw: echo $LAB_HOST >>%s; until test -e %s; do sleep 0.1; done
`, e.noted("starts"), e.noted("go")))
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+twoSources+`
bastion {}
step "play" {
  type     = "ansible"
  upload   = "."
  playbook = "where.yml"
  on       = ["create"]
}`)
	apply := e.Background(t, "apply")
	lab.Eventually(t, "the playbook", func() bool {
		starts, _ := os.ReadFile(e.noted("starts"))
		return len(starts) > 0
	})
	apply.Stop(syscall.SIGKILL)
	e.state("a.json", newcomer)
	lab.Must(t, os.WriteFile(e.noted("go"), nil, 0o600))

	lab.Contains(t, e.Expect(t, 0, "apply").Output(), "reattached", "run 1 passed")
	if starts := e.read(e.noted("starts")); starts != "gate-b" {
		t.Errorf("the playbook started on %q, want on gate-b alone", starts)
	}
}

func TestARemovedHostIsReachedThroughItsOwnSite(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	_, _, machines := twoSites(e)
	for i := range machines {
		machines[i].Attributes = map[string]any{"subnet_id": fmt.Sprint("subnet-", i/2)}
	}
	state := &lab.State{Machines: machines}
	e.WriteState(t, state)
	e.Write(t, "muster.hcl", e.lab.SSHBlock()+`
bastion { mode = "jump" }
step "leave" {
  type    = "bash"
  on      = ["remove"]
  hosts   = "muster_removed"
  content = "echo leave: $MUSTER_HOST is $LAB_HOST"
}`)
	e.Expect(t, 0, "apply")
	state.Machines = machines[:3]
	e.WriteState(t, state)
	e.wantAnswers(e.Expect(t, 0, "apply").Output(), "leave", "node-b")
}
