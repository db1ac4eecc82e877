package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func TestEachChangeFiresItsOwnEvent(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle())
	r.apply(0, "install "+paperHosts)
	r.save()
	r.apply(0)
	if status := r.status(); *status.Applied.Serial != 2 || status.LastRun.ID != "1" {
		t.Errorf("a new serial alone gave %+v", status)
	}

	r.create(paperMachine("node", 3))
	r.machine("node0").Address = "127.9.9.9"
	r.machine("master0").ID = "i-again"
	r.destroy("node1")
	preview := r.preview(0)
	got := fmt.Sprint(preview.Added[0].Name, preview.Updated[0].Details, preview.Replaced[0].Name, " ", preview.Removed[0].Name, len(preview.Steps))
	if want := "node3[address: 127.9.2.1 -> 127.9.9.9]master0 node13"; got != want {
		t.Errorf("the plan says %s, want %s", got, want)
	}
	r.apply(0, "leave master0,node1", "join master0,node3", "tune node0")
	inventory, err := os.ReadFile(r.Path(".muster/muster/default/inventory.ini"))
	lab.Must(t, err)
	_, masters, _ := strings.Cut(string(inventory), "[masters]\n")
	if !strings.HasPrefix(masters, "master1") {
		t.Errorf("the replaced master0 must not lead:\n%s", inventory)
	}

	// A moved block, count turned into for_each, and a stopped machine.
	r.machine("master1").Resource = "control"
	r.machine("node2").Key = "b"
	r.machine("node3").Address = ""
	r.save()
	r.apply(0)
	lab.Contains(t, r.Expect(t, 0, "status").Stdout, "node3", "no address")
	r.machine("node3").Address = paperMachine("node", 3).Address
	r.save()
	r.apply(0)

	everyone := "tune master1,master2,node0,node2,master0,node3"
	r.configure(strings.Replace(r.lifecycle(), "echo tune", "echo  tune", 1))
	r.apply(0, everyone)
	r.Expect(t, 0, "apply", "--force")
	r.ran(everyone)
}

func TestAGoogleMachineMadeAgainUnderItsNameIsAnAdd(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle())
	write := func(serial int, instanceIDs ...string) {
		var instances []string
		for i, id := range instanceIDs {
			instances = append(instances, fmt.Sprintf(`{"index_key": %[1]d, "attributes": {"name": "node%[1]d", "instance_id": %[2]q,
				"id": "projects/p/zones/z/instances/node%[1]d", "network_interface": [{"network_ip": "127.9.0.1%[1]d"}]}}`, i, id))
		}
		r.Write(t, "terraform.tfstate", fmt.Sprintf(`{"version": 4, "serial": %d, "lineage": "g", "outputs": {}, "resources": [
			{"mode": "managed", "type": "google_compute_instance", "name": "node", "instances": [%s]}]}`, serial, strings.Join(instances, ",")))
	}
	write(1, "101", "102")
	r.apply(0, "install node0,node1")
	write(2, "101", "203")
	r.apply(0, "leave node1", "join node1")
}

func TestDestroyApproveAndRebuildIsACreate(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(`inventory { preset = "openshift-3.9" }`, r.lifecycle(), r.step("lead", "create", "group.masters[0].name", ""))
	r.apply(0, "install "+paperHosts, "lead master0")
	machines := r.state.Machines
	r.state.Machines = nil
	r.save()
	r.apply(3)
	r.Expect(t, 0, "approve")
	r.apply(0)
	for i := range machines {
		machines[i].ID = "i-second-" + machines[i].Name
	}
	r.create(machines...)
	r.apply(0, "install "+paperHosts, "lead master0")
}

func TestRetryResumesAtTheFailedStep(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	steps := r.noting("first", "create add", "muster_added") + r.noting("second", "create add", "muster_added")
	r.configure(steps)
	r.Expect(t, 1, "retry")
	r.apply(0, "first "+paperHosts, "second "+paperHosts)

	r.set("fail-second")
	r.create(paperMachine("node", 3))
	r.apply(1, "first node3", "second node3")
	if status := r.status(); status.Phase != "failed" || !strings.Contains(status.Reason, "muster retry") {
		t.Errorf("status is %s: %s", status.Phase, status.Reason)
	}
	r.Expect(t, 1, "retry")
	r.ran("second node3")

	// An earlier step that has changed, or another inventory, starts the run afresh.
	r.configure(strings.Replace(steps, "echo first", "echo  first", 1))
	r.apply(1, "first node3", "second node3")
	r.create(paperMachine("node", 4))
	r.apply(1, "first node3,node4", "second node3,node4")
	r.clear("fail-second")
	r.Expect(t, 0, "retry")
	r.ran("second node3,node4")
	r.apply(0)
}

func TestAnInstallThatPassedIsNotRepeatedForANodeAddedAfterAFailedCheck(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle(), r.switchedCheck(""))
	r.set("fail-check")
	r.apply(1, "install "+paperHosts)
	r.create(paperMachine("node", 3))
	r.clear("fail-check")
	r.apply(0, "join node3")
	if status := r.status(); status.Applied.Hosts != 7 || !*status.Healthy {
		t.Errorf("status is %+v", status)
	}
	r.set("fail-check")
	r.apply(1)
}

func TestAdoptRunsNothingAndLaterChangesAreIncremental(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle())
	r.Expect(t, 3, "apply", "--expect-applied")
	r.Expect(t, 0, "adopt")
	r.Expect(t, 0, "apply", "--expect-applied")
	r.ran()
	r.create(paperMachine("node", 3))
	r.apply(0, "join node3")
}

func TestTwoAppliesAtOnceRunTheStepsOnce(t *testing.T) {
	t.Parallel()
	for name, stateDirs := range map[string][]string{"one journal": {"a", "a"}, "one bastion": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Nodes: 1})
			r := newFleetRig(t, l, l.State())
			r.configure("bastion {}", r.onHosts("install", "create", "nodes", ""))
			r.set("stall-install")
			var applies []*lab.Process
			for _, dir := range stateDirs {
				applies = append(applies, r.Background(t, "apply", "--state-dir", dir))
			}
			lab.Eventually(t, "one apply to wait for the other", func() bool {
				return slices.ContainsFunc(applies, func(p *lab.Process) bool { return strings.Contains(p.Output(), "another muster") })
			})
			r.clear("stall-install")
			var ending sync.WaitGroup
			for _, apply := range applies {
				ending.Go(func() {
					if ran := apply.Wait(); ran.Code != 0 {
						t.Errorf("exit %d:\n%s", ran.Code, ran.Output())
					}
				})
			}
			ending.Wait()
			r.ran("install node1")
		})
	}
}

func TestChangesDuringARunBecomeOneNextRun(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 5})
	state := l.State()
	later := slices.Clone(state.Machines[4:])
	state.Machines = state.Machines[:4]
	r := newFleetRig(t, l, state)
	r.configure(r.onHosts("first", "create add", "nodes:&muster_added", ""), r.onHosts("second", "create add", "nodes:&muster_added", ""),
		r.noting("leave", "remove", "muster_removed"))
	r.set("stall-first")
	r.serve()
	r.awaitNotes(3)

	// node2 is destroyed and made again while its first step runs.
	r.machine("node2").ID = "i-again"
	r.create(later[0])
	r.create(later[1])
	r.clear("stall-first")
	r.awaitApplied()
	r.ran("first node1", "first node2", "first node3", "second node1", "second node3",
		"leave node2", "first node2", "first node4", "first node5", "second node2", "second node4", "second node5")
	if last := r.status().LastRun; last.ID != "2" {
		t.Errorf("the last run is %s, want 2", last.ID)
	}
}

func TestTheDaemonRepeatsAFailedCheckButNotAFailedStep(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle(), r.switchedCheck(""))
	r.set("fail-check")
	r.serve()
	r.await("a second try of the check", func(s agent.Status) bool { return s.LastRun != nil && s.LastRun.ID != "1" })
	r.clear("fail-check")
	r.awaitApplied()
	r.ran("install " + paperHosts)

	r.set("fail-join")
	r.create(paperMachine("node", 3))
	r.await("the failure", func(s agent.Status) bool { return s.Phase == "failed" })
	r.clear("fail-join")
	r.save()
	r.Expect(t, 0, "pause")
	r.Expect(t, 0, "resume")
	r.Expect(t, 0, "retry")
	r.awaitApplied()
	r.ran("join node3", "join node3")
}

func TestAnEmptyMatchIsAnErrorUnlessTheRunsGroupsCauseIt(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle(), r.onHosts("narrow", "create", "nodes:&muster_updated", ""), r.onHosts("typo", "create", "nodez:&muster_added", ""))
	lab.Contains(t, r.apply(1).Stderr, `step "typo"`, "nodez", "matches no host")
	r.configure(r.lifecycle(), r.onHosts("narrow", "create", "nodes:&muster_updated", ""))
	r.apply(0, "install "+paperHosts)
}

func TestAFailedCreateIsNotResumedOnRebuiltHostsThatLookTheSame(t *testing.T) {
	t.Parallel()
	outputs := map[string]any{"nodes": map[string]any{"node1": "127.9.0.1"}}
	r := newFleetRig(t, nil, &lab.State{Lineage: "outputs", Outputs: outputs})
	r.configure(r.lifecycle(), r.noting("finish", "create", "muster_added"))
	r.set("fail-finish")
	r.apply(1, "install node1", "finish node1")
	r.state.Outputs = nil
	r.save()
	r.apply(3)
	r.Expect(t, 0, "approve")
	r.apply(0)
	r.state.Outputs = outputs
	r.save()
	r.apply(1, "install node1", "finish node1")
}

func TestAHostThatDroppedOutOfACreateComesBackAsAnAdd(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.noting("prepare", "create", "muster_added"), r.lifecycle())
	r.set("stall-prepare")
	apply := r.Background(t, "apply")
	r.awaitNotes(1)
	r.machine("node2").Address = ""
	r.save()
	r.clear("stall-prepare")
	apply.Wait()
	r.ran("prepare "+paperHosts, "install "+strings.TrimSuffix(paperHosts, ",node2"))
	r.machine("node2").Address = paperMachine("node", 2).Address
	r.save()
	r.apply(0, "join node2")
}

func TestARemoveStepOnTheFirstMasterRunsOnOneThatIsLeft(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 3})
	state := l.State()
	for i := range l.Nodes {
		state.Machines[i+1].Role = "master"
	}
	r := newFleetRig(t, l, state)
	once := strings.Replace(r.onHosts("forget", "remove", "masters[0]", ""), "attempts", "once = true\nattempts", 1)
	r.configure(once)
	r.Expect(t, 0, "adopt")
	r.destroy("node1")
	r.apply(0, "forget node2")
}
