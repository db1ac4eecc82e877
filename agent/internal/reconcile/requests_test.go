package reconcile_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/test/lab"
)

func TestARetryOutlastsAnOutage(t *testing.T) {
	outages := map[string]func(w *world, down bool){
		"of the source": func(w *world, down bool) {
			w.breakSource(map[bool]error{true: errDown}[down])
		},
		"of the bastion": func(w *world, down bool) { w.estate.set(func() { w.estate.bastionDown = down }) },
	}
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, []string{withBastion, step("install", "create", "all")}, func(w *world) {
				w.fail("install", true)
				w.serve()
				w.pass(time.Hour)
				w.expectRan("install node1")
				w.expectPhase("failed")

				w.fail("install", false)
				outage(w, true)
				result, err := w.muster().Retry(w.t.Context())
				if err != nil || !result.Delegated {
					w.t.Fatalf("got %+v, %v", result, err)
				}
				w.pass(time.Minute)
				w.serve()
				w.pass(time.Minute)
				w.expectRan()
				outage(w, false)
				w.pass(time.Hour)
				w.expectRan("install node1")
				w.expectPhase("idle")
			})
		})
	}
}

func TestARetryIsGoodForOneRun(t *testing.T) {
	inWorld(t, 1, []string{step("install", "create", "all")}, func(w *world) {
		w.fail("install", true)
		w.serve()
		w.pass(time.Minute)
		_, err := w.muster().Retry(w.t.Context())
		lab.Must(w.t, err)
		w.pass(time.Hour)
		w.expectRan("install node1,node1")
	})
}

func TestAPokeOutlastsAReloadAndARestart(t *testing.T) {
	for name, replace := range map[string]func(*world){
		"reload":  func(w *world) { w.service.Reload(w.load()) },
		"restart": (*world).serve,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, []string{step("join", "add", "muster_added")}, func(w *world) {
				w.source.pokeOnly = true
				w.apply(gate.Nothing)
				w.serve()
				w.breakSource(errLocked)
				w.served.Poke()
				w.pass(time.Second)
				replace(w)
				w.pass(time.Second)
				w.add()
				w.save()
				w.breakSource(nil)
				w.pass(time.Minute)
				w.expectRan("join node2")

				// That poke is used up.
				w.add()
				w.save()
				replace(w)
				w.pass(time.Hour)
				w.expectRan()
				w.expectPhase("waiting", "poke")
			})
		})
	}
}

func TestCancelNeedsOnlyTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		problem              error
		hangs                bool
		served, unconfigured bool
		renamed, bastionDown bool
	}{
		"with a state":                 {},
		"with a missing state":         {problem: errMissing},
		"with a source that is down":   {problem: errDown},
		"with a source that hangs":     {hangs: true},
		"by a daemon with no state":    {problem: errLocked, served: true},
		"by a daemon that hangs":       {hangs: true, served: true},
		"of a step that was renamed":   {renamed: true},
		"with the bastion down":        {bastionDown: true},
		"with no usable configuration": {unconfigured: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2, []string{withBastion, step("install", "create", "all")}, func(w *world) {
				w.estate.takes = time.Hour
				w.startApply()
				w.stop()
				w.source.set(func() {
					w.source.problem = c.problem
					if c.hangs {
						w.source.delay = time.Hour
					}
				})
				if c.served {
					w.serve()
				}
				pipeline := w.pipeline
				if c.unconfigured {
					pipeline = config.Empty(w.t.TempDir())
				}

				asked := time.Now()
				if c.renamed {
					w.configure(withBastion, step("other", "create", "all"))
					pipeline = w.pipeline
				}
				w.estate.set(func() { w.estate.bastionDown = c.bastionDown })
				run, err := w.musterWith(pipeline).Cancel(w.t.Context())
				if err != nil || run.Result != plan.Cancelled || time.Since(asked) > 4*time.Second {
					w.t.Fatalf("got %+v and %v after %s", run, err, time.Since(asked))
				}
				w.expectRan("install node1,node2")
				for _, job := range w.estate.started {
					if !job.isCancelled() {
						w.t.Errorf("the job on %s goes on", job.host)
					}
				}
			})
		})
	}
}

func TestACancellationOutlastsAHostThatIsDown(t *testing.T) {
	inWorld(t, 1, []string{step("install", "create", "all")}, func(w *world) {
		w.estate.takes = time.Hour
		w.startApply()
		w.stop()
		w.breakSource(errDown)
		w.estate.down["node1"] = true
		_, err := w.muster().Cancel(w.t.Context())
		if err == nil || !w.status().Latest.IsOpen() {
			w.t.Fatalf("a job that could not be reached counts as cancelled: %v", err)
		}
		w.serve()
		w.estate.set(func() { w.estate.down["node1"] = false })
		w.pass(time.Minute)
		if !w.estate.started[0].isCancelled() || w.status().Latest.Result != plan.Cancelled {
			w.t.Errorf("the run is %s", w.status().Latest.Result)
		}
	})
}

func TestAnApprovalGivenDuringARunIsForTheNextChange(t *testing.T) {
	blocks := []string{"guard { approve = true }", step("join", "create add", "muster_added")}
	inWorld(t, 1, blocks, func(w *world) {
		approve := func() {
			preview, err := w.muster().Plan(w.t.Context())
			lab.Must(w.t, err)
			_, err = w.muster().Approve(w.t.Context(), preview.Hold.ID)
			lab.Must(w.t, err)
		}
		w.serve()
		approve()
		w.pass(2 * time.Second)
		w.expectPhase("running")
		w.add()
		w.save()
		approve()
		w.pass(time.Minute)
		w.expectRan("join node1,node2")
		w.expectPhase("idle")
	})
}

func TestADrainLeavesAFailureInTheStatus(t *testing.T) {
	blocks := []string{step("join", "add", "muster_added"), step("evict", "drain", "muster_removed")}
	inWorld(t, 2, blocks, func(w *world) {
		w.apply(gate.Nothing)
		w.fail("join", true)
		w.add()
		w.save()
		w.apply(gate.Fail)
		_, err := w.muster().Drain(w.t.Context(), []string{"node1"})
		lab.Must(w.t, err)
		w.expectRan("join node3", "evict node1")
		w.expectPhase("failed", `step "join" failed`)

		w.fail("join", false)
		w.apply(gate.Nothing)
		w.expectPhase("idle", "skipped: node1")
	})
}

func TestServeSeesTheEditsThatPlanSees(t *testing.T) {
	for name, c := range map[string]struct{ step, file string }{
		"behind a link":    {step("sync", "update", "", `watch = ["site"]`), "roles/main.yml"},
		"new match":        {step("sync", "update", "", `watch = ["site/*.yml"]`), "site/new.yml"},
		"read by file()":   {step("sync", "update", "", `hosts = trimspace(file("roles/main.yml"))`), "roles/main.yml"},
		"beside the state": {step("sync", "update", "", `watch = ["."]`), "site/site.yml"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, nil, func(w *world) {
				w.stateDir = filepath.Join(w.pipeline.Dir, "state")
				w.write("roles/main.yml", "nodes")
				w.write("site/site.yml", "")
				lab.Must(w.t, os.Symlink("../roles", filepath.Join(w.pipeline.Dir, "site", "roles")))
				w.configure(c.step)
				w.save()
				w.serve()
				w.pass(time.Minute)
				w.expectRan()
				w.write(c.file, "all")
				w.pass(time.Minute)
				if ran := w.ran(); len(w.estate.started) != 1 {
					w.t.Fatalf("one edit ran %q", ran)
				}
				w.expectPhase("idle")
			})
		})
	}
}

func TestACancellationThatCannotReachItsJobIsNoSuccess(t *testing.T) {
	inWorld(t, 1, []string{step("install", "create", "all")}, func(w *world) {
		w.estate.takes = time.Hour
		w.serve()
		w.estate.set(func() { w.estate.down["node1"] = true })
		run, err := w.muster().Cancel(w.t.Context())
		if err != nil || run.Result != plan.Unknown {
			w.t.Fatalf("got %+v, %v", run, err)
		}
		w.estate.set(func() { w.estate.down["node1"] = false })
		w.apply(gate.Held)
		w.expectRan("install node1")
	})
}

func TestAJobThatEndedBeforeItsCancellationIsNotRepeated(t *testing.T) {
	for problem, next := range map[error]gate.Action{nil: gate.Nothing, errLocked: gate.Held} {
		inWorld(t, 1, []string{step("install", "create", "all"), step("after", "create", "")}, func(w *world) {
			w.startApply()
			w.stop()
			w.pass(time.Minute)
			w.breakSource(problem)
			_, err := w.muster().Cancel(w.t.Context())
			lab.Must(w.t, err)
			w.expectRan("install node1")
			w.breakSource(nil)
			w.apply(next)
			if ran := w.ran(); slices.Contains(ran, "install node1") {
				w.t.Errorf("the next apply ran %q", ran)
			}
		})
	}
}

func TestACancellationTakesBackAWaitingRetry(t *testing.T) {
	inWorld(t, 1, []string{step("install", "create", "all")}, func(w *world) {
		w.estate.takes = time.Hour
		w.serve()
		w.breakSource(errDown)
		w.serve()
		_, err := w.muster().Retry(w.t.Context())
		lab.Must(w.t, err)
		_, err = w.muster().Cancel(w.t.Context())
		lab.Must(w.t, err)
		w.breakSource(nil)
		w.pass(time.Hour)
		w.expectRan("install node1")
	})
}

func TestASensitiveLoginIsNotKeptForCancel(t *testing.T) {
	for login, kept := range map[string]bool{`"bob"`: true, `sensitive("bob")`: false} {
		inWorld(t, 1, []string{"ssh { user = " + login + " }", step("install", "create", "all")}, func(w *world) {
			w.apply(gate.Nothing)
			access, err := w.muster().Journal.Access("1")
			if err != nil || strings.Contains(string(access), "bob") != kept {
				w.t.Errorf("user = %s left %s, %v", login, access, err)
			}
		})
	}
}
