package reconcile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/test/lab"
)

func (w *world) sicken(host string, sick bool) { w.estate.set(func() { w.estate.sick[host] = sick }) }

// order lists the hosts of the jobs so far, as they started.
func (w *world) order() string {
	w.estate.mu.Lock()
	defer w.estate.mu.Unlock()
	var hosts []string
	for _, job := range w.estate.started {
		hosts = append(hosts, job.host)
	}
	return strings.Join(hosts, " ")
}

func (w *world) expectOrder(want string) {
	w.t.Helper()
	if got := w.order(); got != want {
		w.t.Fatalf("the hosts went in the order %q, want %q", got, want)
	}
}

func (w *world) planWarnings() string {
	preview, err := w.muster().Plan(w.t.Context())
	lab.Must(w.t, err)
	return strings.Join(preview.Warnings, "\n")
}

var roll = []string{step("roll", "update", "all", `gate = ["up"]`, "max_unavailable = 1", `watch = ["version"]`), portCheck}

func TestARollStartsWithTheSickHostAndGoesNoFurther(t *testing.T) {
	inWorld(t, 3, roll, func(w *world) {
		w.serve()
		w.pass(time.Minute)
		w.sicken("node2", true)
		w.write("version", "2")
		w.pass(time.Hour)
		w.expectOrder("node2")
		w.expectPhase("failed", "stopped at its gate")

		w.sicken("node2", false)
		w.pass(time.Hour)
		w.expectOrder("node2 node1 node3")
		w.expectPhase("idle")
	})
}

func TestARollIsHeldWhenAnotherHostFallsSick(t *testing.T) {
	for _, approve := range []bool{false, true} {
		inWorld(t, 3, roll, func(w *world) {
			w.apply(gate.Nothing)
			w.write("version", "2")
			w.serve()
			w.sicken("node3", true)
			w.sicken("node2", true)
			w.pass(time.Minute)
			for range 5 {
				w.expectOrder("node1")
				w.expectPhase("held", "does not pass on node2, node3", "max_unavailable allows 1")
				w.source.Poke()
				w.pass(3 * time.Minute)
			}
			if approve {
				_, err := w.muster().Approve(w.t.Context(), "")
				lab.Must(w.t, err)
				w.pass(2 * time.Second)
				w.expectOrder("node1 node2")
				return
			}
			w.sicken("node2", false)
			w.sicken("node3", false)
			w.pass(time.Hour)
			w.expectOrder("node1 node2 node3")
			w.expectPhase("idle")
		})
	}
}

func TestHostsThatAreNotSetUpYetAreNotUnavailable(t *testing.T) {
	blocks := []string{step("join", "create add", "muster_added", `gate = ["up"]`, "max_unavailable = 1"), portCheck}
	inWorld(t, 1, blocks, func(w *world) {
		w.apply(gate.Nothing)
		w.add()
		w.add()
		w.save()
		w.sicken("node2", true)
		w.sicken("node3", true)
		w.startApply()
		w.pass(5 * time.Second)
		w.sicken("node2", false)
		w.pass(10 * time.Second)
		w.sicken("node3", false)
		w.pass(time.Minute)
		w.expectOrder("node1 node2 node3")

		// A member that is in service does count.
		w.sicken("node1", true)
		w.add()
		w.save()
		w.apply(gate.Held)
	})
}

func TestASkippedMemberIsUnavailable(t *testing.T) {
	inWorld(t, 3, roll, func(w *world) {
		w.apply(gate.Nothing)
		w.configure(append([]string{`inventory { skip = host.name == "node3" }`}, roll...)...)
		w.save()
		w.write("version", "2")
		w.apply(gate.Held)
		w.expectPhase("held", "does not pass on node3")
	})
}

func TestAfterRemoveStaysDueUntilItHasPassed(t *testing.T) {
	inWorld(t, 3, []string{step("peers", "after_remove", "all"), step("forget", "remove", "")}, func(w *world) {
		w.apply(gate.Nothing)
		w.expectRan()
		w.fail("peers node2", true)
		w.destroy("node3")
		w.apply(gate.Fail)
		w.expectRan("forget controller", "peers node1,node2")

		w.fail("peers node2", false)
		w.apply(gate.Nothing)
		w.expectRan("peers node2")
		w.apply(gate.Nothing)
		w.expectRan()

		w.state.Machines[0].ID = "i-again"
		w.save()
		w.apply(gate.Nothing)
		w.expectRan("forget controller", "peers node1,node2")
	})
}

func TestAfterRemoveKnowsEveryHostThatWentSinceItLastPassed(t *testing.T) {
	const forMasters = `when = contains(flatten(group.muster_removed[*].roles), "masters")`
	inWorld(t, 6, []string{step("peers", "after_remove", "", forMasters)}, func(w *world) {
		for i := range 3 {
			w.state.Machines[i].Role = "master"
		}
		w.save()
		w.apply(gate.Nothing)
		w.destroy("node6")
		w.apply(gate.Nothing)
		w.expectRan()

		w.fail("peers", true)
		w.destroy("node1")
		w.apply(gate.Fail)
		w.fail("peers", false)
		w.destroy("node5")
		w.apply(gate.Nothing)
		w.expectRan("peers controller,controller")
	})
}

func TestPlanSaysWhatARemovalWouldMiss(t *testing.T) {
	const playbook = `step "lb" {
  on       = ["remove"]
  type     = "ansible"
  hosts    = "nodes"
  playbook = "lb.yml"
}`
	for block, want := range map[string]string{
		step("join", "add", "all"):           "node3 would go, and no step would notice",
		playbook:                             "an inventory that still lists node3",
		step("peers", "after_remove", "all"): "",
		step("forget", "remove", ""):         "",
	} {
		inWorld(t, 3, []string{block}, func(w *world) {
			w.apply(gate.Nothing)
			w.destroy("node3")
			if got := w.planWarnings(); !strings.Contains(got, want) || want == "" && got != "" {
				w.t.Errorf("got the warnings %q, want %q", got, want)
			}
		})
	}
}

func TestAFailingCheckShowsItsPresentReason(t *testing.T) {
	inWorld(t, 1, []string{portCheck}, func(w *world) {
		w.serve()
		w.pass(time.Minute)
		w.sicken("node1", true)
		w.pass(5 * time.Minute)
		w.estate.set(func() { w.estate.symptom = "status 503" })
		w.pass(time.Minute)
		lab.Contains(w.t, w.status().Checks[0].Verdict.Failing[0].Reason, "status 503")
	})
}

func TestAMemberWithNoAddressIsUnavailable(t *testing.T) {
	inWorld(t, 3, roll, func(w *world) {
		w.apply(gate.Nothing)
		w.state.Machines[2].Address = ""
		w.save()
		w.write("version", "2")
		w.apply(gate.Held)
		w.expectPhase("held", "does not pass on node3")
	})
}

func TestARollStartsWithANewMemberThatIsSick(t *testing.T) {
	inWorld(t, 3, append([]string{step("join", "add", "muster_added")}, roll...), func(w *world) {
		w.apply(gate.Nothing)
		w.state.Machines[2].ID = "i-again"
		w.save()
		w.write("version", "2")
		w.sicken("node3", true)
		w.apply(gate.Fail)
		w.expectRan("join node3", "roll node3")
	})
}

func TestOneApprovalLetsARollAfterARemovalGoOn(t *testing.T) {
	inWorld(t, 5, roll, func(w *world) {
		w.apply(gate.Nothing)
		w.destroy("node5")
		w.write("version", "2")
		w.sicken("node1", true)
		w.sicken("node2", true)
		w.apply(gate.Held)
		_, err := w.muster().Approve(w.t.Context(), "")
		lab.Must(w.t, err)
		w.apply(gate.Fail)
		w.expectRan("roll node1")
	})
}

func TestASkippedHostGetsAfterRemoveWhenItIsBack(t *testing.T) {
	peers := step("peers", "after_remove", "all")
	inWorld(t, 3, []string{peers}, func(w *world) {
		w.apply(gate.Nothing)
		w.configure(`inventory { skip = host.name == "node1" }`, peers)
		w.destroy("node3")
		w.apply(gate.Nothing)
		w.expectRan("peers node2")
		w.configure(peers)
		w.save()
		w.apply(gate.Nothing)
		w.expectRan("peers node1")
		w.apply(gate.Nothing)
		w.expectRan()
	})
}

// showGuests gives the state two Proxmox guests, the second with that MAC address.
func (w *world) showGuests(mac string) {
	const guest = `{"mode": "managed", "type": "proxmox_virtual_environment_vm", "name": "vm%d", "instances": [{"attributes":
		{"id": "10%[1]d", "network_device": [{"mac_address": %q}], "ipv4_addresses": [["10.0.0.%[1]d"]]}}]}`
	w.state.Serial++
	state := w.parse(fmt.Appendf(nil, `{"version": 4, "serial": %d, "resources": [%s, %s]}`,
		w.state.Serial, fmt.Sprintf(guest, 1, "first"), fmt.Sprintf(guest, 2, mac)))
	w.source.set(func() { w.source.state = state })
}

func TestANewMACAddressWaitsForTheHostToShowItsKey(t *testing.T) {
	inWorld(t, 0, []string{step("install", "create add", "muster_added")}, func(w *world) {
		w.showGuests("old")
		w.apply(gate.Nothing)
		w.estate.down["vm2"] = true
		w.showGuests("new")
		w.serve()
		w.pass(10 * time.Minute)
		w.expectPhase("waiting", "waiting for vm2 to answer")
		w.estate.set(func() { w.estate.down["vm2"] = false })
		w.pass(10 * time.Minute)
		w.expectPhase("idle")
		w.expectRan("install vm1,vm2")
	})
}

func TestANewMACAddressWithNoPinIsHeld(t *testing.T) {
	for _, sameMachine := range []bool{false, true} {
		inWorld(t, 0, []string{step("install", "create add", "muster_added")}, func(w *world) {
			w.showGuests("old")
			_, err := w.muster().Adopt(w.t.Context())
			lab.Must(w.t, err)
			w.showGuests("new")
			w.apply(gate.Held)
			_, err = w.muster().Approve(w.t.Context(), "")
			lab.Must(w.t, err)
			want := []string{"install vm2"}
			action := gate.Nothing
			if sameMachine {
				_, err = w.muster().ApproveSameMachine(w.t.Context(), "")
				lab.Must(w.t, err)
				want = nil
				action = gate.Record
			}
			w.apply(action)
			w.apply(gate.Nothing)
			w.expectRan(want...)
		})
	}
}
