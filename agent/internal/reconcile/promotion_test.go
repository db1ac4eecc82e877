package reconcile_test

import (
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/test/lab"
)

// inStages runs a test on the workspaces dev and pro, which share a configuration, its
// files and a state directory. Each has one node, and has applied the first version.
func inStages(t *testing.T, blocks []string, test func(dev, pro *world)) {
	blocks = append(blocks, portCheck, "promotion {\norder = [\"dev\", \"pro\"]\nsoak = \"10m\"\n}")
	inWorld(t, 1, blocks, func(dev *world) {
		dev.workspace = "dev"
		dev.save()
		pro := newWorld(dev.t)
		defer func() { pro.stop() }()
		pro.workspace = "pro"
		pro.stateDir = dev.stateDir
		pro.pipeline = dev.pipeline
		pro.add()
		pro.save()
		dev.write("site.yml", "one")
		pro.serve()
		pro.pass(time.Minute)
		pro.expectPhase(gate.PhaseWaiting, "waits for promotion", "no applied host")
		dev.serve()
		dev.pass(11 * time.Minute)
		dev.expectRan("configure node1")
		pro.expectRan("configure node1")
		test(dev, pro)
	})
}

var watchingSite = step("configure", "create add update", "muster_added:muster_updated", `watch = ["site.yml", "vars/${workspace}"]`)

func TestAnEditSoaksWhileHealthyAndNewHostsWaitForIt(t *testing.T) {
	inStages(t, []string{watchingSite}, func(dev, pro *world) {
		// dev has no such file, so it could never pass there.
		dev.write("vars/pro", "own")
		dev.pass(time.Minute)
		pro.expectRan("configure node1")

		dev.write("site.yml", "two")
		dev.pass(5 * time.Minute)
		dev.expectRan("configure node1")
		pro.expectPhase(gate.PhaseWaiting, "site.yml in step configure", "stay healthy in dev until")
		pro.add()
		pro.save()
		dev.estate.set(func() { dev.estate.sick["node1"] = true })
		dev.pass(10 * time.Minute)
		pro.expectPhase(gate.PhaseWaiting, "check up is failing in dev")
		dev.estate.set(func() { clear(dev.estate.sick) })
		pro.serve()
		dev.pass(9 * time.Minute)
		pro.expectRan()
		dev.pass(3 * time.Minute)
		pro.expectRan("configure node1,node2")
		pro.expectPhase(gate.PhaseIdle)
		if a, b := dev.status().Record.Code.Name, pro.status().Record.Code.Name; a != b || a == "" {
			t.Errorf("the revisions are %q and %q", a, b)
		}
	})
}

func TestABadEditStopsAtTheFirstWorkspaceUntilItIsApproved(t *testing.T) {
	inStages(t, []string{watchingSite}, func(dev, pro *world) {
		dev.fail("configure", true)
		dev.write("site.yml", "bad")
		dev.pass(20 * time.Minute)
		pro.expectPhase(gate.PhaseWaiting, "has not passed in dev, where run 2 has failed")
		pro.expectRan()

		_, err := pro.muster().Approve(t.Context(), "")
		lab.Must(t, err)
		pro.pass(time.Minute)
		pro.expectRan("configure node1")
		pro.expectPhase(gate.PhaseIdle)
		dev.write("site.yml", "worse")
		dev.pass(time.Minute)
		pro.expectPhase(gate.PhaseWaiting, "waits for promotion")
		pro.expectRan()
	})
}

func TestAnEditThatStartsNoRunIsStillKeptFromNewHosts(t *testing.T) {
	join := step("join", "add", "muster_added", `watch = ["join.sh"]`)
	inStages(t, []string{watchingSite, join}, func(dev, pro *world) {
		dev.stop()
		dev.stop = func() {}
		dev.write("join.sh", "untried")
		pro.save()
		pro.pass(time.Minute)
		pro.add()
		pro.save()
		pro.pass(time.Minute)
		pro.expectPhase(gate.PhaseWaiting, "join.sh in step join")
		pro.expectRan()
	})
}

func TestAddingThePromotionBlockStartsAndHoldsNothing(t *testing.T) {
	inWorld(t, 1, []string{watchingSite}, func(w *world) {
		w.workspace = "pro"
		w.save()
		w.apply(gate.Nothing)
		w.ran()
		w.configure(watchingSite, `promotion { order = ["dev", "pro"] }`)
		w.apply(gate.Record)
		w.expectPhase(gate.PhaseIdle)
		w.add()
		w.save()
		w.apply(gate.Nothing)
		w.expectRan("configure node2")
	})
}
