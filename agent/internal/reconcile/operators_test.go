package reconcile_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/test/lab"
)

// inClone does something from another state directory.
func (w *world) inClone(stateDir string, do func()) {
	own := w.stateDir
	w.stateDir = stateDir
	do()
	w.stateDir = own
}

var deploy = []string{withBastion, step("deploy", "create add update", "all", `watch = ["version"]`)}

func TestAPauseHoldsForEveryMusterOnTheBastion(t *testing.T) {
	inWorld(t, 1, deploy, func(w *world) {
		clone := w.t.TempDir()
		w.serve()
		w.pass(time.Minute)
		w.expectRan("deploy node1")
		w.inClone(clone, func() { w.apply(gate.Nothing) })

		lab.Must(w.t, w.muster().Pause(w.t.Context(), journal.PauseTerms{}))
		w.pass(time.Second)
		w.write("version", "2")
		w.inClone(clone, func() { w.apply(gate.Wait) })
		w.inClone(w.t.TempDir(), func() { w.apply(gate.Wait) })

		// A new bastion knows of no pause, which does not end it.
		w.estate.set(func() { w.estate.pause = "" })
		w.pass(time.Hour)
		w.expectRan()

		w.inClone(clone, func() {
			lab.Must(w.t, w.muster().Resume(w.t.Context()))
			lab.Must(w.t, w.muster().SharePause(w.t.Context()))
		})
		w.pass(time.Hour)
		w.expectRan("deploy node1")
	})
}

func TestAPauseOfTheFirstReleaseIsNotEndedByTheBastion(t *testing.T) {
	inWorld(t, 1, deploy, func(w *world) {
		w.estate.pause = "resumed"
		lab.Must(w.t, w.muster().Journal.Ask(journal.Pause))
		w.apply(gate.Wait)
		w.apply(gate.Wait)
	})
}

func TestAServiceNoticesARunThatAnotherMade(t *testing.T) {
	inWorld(t, 1, deploy, func(w *world) {
		w.serve()
		w.pass(time.Minute)
		w.inClone(w.t.TempDir(), func() {
			request := interactive
			request.Force = true
			_, err := w.muster().Apply(w.t.Context(), request)
			lab.Must(w.t, err)
		})
		w.expectRan("deploy node1,node1")
		for range 3 {
			w.pass(6 * time.Minute)
			w.source.Poke()
			w.pass(time.Second)
			w.expectPhase("held", "ahead of this journal")
		}
		_, err := w.muster().Approve(w.t.Context(), "")
		lab.Must(w.t, err)
		w.pass(time.Second)
		w.expectPhase("idle")
		w.expectRan()
	})
}

func TestAJournalThatLostItsRecordIsHeld(t *testing.T) {
	inWorld(t, 1, []string{step("install", "create", "all")}, func(w *world) {
		w.apply(gate.Nothing)
		w.expectRan("install node1")
		lab.Must(w.t, os.Remove(filepath.Join(w.stateDir, "muster", "default", "journal", "applied.json")))
		w.apply(gate.Held)
		w.expectPhase("held", "lost applied.json")
		_, err := w.muster().Approve(w.t.Context(), "")
		lab.Must(w.t, err)
		w.apply(gate.Nothing)
		w.expectRan("install node1")
	})
}

func TestARenamedFileIsHeldAndASecondFileIsNot(t *testing.T) {
	for second, want := range map[bool]gate.Action{false: gate.Held, true: gate.Nothing} {
		inWorld(t, 1, []string{step("install", "create", "all")}, func(w *world) {
			w.apply(gate.Nothing)
			other := filepath.Join(w.pipeline.Dir, "other.hcl")
			lab.Must(w.t, os.Link(w.pipeline.Path, other))
			if !second {
				lab.Must(w.t, os.Remove(w.pipeline.Path))
			}
			pipelines, err := config.Load(other)
			lab.Must(w.t, err)
			w.pipeline = pipelines[0]
			w.apply(want)

			// The advice works.
			lab.Must(w.t, os.RemoveAll(filepath.Join(w.stateDir, "other")))
			lab.Must(w.t, os.Rename(filepath.Join(w.stateDir, "muster"), filepath.Join(w.stateDir, "other")))
			if result := w.apply(gate.Nothing); len(result.Runs) > 0 {
				w.t.Error("the renamed journal was not taken")
			}
		})
	}
}

func TestTheAdviceOnAHeldForceWorks(t *testing.T) {
	inWorld(t, 1, []string{"guard { approve = true }", step("tune", "update", "all")}, func(w *world) {
		_, err := w.muster().Adopt(w.t.Context())
		lab.Must(w.t, err)
		force := interactive
		force.Force = true
		result, err := w.muster().Apply(w.t.Context(), force)
		lab.Must(w.t, err)
		lab.Contains(w.t, result.Decision.Reason, "`muster apply --force`")

		w.serve()
		preview, err := w.muster().Plan(w.t.Context())
		if err != nil || preview.Hold == nil || len(preview.Steps) != 1 {
			w.t.Fatalf("plan gave %+v, %v", preview, err)
		}
		_, err = w.muster().Approve(w.t.Context(), preview.Hold.ID)
		lab.Must(w.t, err)
		w.pass(time.Minute)
		w.expectPhase("waiting", "`muster apply --force`")
		_, err = w.muster().Apply(w.t.Context(), force)
		lab.Must(w.t, err)
		w.expectRan("tune node1")
		w.expectPhase("idle")
	})
}

func TestApprovingAChangeThatCannotRunSaysSo(t *testing.T) {
	inWorld(t, 1, []string{"guard { approve = true }", step("install", "create", "mastres")}, func(w *world) {
		_, err := w.muster().Approve(w.t.Context(), "")
		lab.Must(w.t, err)
		lab.Contains(w.t, w.warnings.String(), "cannot run", "matches no host")
	})
}

func TestAResumeThatWasNeverToldDoesNotEndALaterPause(t *testing.T) {
	inWorld(t, 1, deploy, func(w *world) {
		w.apply(gate.Nothing)
		clone := w.t.TempDir()
		w.inClone(clone, func() { lab.Must(w.t, w.muster().Resume(w.t.Context())) })
		w.pass(time.Hour)
		lab.Must(w.t, w.muster().Pause(w.t.Context(), journal.PauseTerms{}))
		w.apply(gate.Wait)
		w.inClone(clone, func() { w.apply(gate.Wait) })
	})
}

func TestAServiceThatHasFailedNoticesARunThatAnotherMade(t *testing.T) {
	inWorld(t, 1, deploy, func(w *world) {
		w.fail("deploy", true)
		w.serve()
		w.pass(time.Minute)
		w.fail("deploy", false)
		w.inClone(w.t.TempDir(), func() { w.apply(gate.Nothing) })
		w.pass(6 * time.Minute)
		w.expectPhase("held", "ahead of this journal")
	})
}
