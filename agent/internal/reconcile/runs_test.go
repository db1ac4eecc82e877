package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/test/lab"
)

func TestNoStepRunsTwiceWhenTheCopyCannotBeWritten(t *testing.T) {
	blocks := []string{withBastion, step("one", "create", "all"), step("two", "create", "all")}
	for name, stopAfter := range map[string]time.Duration{"killed in the second step": 10 * time.Second, "ended": time.Minute} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, blocks, func(w *world) {
				w.startApply()
				w.pass(5 * time.Second)
				w.estate.set(func() { w.estate.copyUnwritable = true })
				w.pass(stopAfter)
				w.stop()

				w.estate.copyUnwritable = false
				w.stateDir = w.t.TempDir()
				w.apply(gate.Nothing)
				w.expectRan("one node1", "two node1")
				if len(w.estate.jobs) > 0 {
					w.t.Errorf("%d jobs were left on the host", len(w.estate.jobs))
				}
			})
		})
	}
}

func TestACopyThatIsBehindIsWrittenAtTheNextContact(t *testing.T) {
	inWorld(t, 1, []string{withBastion, step("install", "create", "all")}, func(w *world) {
		w.startApply()
		w.estate.set(func() { w.estate.copyUnwritable = true })
		w.pass(time.Minute)
		w.estate.copyUnwritable = false
		w.apply(gate.Nothing)
		w.stateDir = w.t.TempDir()
		if result := w.apply(gate.Nothing); len(result.Runs) > 0 {
			w.t.Errorf("a new runner found run %s open", result.Runs[0].ID)
		}
	})
}

func TestFailingHostsShareOneLookAtTheState(t *testing.T) {
	for name, blocks := range map[string][]string{"check": {portCheck}, "step": {step("install", "create", "all")}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 20, blocks, func(w *world) {
				w.source.delay = time.Second
				w.estate.takes = 3 * time.Second
				w.fail("install", true)
				for _, machine := range w.state.Machines {
					w.estate.sick[machine.Name] = true
				}
				began := time.Now()
				w.apply(gate.Fail)
				if took := time.Since(began); w.source.reads > 4 || took > 7*time.Second {
					w.t.Errorf("three seconds of work took %s and %d reads of a second each", took, w.source.reads)
				}
			})
		})
	}
}

func TestASourceThatHangsIsWaitedForOnce(t *testing.T) {
	inWorld(t, 6, []string{step("roll", "create", "all", "batch = 1")}, func(w *world) {
		w.startApply()
		w.source.set(func() { w.source.delay = time.Hour })
		w.pass(6*w.estate.takes + 11*time.Second)
		w.expectPhase("idle")
	})
}

var threeCreateSteps = []string{step("first", "create", ""), step("install", "create", "all"), step("last", "create", "")}

func TestAnUnsettledStateTellsARunNothing(t *testing.T) {
	inWorld(t, 4, threeCreateSteps, func(w *world) {
		w.startApply()
		partial := w.stateOf(w.state.Machines[:3])
		w.source.set(func() { w.source.unsettled = partial })
		w.pass(time.Minute)
		w.expectRan("first controller", "install node1,node2,node3,node4", "last controller")
	})
}

func TestASmallLossShrinksARun(t *testing.T) {
	inWorld(t, 4, threeCreateSteps, func(w *world) {
		w.startApply()
		w.destroy("node4")
		w.pass(time.Minute)
		w.expectRan("first controller", "install node1,node2,node3", "last controller")
		w.expectPhase("waiting", "not applied yet")
	})
}

func TestALossThatAGuardWouldHoldStopsTheRunUntilTheHostsAreBack(t *testing.T) {
	for left, reason := range []string{"every host has vanished", "max_removed allows 2"} {
		inWorld(t, 4, threeCreateSteps, func(w *world) {
			w.serve()
			whole := w.state.Machines
			w.state.Machines = whole[:left]
			w.save()
			w.pass(time.Minute)
			w.expectRan("first controller")
			if run := w.status().Latest; !strings.Contains(run.Error, reason) {
				w.t.Errorf("the run ended with %q", run.Error)
			}
			w.expectPhase("held")

			w.state.Machines = whole
			w.save()
			w.pass(time.Minute)
			w.expectRan("install node1,node2,node3,node4", "last controller")
			w.expectPhase("idle")
		})
	}
}

func TestAppliedHostsAreCheckedDuringAHold(t *testing.T) {
	for name, restart := range map[string]bool{"by the same daemon": false, "by a new one": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 3, []string{portCheck}, func(w *world) {
				w.serve()
				w.pass(time.Minute)
				w.destroy("node1", "node2", "node3")
				if restart {
					w.serve()
				}
				w.pass(time.Hour)
				w.expectPhase("held")
				if verdict := w.status().Checks[0].Verdict; !verdict.Healthy {
					w.t.Fatalf("a false alarm: %v", verdict.Failing)
				}
				w.estate.set(func() { w.estate.sick["node2"] = true })
				w.pass(time.Hour)
				if failing := w.status().Checks[0].Verdict.Failing; len(failing) != 1 || failing[0].Host != "node2" {
					w.t.Errorf("the failing hosts are %v", failing)
				}
			})
		})
	}
}

func TestANewRunnerDoesNotPassAJobThatWasCancelled(t *testing.T) {
	inWorld(t, 1, []string{withBastion, step("install", "create", "all")}, func(w *world) {
		w.startApply()
		w.estate.set(func() { w.estate.copyUnwritable = true })
		_, err := w.muster().Cancel(w.t.Context())
		lab.Must(w.t, err)
		w.stop()
		w.estate.copyUnwritable = false
		w.stateDir = w.t.TempDir()
		w.apply(gate.Fail)
		w.expectPhase("failed", "cancelled")
	})
}

func TestANewRunnerDoesNotRepeatAJobThatItCannotLookFor(t *testing.T) {
	inWorld(t, 2, []string{withBastion, step("install", "create", "all")}, func(w *world) {
		w.startApply()
		w.estate.set(func() { w.estate.copyUnwritable = true })
		w.pass(time.Minute)
		w.estate.copyUnwritable = false
		w.estate.down["node2"] = true
		w.stateDir = w.t.TempDir()
		w.serve()
		w.estate.set(func() { w.estate.down["node2"] = false })
		w.pass(time.Hour)
		w.expectRan("install node1,node2")
		w.expectPhase("held", "may have started it there")
	})
}

func TestAnIdleDaemonMendsACopyThatIsBehind(t *testing.T) {
	inWorld(t, 1, []string{withBastion, step("install", "create", "all")}, func(w *world) {
		w.serve()
		w.estate.set(func() { w.estate.copyUnwritable = true })
		w.pass(time.Minute)
		w.estate.set(func() { w.estate.copyUnwritable = false })
		w.pass(10 * time.Minute)
		w.stop()
		w.stateDir = w.t.TempDir()
		if result := w.apply(gate.Nothing); len(result.Runs) > 0 {
			w.t.Errorf("a new runner found run %s open", result.Runs[0].ID)
		}
	})
}
