package reconcile_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/internal/timetable"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/test/lab"
)

// A bubble's clock starts at midnight UTC on 2000-01-01. That year Madrid's went forward
// at 01:00 UTC on 03-26, and back at 01:00 UTC on 10-29.
const clockLayout = "01-02 15:04"

// passUntil takes a time in UTC.
func (w *world) passUntil(text string) {
	until, err := time.Parse("2006 "+clockLayout, "2000 "+text)
	lab.Must(w.t, err)
	w.pass(time.Until(until))
}

// downUntil lets time go by with no service, and then starts one.
func (w *world) downUntil(text string) {
	w.stop()
	w.stop = func() {}
	w.passUntil(text)
	w.serve()
}

// expectStarts compares the times at which a step's jobs have started since ran was last called.
func (w *world) expectStarts(name string, want ...string) {
	w.t.Helper()
	var got []string
	for _, job := range w.estate.started[w.reported:] {
		if job.step == name {
			got = append(got, job.ends.Add(-w.estate.takes).UTC().Format(clockLayout))
		}
	}
	w.ran()
	if !slices.Equal(got, want) {
		w.t.Fatalf("%s started at %q, want %q", name, got, want)
	}
}

var (
	install = step("install", "create add", "muster_added")
	backup  = step("backup", "schedule", "all", `schedule = "CRON_TZ=Europe/Madrid 30 2 * * *"`)
)

func TestAScheduleComesOnceThroughRestartsAndBothChangesOfTheClock(t *testing.T) {
	inWorld(t, 1, []string{install, backup}, func(w *world) {
		w.downUntil("03-25 01:20")
		w.passUntil("03-25 01:29")
		w.expectRan("install node1")
		if next := w.status().Appointments[0].Next; next.UTC().Format(clockLayout) != "03-25 01:30" {
			t.Errorf("status gives %s as the next time", next)
		}
		w.serve()
		w.passUntil("03-25 01:35")
		w.serve()
		w.passUntil("03-25 01:40")
		w.expectStarts("backup", "03-25 01:30")

		// 02:30 does not exist on this day.
		w.downUntil("03-26 00:55")
		w.passUntil("03-26 01:40")
		w.expectStarts("backup", "03-26 01:00")

		// Seven months of times are missed.
		w.downUntil("10-28 23:58")
		w.passUntil("10-29 00:05")
		w.expectStarts("backup", "10-28 23:58")

		// 02:30 comes twice on this day.
		w.passUntil("10-29 00:50")
		w.downUntil("10-29 01:20")
		w.passUntil("10-29 01:40")
		w.expectStarts("backup", "10-29 00:30")
		w.expectPhase(gate.PhaseIdle)
	})
}

func TestAScheduledRunThatIsInterruptedIsPickedUpAndNotRepeated(t *testing.T) {
	inWorld(t, 1, []string{install, backup}, func(w *world) {
		w.downUntil("01-01 01:25")
		w.passUntil("01-01 01:30")
		w.pass(3 * time.Second)
		w.fail("install", true)
		w.downUntil("01-01 01:33")
		w.pass(5 * time.Minute)
		w.expectStarts("backup", "01-01 01:30")
		if kept := w.status().Appointments[0]; kept.Result != plan.Passed || kept.Run != "2" {
			t.Errorf("the schedule stands at %+v", kept)
		}
	})
}

func TestAScheduleWaitsForAPauseAndAHoldButNotForAFailure(t *testing.T) {
	often := step("backup", "schedule", "all", `schedule = "@every 5m"`)
	inWorld(t, 3, []string{install, often}, func(w *world) {
		w.serve()
		w.pass(time.Minute)
		w.ran()
		lab.Must(t, w.muster().Pause(w.t.Context(), journal.PauseTerms{Until: time.Now().Add(16 * time.Minute), Reason: "moving house"}))
		w.pass(15 * time.Minute)
		w.expectPhase(gate.PhasePaused, "moving house", "00:17")
		lab.Contains(t, w.status().Appointments[0].Problem, "paused")
		w.expectRan()
		w.pass(2 * time.Minute)
		w.expectStarts("backup", "01-01 00:17", "01-01 00:17", "01-01 00:17")

		// The new host is not set up, so it is not backed up.
		w.fail("install", true)
		w.add()
		w.save()
		w.pass(5 * time.Minute)
		w.expectRan("install node4", "backup node1,node2,node3")
		w.expectPhase(gate.PhaseFailed, "install")

		w.destroy("node1", "node2", "node4")
		w.pass(10 * time.Minute)
		w.expectPhase(gate.PhaseHeld)
		w.expectRan()
	})
}

func TestAFailedScheduleIsShownAndNotRepeatedBeforeItsTime(t *testing.T) {
	inWorld(t, 1, []string{install, backup}, func(w *world) {
		w.fail("backup", true)
		w.downUntil("01-01 01:25")
		w.passUntil("01-01 01:50")
		w.expectStarts("backup", "01-01 01:30")
		w.expectPhase(gate.PhaseIdle, `run 2 of step "backup" did not pass`)
	})
}

const nightly = `window {
  schedule = "CRON_TZ=Europe/Madrid 30 2 * * *"
  duration = "20m"
  except   = ["create"]
}`

func TestAChangeWaitsForTheWindowThroughRestartsAndBothChangesOfTheClock(t *testing.T) {
	inWorld(t, 1, []string{install, nightly}, func(w *world) {
		grow := func() {
			w.add()
			w.save()
		}
		w.downUntil("03-26 00:40")
		w.pass(time.Minute)
		w.expectRan("install node1")
		grow()
		w.pass(time.Minute)
		w.expectPhase(gate.PhaseWaiting, "window, until Sun 2000-03-26 03:00 CEST", "muster approve")
		w.serve()
		w.passUntil("03-26 01:19")
		w.expectStarts("install", "03-26 01:00")

		w.downUntil("10-29 00:25")
		grow()
		w.passUntil("10-29 00:55")
		w.expectStarts("install", "10-29 00:30")
		grow()
		w.downUntil("10-29 01:25")
		w.passUntil("10-29 01:40")
		w.expectPhase(gate.PhaseWaiting, "until Mon 2000-10-30 02:30 CET")
		w.expectRan()

		_, err := w.muster().Approve(t.Context(), w.status().Phase.Hold.ID)
		lab.Must(t, err)
		w.pass(time.Minute)
		w.expectRan("install node4")
		grow()
		w.pass(time.Minute)
		w.expectPhase(gate.PhaseWaiting, "window")
	})
}

func TestAChangeThatIsApprovedByDayStillRunsAtNight(t *testing.T) {
	inWorld(t, 1, []string{install, nightly, `guard { approve = true }`}, func(w *world) {
		approve := func() {
			_, err := w.muster().Approve(t.Context(), "")
			lab.Must(t, err)
		}
		w.apply(gate.Held)
		approve()
		w.apply(gate.Nothing)
		w.ran()
		w.add()
		w.save()
		w.apply(gate.Held)
		approve()
		lab.Contains(t, w.warnings.String(), "waits for the window")
		if hold := w.apply(gate.Held).Decision.Hold; !hold.EndsByItself() {
			t.Fatalf("the hold is %+v", hold)
		}
		w.passUntil("01-01 01:31")
		w.apply(gate.Nothing)
		w.expectRan("install node2")
	})
}

func TestAScheduleDoesNotCarryAnEditPastTheWindow(t *testing.T) {
	configure := step("configure", "create update", "all", `watch = ["site"]`)
	converge := step("converge", "schedule", "all", `watch = ["site/main.yml"]`, `schedule = "@every 10m"`)
	other := step("other", "schedule", "all", `schedule = "@every 10m"`)
	inWorld(t, 1, []string{configure, converge, other, nightly}, func(w *world) {
		w.write("site/main.yml", "one")
		w.downUntil("01-01 01:15")
		w.pass(time.Minute)
		w.ran()
		w.write("site/main.yml", "two")
		w.passUntil("01-01 01:29")
		w.expectRan("other node1")
		lab.Contains(t, w.status().Appointments[0].Problem, "not applied yet")
		w.passUntil("01-01 01:32")
		w.expectRan("configure node1", "converge node1")
	})
}

func TestATimedPauseTravelsWithTheBastionAndEndsEverywhere(t *testing.T) {
	inWorld(t, 1, []string{withBastion, install}, func(w *world) {
		w.apply(gate.Nothing)
		lab.Must(t, w.muster().Pause(w.t.Context(), journal.PauseTerms{Until: time.Now().Add(time.Hour), Reason: "a\nb"}))
		lab.Must(t, w.muster().SharePause(t.Context()))
		w.stateDir = t.TempDir()
		w.add()
		w.save()
		w.apply(gate.Wait)
		w.expectPhase(gate.PhasePaused, "a\nb", "01:00")
		w.pass(time.Hour)
		w.apply(gate.Nothing)
		w.expectRan("install node1,node2")
	})
}

func (w *world) runErrand(errand reconcile.Errand, want gate.Action) {
	w.t.Helper()
	result, err := w.muster().RunErrand(w.t.Context(), errand)
	if err != nil || result.Decision.Action != want {
		w.t.Fatalf("run gave %+v and %v, want the action %d", result.Decision, err, want)
	}
}

func TestAnErrandAppliesNothingAndHidesNothing(t *testing.T) {
	restart := step("restart", "manual", "all", "tolerate = 1")
	inWorld(t, 3, []string{withBastion, install, restart}, func(w *world) {
		w.runErrand(reconcile.Errand{Step: "restart", Limit: "node1"}, gate.Nothing)
		w.apply(gate.Nothing)
		w.expectRan("restart node1", "install node1,node2,node3")

		w.add()
		w.save()
		w.fail("install", true)
		w.apply(gate.Fail)
		w.ran()
		lab.Must(t, w.muster().Pause(w.t.Context(), journal.PauseTerms{}))
		w.runErrand(reconcile.Errand{Step: "restart", Limit: "node2,node3"}, gate.Nothing)
		lab.Must(t, w.muster().Resume(w.t.Context()))
		w.expectPhase(gate.PhaseFailed, "install")

		// Nothing would try a tolerated host again.
		w.fail("restart node2", true)
		w.runErrand(reconcile.Errand{Step: "restart", Limit: "node2,node3"}, gate.Fail)
		w.expectPhase(gate.PhaseFailed, "install")
		w.ran()
		w.fail("install", false)
		w.apply(gate.Nothing)
		w.expectRan("install node4")

		w.destroy("node1", "node2", "node3")
		w.runErrand(reconcile.Errand{Step: "restart"}, gate.Held)
		w.expectRan()
	})
}

func TestAnErrandThatWouldDoNothingIsRefused(t *testing.T) {
	blocks := []string{install, step("one", "manual", "node1"), step("here", "manual", ""), step("never", "manual", "all", "when = false")}
	inWorld(t, 2, blocks, func(w *world) {
		for _, c := range []struct {
			errand reconcile.Errand
			kind   error
			says   string
		}{
			{reconcile.Errand{Step: "on"}, reconcile.ErrNotFound, `"one"`},
			{reconcile.Errand{Step: "one", Limit: "node1,nod2"}, reconcile.ErrNotFound, `"nod2"`},
			{reconcile.Errand{Step: "one", Limit: "node2"}, reconcile.ErrConflict, "within the limit"},
			{reconcile.Errand{Step: "here", Limit: "node2"}, reconcile.ErrConflict, "within the limit"},
			{reconcile.Errand{Step: "install"}, reconcile.ErrConflict, "no host"},
			{reconcile.Errand{Step: "never"}, reconcile.ErrConflict, "condition"},
			{reconcile.Errand{Step: "one", Tags: []string{"a"}}, reconcile.ErrInvalid, "playbooks"},
			{reconcile.Errand{Step: "one", Vars: map[string]string{"a b": ""}}, reconcile.ErrInvalid, `"a b"`},
		} {
			_, err := w.muster().RunErrand(t.Context(), c.errand)
			if !errors.Is(err, c.kind) {
				t.Fatalf("%+v gave %v", c.errand, err)
			}
			lab.Contains(t, err.Error(), c.says)
		}
		w.expectRan()
	})
}

func TestTheSameErrandAfterAKillIsTheOneThatIsOpen(t *testing.T) {
	inWorld(t, 2, []string{withBastion, step("restart", "manual", "all", "batch = 1")}, func(w *world) {
		errand := reconcile.Errand{Step: "restart", Vars: map[string]string{"version": "2"}}
		kill := func() {
			stop := w.inBackground(func(ctx context.Context) { _, _ = w.muster().RunErrand(ctx, errand) })
			w.pass(time.Second)
			stop()
			synctest.Wait()
		}
		kill()
		w.runErrand(errand, gate.Nothing)
		w.expectRan("restart node1,node2")

		// Another runner has no values for the batch that is left.
		kill()
		w.stateDir = t.TempDir()
		lab.Contains(t, w.apply(gate.Fail).Decision.Reason, "values of its -e")
		w.expectRan("restart node1")
	})
}

func TestRetrySkipsAStepForThatChangeAlone(t *testing.T) {
	blocks := []string{step("first", "create add", "muster_added"), step("second", "create add", "muster_added")}
	inWorld(t, 1, blocks, func(w *world) {
		w.fail("first", true)
		w.fail("second", true)
		w.apply(gate.Fail)
		if _, err := w.muster().Retry(t.Context(), "frist"); !errors.Is(err, reconcile.ErrNotFound) {
			t.Fatal(err)
		}
		w.serve()
		_, err := w.muster().Retry(t.Context(), "first")
		lab.Must(t, err)
		w.pass(time.Minute)
		w.expectRan("first node1", "second node1")

		w.fail("second", false)
		_, err = w.muster().Retry(t.Context())
		lab.Must(t, err)
		w.pass(time.Minute)
		w.expectRan("second node1")
		lab.Contains(t, w.status().Latest.Steps[0].Message, "without it")
		w.add()
		w.save()
		w.pass(time.Minute)
		w.expectRan("first node2")
	})
}

func TestAScheduledRunThatFindsNoHostFailsUnlessItsConditionIsFalse(t *testing.T) {
	nobody := step("nobody", "schedule", "muster_added", `schedule = "@every 5m"`)
	never := step("never", "schedule", "all", `schedule = "@every 5m"`, "when = false")
	inWorld(t, 1, []string{install, nobody, never}, func(w *world) {
		w.serve()
		w.pass(6 * time.Minute)
		if kept := w.status().Appointments; kept[0].Result != plan.Failed || kept[1].Result != plan.Passed {
			t.Errorf("the schedules stand at %+v", kept)
		}
	})
}

func TestASkipOutlastsAHoldButNotAnEditOfItsStep(t *testing.T) {
	for name, c := range map[string]struct {
		edit string
		ran  []string
	}{
		"as it was": {"", []string{"second node1"}},
		"edited":    {"batch = 2", []string{"first node1", "second node1"}},
	} {
		t.Run(name, func(t *testing.T) {
			second := step("second", "create add", "muster_added")
			inWorld(t, 1, []string{step("first", "create add", "muster_added"), second}, func(w *world) {
				w.fail("first", true)
				w.apply(gate.Fail)
				w.ran()
				lab.Must(t, w.muster().Pause(w.t.Context(), journal.PauseTerms{}))
				_, err := w.muster().Retry(t.Context(), "first")
				lab.Must(t, errors.Join(err, w.muster().Resume(w.t.Context())))
				w.configure(step("first", "create add", "muster_added", c.edit), second)
				w.fail("first", false)
				w.apply(gate.Nothing)
				w.expectRan(c.ran...)
			})
		})
	}
}

func TestAnErrandDoesNotEraseTheHoldOfAForcedApply(t *testing.T) {
	blocks := []string{step("configure", "create update", "all"), step("restart", "manual", "all")}
	inWorld(t, 1, blocks, func(w *world) {
		w.apply(gate.Nothing)
		w.ran()
		w.configure(append(blocks, `guard { approve = true }`)...)
		forced := interactive
		forced.Force = true
		_, err := w.muster().Apply(t.Context(), forced)
		lab.Must(t, err)
		w.runErrand(reconcile.Errand{Step: "restart"}, gate.Held)
		w.expectPhase(gate.PhaseHeld)
		w.expectRan()
	})
}

func TestARepairThatFailsAtALaterStepStaysDue(t *testing.T) {
	inWorld(t, 1, []string{step("first", "create update", "all"), step("second", "create update", "all")}, func(w *world) {
		// The block takes only playbooks, which this world cannot run. A repair is alike for any step.
		often, err := timetable.Parse("@every 10m")
		lab.Must(t, err)
		w.pipeline.Drift = &config.Drift{Steps: []string{"first", "second"}, Schedule: often, Repair: true}
		w.apply(gate.Nothing)
		changes := []ansible.TaskForecast{{Task: "motd", Hosts: []string{"node1"}}}
		found := &plan.Diff{Time: time.Now(), Steps: []plan.StepDiff{{Name: "first", Changes: changes}, {Name: "second", Changes: changes}}}
		lab.Must(t, w.muster().Verdicts.RecordDrift(found))
		w.fail("second", true)
		w.serve()
		w.pass(15 * time.Minute)
		w.expectPhase(gate.PhaseFailed, "second")
		lab.Contains(t, w.status().Appointments[0].Problem, "the last repair")
		if report, _ := w.muster().Verdicts.Drift(); len(report.Drifted) != 2 {
			t.Errorf("the drift is %+v", report)
		}

		w.stop()
		w.stop = func() {}
		w.fail("second", false)
		w.apply(gate.Nothing)
		if report, _ := w.muster().Verdicts.Drift(); len(report.Drifted) > 0 {
			t.Errorf("the drift is %+v", report)
		}
	})
}
