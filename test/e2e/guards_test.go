package e2e

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// newGuardedFleet has paper hosts behind a real bastion, and has been applied.
func newGuardedFleet(t *testing.T, more string) *fleetRig {
	l := lab.New(t, lab.Options{Nodes: -1})
	state := l.State()
	for i := range 3 {
		state.Machines = append(state.Machines, paperMachine("master", i), paperMachine("node", i))
	}
	state.Machines = append(state.Machines, paperMachine("infra", 0))
	r := newFleetRig(t, l, state)
	r.configure("bastion {}", r.lifecycle())
	r.save()
	r.apply(0, "install infra0,"+paperHosts+",bastion")
	r.configure("bastion {}", r.lifecycle(), more)
	return r
}

// expectHold asserts that apply is held by a guard, and that it touches nothing.
func (r *fleetRig) expectHold(guard string) *agent.Hold {
	r.t.Helper()
	before := r.lab.Bastion.Read(bastionInventory)
	r.apply(3)
	status := r.status()
	if status.Phase != "held" || !slices.ContainsFunc(status.Held.Guards, func(g agent.Guard) bool { return g.Name == guard }) {
		r.t.Fatalf("want a hold by %s; the phase is %s: %s", guard, status.Phase, status.Reason)
	}
	lab.Contains(r.t, status.Reason, "muster approve "+status.Held.ID)
	if planned := r.preview(3).Held; planned.ID != status.Held.ID {
		r.t.Errorf("plan names the hold %s, and status %s", planned.ID, status.Held.ID)
	}
	if r.lab.Bastion.Read(bastionInventory) != before {
		r.t.Error("the bastion's inventory changed under a hold")
	}
	return status.Held
}

func TestEachGuardHoldsUntilItIsApproved(t *testing.T) {
	t.Parallel()
	grow := func(r *fleetRig) { r.create(paperMachine("node", 3)) }
	cases := []struct {
		guard, config string
		change        func(*fleetRig)
		then          []string
	}{
		{"lineage", "", func(r *fleetRig) { r.state.Lineage = "another"; grow(r) }, []string{"join node3"}},
		{"serial", "", func(r *fleetRig) { r.state.Serial = 0; grow(r) }, []string{"join node3"}},
		{"missing", "", func(r *fleetRig) { r.clear("terraform.tfstate") }, nil},
		{"tainted", "", func(r *fleetRig) { r.machine("node1").Tainted = true; grow(r) }, []string{"join node3"}},
		{"max_removed", "guard { max_removed = 1 }", func(r *fleetRig) { r.destroy("node0", "node1") }, []string{"leave node0,node1"}},
		{"role_emptied", "", func(r *fleetRig) { r.destroy("infra0") }, []string{"leave infra0"}},
		{"majority", "", func(r *fleetRig) { r.machine("master0").ID = "i-new"; r.destroy("master1") },
			[]string{"leave master0,master1", "join master0"}},
		{"approve", `guard { approve = workspace == "default" }`, grow, []string{"join node3"}},
	}
	for _, c := range cases {
		t.Run(c.guard, func(t *testing.T) {
			t.Parallel()
			r := newGuardedFleet(t, c.config)
			c.change(r)
			hold := r.expectHold(c.guard)
			r.Expect(t, 1, "approve", "0123456789")
			r.apply(3)
			r.Expect(t, 0, "approve", hold.ID)
			r.apply(0, c.then...)
		})
	}
}

func TestAnApprovalCoversOneChangeAndAHoldLapses(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	whole := slices.Clone(r.state.Machines)
	r.destroy("infra0")
	first := r.expectHold("role_emptied")
	r.Expect(t, 0, "approve")
	r.destroy("node0")
	r.expectHold("role_emptied")
	lab.Contains(t, r.Expect(t, 1, "approve", first.ID).Stderr, "stale")

	// The first change, come back, has lost its approval.
	r.create(paperMachine("node", 0))
	r.expectHold("role_emptied")
	r.state.Machines = whole
	r.save()
	r.apply(0)
	if status := r.status(); status.Phase != "idle" || status.Held != nil {
		t.Errorf("the hold has not lapsed: %+v", status)
	}
}

func TestAJournalThatIsBehindTheBastionIsHeld(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	lab.Must(t, exec.Command("cp", "-a", r.Path(".muster"), r.Path("copy")).Run())
	r.create(paperMachine("node", 3))
	r.Expect(t, 0, "apply", "--state-dir", "copy")
	r.ran("join node3")
	r.create(paperMachine("node", 4))
	r.expectHold("bastion_ahead")
	r.Expect(t, 0, "approve")
	r.apply(0, "join node4")
}

func TestANewKeyOnAHostWithNoIncarnationIsHeld(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	state := &lab.State{Lineage: "outputs", Outputs: map[string]any{
		"bastion_ip": l.Bastion.Address, "nodes": map[string]any{"node1": map[string]any{"ip": l.Nodes[0].Address}},
	}}
	r := newFleetRig(t, l, state)
	r.configure("bastion {}", r.onHosts("set", "create add", "nodes", ""))
	r.apply(0, "set node1")

	lab.Must(t, l.Nodes[0].Rekey())
	state.Outputs["nodes"].(map[string]any)["node2"] = map[string]any{"ip": l.Nodes[1].Address}
	r.save()
	r.expectHold("host_key")
	r.Expect(t, 0, "approve")
	r.apply(0, "set node1", "set node2")
}

func TestRunnersWithNoDiskCarryOnFromTheBastion(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	state := l.State()
	state.Secrets = map[string]any{"token": "CANARY-join-token"}
	extra := state.Machines[2]
	state.Machines = state.Machines[:2]
	r := newFleetRig(t, l, state)
	config := []string{"bastion {}", r.lifecycle(), "inventory {\n group \"nodes\" {\n vars = { token = output.token }\n }\n}"}
	r.configure(config...)
	fresh := func(code int, args ...string) {
		t.Helper()
		lab.Must(t, os.RemoveAll(r.Path(".muster")))
		r.Expect(t, code, args...)
	}
	fresh(3, "apply", "--expect-applied")
	fresh(0, "apply")
	r.ran("install bastion,node1")
	fresh(0, "apply", "--expect-applied")
	r.ran()
	r.create(extra)
	fresh(0, "apply")
	r.ran("join node2")
	expectInNoFile(t, []string{r.Path(".muster"), l.Bastion.Path("muster/muster/default/journal")}, "CANARY")

	// A changed secret is an update, though only its hash is kept; and a hold's ID
	// is the same on every runner.
	state.Secrets["token"] = "CANARY-rotated"
	r.save()
	r.configure(append(config, "guard { approve = true }")...)
	fresh(3, "apply")
	id := r.status().Held.ID
	fresh(0, "approve", id)
	r.apply(0, "tune node1,node2")
}

func TestAnApprovalDoesNotCoverAStoppedMachineBeingDestroyedToo(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	r.machine("master0").Address = ""
	r.destroy("infra0")
	r.expectHold("role_emptied")
	r.Expect(t, 0, "approve")
	r.destroy("master0")
	r.expectHold("role_emptied")
}

func TestADrainDoesNotSlipPastAHold(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	r.configure("bastion {}", r.lifecycle(), r.noting("cordon", "drain", "muster_removed"))
	r.destroy("infra0")
	r.Expect(t, 3, "drain", "node1")
	r.expectHold("role_emptied")
}

func TestAForcedRunCanBeApprovedByItsID(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "guard { approve = true }")
	r.apply(0)
	r.Expect(t, 3, "apply", "--force")
	r.Expect(t, 0, "approve", r.status().Held.ID)
	r.Expect(t, 0, "apply", "--force")
	r.ran("tune infra0," + paperHosts + ",bastion")
}

func TestAStateEmptiedDuringARunFailsItAndKeepsTheInventory(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	r.configure("bastion {}", r.lifecycle(), r.noting("label", "add", "muster_added"))
	r.create(paperMachine("node", 3))
	r.set("stall-join")
	apply := r.Background(t, "apply")
	r.awaitNotes(1)
	r.state.Machines = r.state.Machines[:1]
	r.save()
	r.clear("stall-join")
	lab.Contains(t, apply.Wait().Stderr, "every host has vanished")
	r.ran("join node3")
	lab.Contains(t, r.lab.Bastion.Read(bastionInventory), "master0")
	r.expectHold("max_removed")
}

func TestApproveRefusesAChangeThatTheOperatorHasNotSeen(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	r.save()
	r.apply(0)
	r.state.Serial = 1
	r.save()
	r.expectHold("serial")
	r.state.Serial = 0
	r.save()
	lab.Contains(t, r.Expect(t, 1, "approve").Stderr, "no longer")
	r.expectHold("serial")
	r.Expect(t, 0, "approve")
	r.apply(0)
}

func TestANewKeyIsSettledAsAReplacementOrAsTheSameMachine(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	state := &lab.State{Lineage: "outputs", Outputs: map[string]any{
		"nodes": map[string]any{"node1": map[string]any{"ip": l.Nodes[0].Address}, "node2": map[string]any{"ip": l.Nodes[1].Address}},
	}}
	r := newFleetRig(t, l, state)
	r.configure(r.lifecycle(), r.switchedCheck(`hosts = "nodes"`))
	r.apply(0, "install node1,node2")

	lab.Must(t, l.Nodes[0].Rekey())
	lab.Contains(t, r.apply(3).Stderr, "node1 shows a new host key", "--same-machine")
	r.Expect(t, 0, "approve", "--same-machine")
	r.apply(0)

	lab.Must(t, l.Nodes[0].Rekey())
	r.apply(3)
	r.Expect(t, 0, "approve")
	if replaced := r.preview(0).Replaced; len(replaced) != 1 || replaced[0].Name != "node1" {
		t.Errorf("plan shows %+v as replaced", replaced)
	}
	r.apply(0, "leave node1", "join node1")
	r.apply(0)
}
