package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

func (w *world) as(name, reason string) context.Context {
	w.pass(time.Second)
	return reconcile.WithActor(w.t.Context(), reconcile.Actor{Name: name, Via: "login", Reason: reason})
}

func (w *world) expectAudit(want ...string) {
	w.t.Helper()
	entries, err := w.muster().Journal.Audit().Entries()
	lab.Must(w.t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, fmt.Sprintf("%s %s [%s] %s", entry.Actor, entry.Action, entry.Subject, entry.Reason))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the audit has %q, want %q", got, want)
	}
}

func (w *world) approveAs(name, reason string) string {
	w.t.Helper()
	decision, err := w.muster().Approve(w.as(name, reason), "")
	lab.Must(w.t, err)
	return decision.Hold.ID
}

// newRunner leaves only the bastion's copy of the journal.
func (w *world) newRunner() { w.stateDir = w.t.TempDir() }

func TestEveryRequestIsInTheAuditAndARefusedOneIsNot(t *testing.T) {
	inWorld(t, 3, []string{step("join", "create add", "nodes"), step("leave", "drain", "nodes")}, func(w *world) {
		if _, err := w.muster().Retry(w.as("eve", "")); !errors.Is(err, reconcile.ErrConflict) {
			t.Fatalf("a retry of nothing gave %v", err)
		}
		w.startApply()
		_, err := w.muster().Cancel(w.as("ann", "wrong hour"))
		lab.Must(t, err)
		w.stop()
		if phase := w.status().Phase; phase.Cause != "cancelled" || phase.Summary != "run 1 was cancelled" {
			t.Errorf("after a cancel the phase is %+v", phase)
		}
		_, err = w.muster().Retry(w.as("bob", "now"))
		lab.Must(t, err)
		lab.Must(t, w.muster().Pause(w.as("ann", "move"), journal.PauseTerms{}))
		_, err = w.muster().RunErrand(w.as("bob", "once more"), reconcile.Errand{Step: "join", Limit: "node1", Vars: map[string]string{"PW": "hunter2"}})
		lab.Must(t, err)
		if status := w.status(); status.Latest.By != "bob" || status.Pause.By != "ann" || status.Pause.Reason != "move" {
			t.Errorf("the run is by %q, and the pause is %+v", status.Latest.By, status.Pause)
		}
		lab.Must(t, w.muster().Resume(w.as("ann", "moved")))
		_, err = w.muster().Drain(w.as("bob", ""), []string{"node2"})
		lab.Must(t, err)
		w.expectAudit(
			"ann cancel [run 1] wrong hour", "bob retry [run 1] now", "ann pause [] move",
			"bob run [join, limited to node1; with values for PW] once more", "ann resume [] moved", "bob drain [node2] ")
	})
}

func TestARunShowsOnlyTheApprovalThatLetItStart(t *testing.T) {
	inWorld(t, 5, []string{step("tidy", "create add after_remove", "")}, func(w *world) {
		w.apply(gate.Nothing)
		w.destroy("node1", "node2", "node3")
		w.apply(gate.Held)
		w.approveAs("ann", "three may go")
		w.destroy("node4")
		w.apply(gate.Held)
		id := w.approveAs("bob", "four may go")
		w.serve()
		w.pass(time.Minute)
		run := w.status().Latest
		if got := run.Approvals; run.By != "" || len(got) != 1 || got[0].By != "bob" || got[0].Hold != id || got[0].Reason != "four may go" {
			t.Fatalf("the run is by %q, with the approvals %+v", run.By, got)
		}
		w.add()
		w.save()
		w.pass(time.Minute)
		if next := w.status().Latest; next.ID == run.ID || len(next.Approvals) > 0 {
			t.Errorf("run %s has the approvals %+v", next.ID, next.Approvals)
		}
	})
}

func TestWhatTheAuditCannotTakeIsRefusedExceptAPause(t *testing.T) {
	inWorld(t, 3, []string{step("tidy", "create after_remove", "")}, func(w *world) {
		w.apply(gate.Nothing)
		w.destroy("node1", "node2")
		w.apply(gate.Held)
		lab.Must(t, os.Mkdir(filepath.Join(filepath.Dir(w.muster().Journal.PinsPath()), "audit.jsonl"), 0o700))
		if _, err := w.muster().Approve(w.as("ann", ""), ""); err == nil || len(w.muster().Journal.Approvals()) > 0 {
			t.Errorf("an approval that the audit lacks gave %v", err)
		}
		lab.Must(t, w.muster().Pause(w.as("ann", ""), journal.PauseTerms{}))
		w.expectPhase(gate.PhasePaused)
		lab.Contains(t, w.warnings.String(), "not in the audit")
	})
}

func TestTheAuditAndTheRunNumbersOutliveRunners(t *testing.T) {
	inWorld(t, 3, []string{withBastion, step("join", "create add", "nodes")}, func(w *world) {
		w.apply(gate.Nothing)
		w.newRunner()
		lab.Must(t, w.muster().Pause(w.as("ann", "move"), journal.PauseTerms{}))
		lab.Must(t, w.muster().SharePause(t.Context()))
		w.newRunner()
		lab.Must(t, w.muster().Resume(w.as("bob", "moved")))
		lab.Must(t, w.muster().SharePause(t.Context()))

		w.newRunner()
		w.add()
		w.save()
		w.fail("join", true)
		if id := w.apply(gate.Fail).Runs[0].ID; id != "2" {
			t.Errorf("the second run is %s", id)
		}
		w.newRunner()
		_, err := w.muster().Adopt(w.as("cy", "mended by hand"))
		lab.Must(t, err)
		lab.Contains(t, w.warnings.String(), "the bastion has run 2, which did not pass")

		w.newRunner()
		w.fail("join", false)
		w.add()
		w.save()
		if id := w.apply(gate.Nothing).Runs[0].ID; id != "3" {
			t.Errorf("the run after the adoption is %s", id)
		}
		w.expectAudit("ann pause [] move", "bob resume [] moved", "cy adopt [4 hosts] mended by hand")
	})
}

func TestATornEntryHidesNoOther(t *testing.T) {
	inWorld(t, 1, nil, func(w *world) {
		lab.Must(t, w.muster().Pause(w.as("ann", ""), journal.PauseTerms{}))
		path := filepath.Join(filepath.Dir(w.muster().Journal.PinsPath()), "audit.jsonl")
		whole, err := os.ReadFile(path)
		lab.Must(t, err)
		lab.Must(t, os.WriteFile(path, append(whole, whole[:20]...), 0o600))
		lab.Must(t, w.muster().Resume(w.as("bob", "")))
		w.expectAudit("ann pause [] ", " unreadable [entry 2 of audit.jsonl] ", "bob resume [] ")
	})
}

func TestAPauseHidesNothing(t *testing.T) {
	inWorld(t, 3, []string{step("tidy", "create after_remove", ""), portCheck}, func(w *world) {
		expect := func(work, cause string, attention bool) {
			t.Helper()
			w.pass(2 * time.Minute)
			phase := w.status().Phase
			if phase.Name != gate.PhasePaused || phase.Work != work || phase.Cause != cause || phase.Attention != attention ||
				(phase.Hold != nil) != (work == gate.PhaseHeld) {
				t.Fatalf("the phase is %+v, want a pause over %s (%s)", phase, work, cause)
			}
		}
		w.serve()
		w.pass(time.Minute)
		lab.Must(t, w.muster().Pause(t.Context(), journal.PauseTerms{}))
		expect(gate.PhaseIdle, "", false)
		if check := w.status().Checks[0]; !check.Checked.After(check.Verdict.Since.Add(time.Minute)) {
			t.Errorf("the check last ran at %v, with a verdict from %v", check.Checked, check.Verdict.Since)
		}

		all := slices.Clone(w.state.Machines)
		w.destroy("node1", "node2")
		expect(gate.PhaseHeld, "guard", true)
		w.state.Machines = all
		w.save()
		expect(gate.PhaseIdle, "", false)
		w.breakSource(errors.New("access denied"))
		expect(gate.PhaseWaiting, "unreadable", true)
	})
}

func TestAnApplyThatResumesIsARetryAndCtrlCIsACancel(t *testing.T) {
	inWorld(t, 1, []string{step("join", "create", "nodes")}, func(w *world) {
		ctx, interrupt := context.WithCancelCause(w.as("ann", ""))
		time.AfterFunc(time.Second, func() { interrupt(provision.ErrCancelled) })
		_, err := w.muster().Apply(ctx, interactive)
		lab.Must(t, err)
		w.fail("join", true)
		_, err = w.muster().Apply(w.as("bob", "mended"), interactive)
		lab.Must(t, err)

		w.fail("join", false)
		w.serve()
		_, err = w.muster().Retry(w.as("cy", "really"))
		lab.Must(t, err)
		w.pass(time.Minute)
		if run := w.status().Latest; run.By != "cy" || run.Result != plan.Passed {
			t.Errorf("the service's run is by %q, and has %s", run.By, run.Result)
		}
		w.expectAudit("ann cancel [run 1] ", "bob retry [run 1] mended", "cy retry [run 2] really")
	})
}

func TestASpentApprovalGoesToTheRunThatFollowsFromIt(t *testing.T) {
	for _, changeIsDue := range []bool{true, false} {
		inWorld(t, 1, []string{withBastion, step("join", "create add", "nodes")}, func(w *world) {
			grow := func() {
				w.add()
				w.save()
			}
			w.apply(gate.Nothing)
			old := w.stateDir
			w.newRunner()
			grow()
			w.apply(gate.Nothing)

			w.stateDir = old
			if changeIsDue {
				grow()
			}
			w.apply(gate.Held)
			w.approveAs("ann", "")
			w.approveAs("bob", "")
			want := []string{"ann", "bob"}
			if !changeIsDue {
				w.apply(gate.Nothing)
				grow()
				want = nil
			}
			var got []string
			for _, approval := range w.apply(gate.Nothing).Runs[0].Approvals {
				got = append(got, approval.By)
			}
			if !slices.Equal(got, want) {
				t.Errorf("the run was approved by %q, want %q", got, want)
			}
		})
	}
}
