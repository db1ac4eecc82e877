package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func TestToleratedHostsStayPendingAndAreConfiguredAlone(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 50})
	state := l.State()
	state.Machines = state.Machines[1:]
	r := newFleetRig(t, l, state)
	down := []*lab.Host{l.Nodes[6], l.Nodes[19], l.Nodes[49]}
	var working []string
	for _, node := range l.Nodes {
		if slices.Contains(down, node) {
			node.Stop()
		} else {
			working = append(working, "set "+node.Name)
		}
	}
	slices.Sort(working)
	configure := func(tolerate int) {
		r.Write(t, "muster.hcl", strings.Replace(l.SSHBlock(), "{", "{\n wait = \"1s\"", 1)+
			r.onHosts("set", "create add update", "nodes", fmt.Sprint("tolerate = ", tolerate))+
			r.onHosts("lead", "create", "nodes[0]", "")+r.onHosts("last", "create", "node50", "")+"\n")
	}

	configure(2)
	lab.Contains(t, r.apply(1, working...).Stderr, "node7:", "node20:", "node50:", "tolerate allows 2")
	lab.Must(t, os.RemoveAll(r.Path(".muster")))

	configure(3)
	r.apply(0, append(working, "lead node1")...)
	if status := r.status(); status.Applied.Hosts != 47 || len(status.Pending) != 3 || status.Phase != "idle" {
		t.Errorf("status is %s with %d applied and %v pending", status.Phase, status.Applied.Hosts, status.Pending)
	}
	lab.Contains(t, r.Expect(t, 0, "status").Stdout, "node7", "node20", "node50")

	lab.Must(t, down[0].Start())
	r.apply(0, "set node7")
	lab.Must(t, down[1].Start())
	lab.Must(t, down[2].Start())
	r.serve()
	r.await("the last hosts", func(s agent.Status) bool { return s.Applied.Hosts == 50 && s.Phase == "idle" })
	r.ran("set node20", "set node50", "last node50")
}

func TestASkippedHostFiresNoEventUntilItIsTakenBack(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	skip := `inventory { skip = contains(["node1", "node3"], host.name) }`
	r.configure(r.lifecycle())
	r.apply(0, "install "+paperHosts)
	r.configure(r.lifecycle(), skip)
	r.machine("node1").Address = "127.9.9.9"
	r.create(paperMachine("node", 3))
	r.apply(0)
	r.configure(r.lifecycle(), `inventory { exclude = host.name == "node2" }`)
	r.apply(0, "join node3", "tune node1")
}

func TestAStoppedServiceIsRepairedOnce(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	r := newFleetRig(t, l, l.State())
	node := l.Nodes[1]
	port := answerHTTP(t, node, node.Address+":0", func() int {
		if node.Read("stopped") != "" {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	r.configure(r.onHosts("note", "unhealthy", "muster_unhealthy", ""), fmt.Sprintf(`
step "restart" {
  on      = ["unhealthy"]
  type    = "bash"
  hosts   = "node2"
  content = "rm ~/stopped"
}
check "web" {
  hosts = "node2"
  http_health {
    host   = host.address
    port   = %d
    period = "200ms"
  }
}`, port))
	healthy := func(want bool) func(agent.Status) bool {
		return func(s agent.Status) bool { return s.Healthy != nil && *s.Healthy == want }
	}
	r.serve()
	r.awaitApplied()
	r.set("stall-note")
	lab.Must(t, os.WriteFile(node.Path("stopped"), []byte("yes"), 0o644))
	r.await("unhealthy", healthy(false))
	r.clear("stall-note")
	r.await("healthy again", healthy(true))
	r.awaitApplied()
	r.ran("note node2")

	// The rate limit keeps a second failure from being repaired so soon.
	lab.Must(t, os.WriteFile(node.Path("stopped"), []byte("yes"), 0o644))
	r.await("unhealthy again", healthy(false))
	r.save()
	r.awaitApplied()
	lab.Contains(t, r.status().Reason, `check "web" is failing on node2`)
	r.ran()
}

func TestDrainFromARealPlanPrecedesTheRemoval(t *testing.T) {
	t.Parallel()
	lab.Program(t, "tofu")
	l := lab.New(t, lab.Options{Nodes: 3})
	r := &fleetRig{Muster: lab.NewMuster(t, l), t: t, lab: l}
	project, err := lab.NewProject(r.Dir)
	lab.Must(t, err)
	tofu := func(output string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return output
	}
	machines := l.State().Machines[1:]
	tofu(project.Apply(machines))
	r.configure(r.onHosts("set", "create update", "nodes", ""), r.onHosts("cordon", "drain", "muster_removed", ""),
		r.step("leave", "remove", `join(",", [for h in group.muster_removed : "${h.name}=${h.drained}"])`, ""))
	r.apply(0, "set node1", "set node2", "set node3")

	fewer := fmt.Sprintf(`-var=hosts={node1={address=%q,role="node"},node3={address=%q,role="node"}}`, machines[0].Address, machines[2].Address)
	tofu(project.Run("plan", "-out=plan", fewer))
	r.Write(t, "plan.json", tofu(project.Run("show", "-json", "plan")))
	if preview := r.preview(0, "plan.json"); len(preview.Removed) != 1 || preview.Steps[0].Name != "leave" {
		t.Errorf("the preview is %+v", preview)
	}
	r.Expect(t, 0, "drain", "plan.json")
	r.ran("cordon node2")
	r.Expect(t, 0, "apply", "--force")
	r.ran("set node1", "set node3")

	r.Expect(t, 0, "drain", "node3")
	r.Expect(t, 0, "drain", "--undo", "node3")
	r.ran("cordon node3")
	tofu(project.Apply(slices.Delete(machines, 1, 2)))
	r.apply(0, "leave node2=true")
	r.Expect(t, 0, "apply", "--force")
	r.ran("set node1", "set node3")
}

func TestAScriptNeverRunsAtTheAddressOfARemovedHostThatIsInUseAgain(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 4})
	r := newFleetRig(t, l, l.State())
	r.configure(r.onHosts("wipe", "remove", "muster_removed", ""), r.onHosts("tell", "remove", "nodes", ""))
	r.apply(0)
	r.machine("node1").ID = "i-again"
	r.destroy("node2")
	r.apply(0, "wipe node2", "tell node3", "tell node4")
}

func TestAWindowsHostIsListedAndNeverDialled(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	r := newFleetRig(t, l, l.State())
	windows := `inventory {
  group "windows" {
    where = host.name == "node2"
    vars  = { ansible_connection = "winrm" }
  }
}`
	silence := l.Nodes[1].Log()
	r.configure(windows, r.onHosts("set", "create", "nodes", ""))
	lab.Contains(t, r.apply(1).Stderr, "node2", "winrm")
	lab.Contains(t, r.Expect(t, 1, "plan").Stderr, "node2", "winrm")

	r.configure(windows, r.onHosts("set", "create", "nodes:!windows", ""))
	r.apply(0, "set node1")
	lab.Contains(t, r.Expect(t, 0, "render").Stdout, "node2", "ansible_connection=winrm")
	lab.Contains(t, r.Expect(t, 1, "ssh", "node2", "true").Stderr, "winrm")
	if log := l.Nodes[1].Log(); log != silence {
		t.Errorf("the Windows host was dialled:\n%s", log)
	}
}

func TestAStoppedMachineThatKeepsItsPrivateAddressIsSkipped(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle())
	r.machine("node0").PublicAddress = "127.9.9.9"
	r.save()
	r.apply(0, "install "+paperHosts)
	r.machine("node0").PublicAddress = ""
	r.state.Serial++
	r.Write(t, "terraform.tfstate", strings.Replace(string(r.state.JSON()), `"i-node0"`, `"i-node0", "instance_state": "stopped"`, 1))
	r.apply(0)
	lab.Contains(t, r.Expect(t, 0, "status").Stdout, "node0", "stopped")
	r.machine("node0").PublicAddress = "127.9.9.10"
	r.save()
	r.apply(0, "tune node0")
}
