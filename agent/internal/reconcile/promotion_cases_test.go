package reconcile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/test/lab"
)

const devThenPro = "promotion {\norder = [\"dev\", \"pro\"]\nsoak = \"10m\"\n}"

// byHand is inStages with no daemon. prepare gives the blocks, and may write files.
func byHand(t *testing.T, prepare func(dev *world) []string, test func(dev, pro *world)) {
	inWorld(t, 1, nil, func(dev *world) {
		dev.workspace = "dev"
		pro := newWorld(dev.t)
		defer func() { pro.stop() }()
		pro.workspace = "pro"
		pro.stateDir = dev.stateDir
		pro.add()
		configureBoth(dev, pro, prepare(dev)...)
		dev.apply(gate.Nothing)
		dev.pass(11 * time.Minute)
		pro.apply(gate.Nothing)
		dev.ran()
		if len(pro.ran()) == 0 {
			dev.t.Fatal("pro has not been set up")
		}
		test(dev, pro)
	})
}

func configureBoth(dev, pro *world, blocks ...string) {
	dev.configure(append(blocks, devThenPro)...)
	pro.pipeline = dev.pipeline
	dev.save()
	pro.save()
}

// look is an apply with any outcome.
func (w *world) look() {
	w.t.Helper()
	result, err := w.muster().Apply(w.t.Context(), interactive)
	w.t.Logf("%s: action %d, %s, %v", w.workspace, result.Decision.Action, result.Decision.Reason, err)
}

func configuring(more ...string) string {
	return step("configure", "create add update", "muster_added:muster_updated", more...)
}

func saying(content string) string {
	return "step \"configure\" {\ntype = \"bash\"\nhosts = \"all\"\ncontent = " + content + "\n}"
}

const fromOps = `upload = "${repository.ops.path}/deploy"`

func withOps(t *testing.T, blocks []string, test func(origin *lab.Repository, dev, pro *world)) {
	origin := lab.NewRepository(t)
	origin.Commit("join/run.sh", "one")
	origin.Commit("deploy/run.sh", "one")
	blocks = append(blocks, fmt.Sprintf("repository \"ops\" { url = %q }", origin.Dir))
	byHand(t, func(*world) []string { return blocks }, func(dev, pro *world) { test(origin, dev, pro) })
}

func TestEveryEditWaitsForTheWorkspaceBefore(t *testing.T) {
	remove := func(dev, _ *world) { lab.Must(dev.t, os.Remove(filepath.Join(dev.pipeline.Dir, "tasks/b.yml"))) }
	edit := func(dev, _ *world) { dev.write("tasks/a.yml", "two") }
	for name, c := range map[string]struct {
		block string
		edit  func(dev, pro *world)
	}{
		"a file":     {saying(`file("tasks/a.yml")`), edit},
		"a template": {saying(`templatefile("tasks/a.yml", { name = workspace })`), edit},
		"a local": {`locals { version = "1" }` + "\n" + saying(`"install ${local.version}"`), func(dev, pro *world) {
			configureBoth(dev, pro, `locals { version = "2" }`, saying(`"install ${local.version}"`))
		}},
		"a match that is gone": {configuring(`watch = ["tasks/*.yml"]`), remove},
		"a new match":          {configuring(`watch = ["tasks/*.yml", "vars/${workspace}"]`), func(dev, _ *world) { dev.write("tasks/c.yml", "new") }},
	} {
		t.Run(name, func(t *testing.T) {
			byHand(t, func(dev *world) []string {
				dev.write("tasks/a.yml", "one")
				dev.write("tasks/b.yml", "one")
				return []string{c.block}
			}, func(dev, pro *world) {
				c.edit(dev, pro)
				pro.look()
				pro.expectRan()
				dev.look()
				dev.pass(11 * time.Minute)
				pro.look()
				pro.expectRan("configure node1")
			})
		})
	}
}

func TestAStepThatIsTakenOutWaitsToo(t *testing.T) {
	byHand(t, func(*world) []string { return []string{configuring(), step("harden", "add", "muster_added")} }, func(dev, pro *world) {
		pro.add()
		configureBoth(dev, pro, configuring())
		pro.look()
		pro.expectRan()
	})
}

func TestStoppedHostsProveNothing(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		address := dev.state.Machines[0].Address
		dev.state.Machines[0].Address = ""
		dev.save()
		dev.look()
		origin.Commit("deploy/run.sh", "untried")
		dev.look()
		dev.expectRan()
		dev.pass(11 * time.Minute)
		pro.look()
		pro.expectRan()
		lab.Contains(t, pro.status().Awaited.Message(), "reached no host")

		dev.state.Machines[0].Address = address
		dev.save()
		dev.look()
		dev.expectRan("configure node1")
		pro.look()
		pro.expectRan()
		dev.pass(11 * time.Minute)
		pro.look()
		pro.expectRan("configure node1")
	})
}

func TestDrainedHostsProveNothing(t *testing.T) {
	withOps(t, []string{configuring(fromOps), step("out", "drain", "")}, func(origin *lab.Repository, dev, pro *world) {
		_, err := dev.muster().Drain(dev.t.Context(), []string{"node1"})
		lab.Must(dev.t, err)
		dev.ran()
		origin.Commit("deploy/run.sh", "untried")
		dev.look()
		dev.expectRan()
		pro.look()
		pro.expectRan()
	})
}

func TestACommitThatFailsOnANewHostIsNotPromoted(t *testing.T) {
	join := step("join", "add", "muster_added", `upload = "${repository.ops.path}/join"`)
	withOps(t, []string{configuring(fromOps), join}, func(origin *lab.Repository, dev, pro *world) {
		origin.Commit("join/run.sh", "bad")
		origin.Commit("deploy/run.sh", "two")
		dev.apply(gate.Nothing)
		dev.fail("join", true)
		dev.add()
		dev.save()
		dev.apply(gate.Fail)
		dev.pass(11 * time.Minute)
		pro.look()
		pro.expectRan()
	})
}

func TestASecondFailureIsNoSoak(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		origin.Commit("deploy/run.sh", "in dev for seconds")
		dev.apply(gate.Nothing)
		origin.Commit("deploy/run.sh", "bad")
		dev.fail("configure", true)
		dev.apply(gate.Fail)
		dev.pass(11 * time.Minute)
		pro.look()
		pro.expectRan()
		dev.apply(gate.Fail)
		pro.look()
		pro.expectRan()
	})
}

func TestAnAdoptedFailureIsNoPass(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		origin.Commit("deploy/run.sh", "bad")
		dev.fail("configure", true)
		dev.apply(gate.Fail)
		_, err := dev.muster().Adopt(dev.t.Context())
		lab.Must(dev.t, err)
		pro.look()
		pro.expectRan()
	})
}

func TestWhatHasSoakedIsPromotedThoughANewerCommitFollows(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		for day := range 3 {
			origin.Commit("deploy/run.sh", fmt.Sprint(day))
			dev.look()
			pro.look()
			dev.pass(24 * time.Hour)
		}
		pro.expectRan("configure node1,node1")
	})
}

func TestApprovingAGuardTwiceLetsNoCommitThrough(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		origin.Commit("deploy/run.sh", "bad")
		dev.fail("configure", true)
		dev.apply(gate.Fail)
		pro.add()
		pro.save()
		pro.look()
		pro.ran()
		pro.state.Serial = 0
		pro.save()
		pro.apply(gate.Held)
		for range 2 {
			_, _ = pro.muster().Approve(pro.t.Context(), "")
		}
		pro.look()
		if hold := pro.status().Phase.Hold; hold != nil && !hold.EndsByItself() {
			_, _ = pro.muster().Approve(pro.t.Context(), hold.ID)
			pro.look()
		}
		pro.expectRan()
	})
}

func TestAnApprovalOutlivesARunThatIsPickedUp(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		hotfix := origin.Commit("deploy/run.sh", "hotfix")
		pro.add()
		pro.save()
		pro.startApply()
		pro.pass(time.Second)
		pro.stop()
		pro.stop = func() {}
		_, err := pro.muster().Approve(pro.t.Context(), pro.status().Awaited.ID)
		lab.Must(pro.t, err)
		pro.look()
		if got := pro.status().Record.Code.Commits["ops"]; got != hotfix {
			pro.t.Errorf("pro is at %s, want %s", got, hotfix)
		}
	})
}

func TestAPromotionCanBeApprovedWhileAHostWaitsForTheWindow(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		configureBoth(dev, pro, configuring(fromOps), fmt.Sprintf("repository \"ops\" { url = %q }", origin.Dir),
			"window {\nschedule = \"0 12 * * *\"\nduration = \"1h\"\nexcept = []\n}")
		origin.Commit("deploy/run.sh", "hotfix")
		pro.add()
		pro.save()
		pro.apply(gate.Held)
		_, err := pro.muster().Approve(pro.t.Context(), pro.status().Awaited.ID)
		lab.Must(pro.t, err)
	})
}

func TestAGlobFindsARepositorysFilesUnderTheStateDirectory(t *testing.T) {
	origin := lab.NewRepository(t)
	origin.Commit("tasks/a.yml", "one")
	blocks := []string{fmt.Sprintf("repository \"ops\" { url = %q }", origin.Dir), configuring(`watch = ["${repository.ops.path}/tasks/*.yml"]`)}
	inWorld(t, 1, blocks, func(w *world) {
		w.stateDir = filepath.Join(w.pipeline.Dir, ".muster")
		w.look()
		w.expectRan("configure node1")
		origin.Commit("tasks/a.yml", "two")
		w.look()
		w.expectRan("configure node1")
	})
}

func TestAStateDirectoryMayMove(t *testing.T) {
	origin := lab.NewRepository(t)
	origin.Commit("deploy/run.sh", "one")
	blocks := []string{fmt.Sprintf("repository \"ops\" { url = %q }", origin.Dir), configuring(fromOps, `watch = ["site.yml"]`)}
	inWorld(t, 1, blocks, func(w *world) {
		w.write("site.yml", "one")
		w.stateDir = filepath.Join(w.pipeline.Dir, ".muster")
		w.look()
		w.expectRan("configure node1")
		moved := filepath.Join(w.pipeline.Dir, "state")
		lab.Must(w.t, os.Rename(w.stateDir, moved))
		w.stateDir = moved
		w.look()
		w.expectRan()
	})
}

func TestARevertAndAForcedPushArePromotedInTurn(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		first := origin.Git("rev-parse", "HEAD")
		for _, push := range []func(){
			func() { origin.Commit("deploy/run.sh", "two") },
			func() { origin.Git("revert", "--no-edit", "HEAD") },
			func() { origin.Commit("deploy/run.sh", "three") },
			func() { origin.Git("reset", "--hard", first) },
		} {
			push()
			dev.look()
			dev.expectRan("configure node1")
			pro.look()
			pro.expectRan()
			dev.pass(11 * time.Minute)
			pro.look()
			pro.expectRan("configure node1")
		}
	})
}

func TestEachOfTwoRepositoriesWaits(t *testing.T) {
	app := lab.NewRepository(t)
	app.Commit("version", "one")
	blocks := []string{configuring(fromOps), fmt.Sprintf("repository \"app\" { url = %q }", app.Dir),
		"step \"release\" {\ntype = \"bash\"\nhosts = \"all\"\ncontent = file(\"${repository.app.path}/version\")\n}"}
	withOps(t, blocks, func(_ *lab.Repository, dev, pro *world) {
		app.Commit("README", "unused")
		dev.look()
		dev.expectRan()
		app.Commit("version", "two")
		dev.look()
		dev.expectRan("release node1")
		pro.look()
		pro.expectRan()
		dev.pass(11 * time.Minute)
		pro.look()
		pro.expectRan("release node1")
	})
}

func TestACommitThatCameToAnEmptyWorkspaceSoaksOnceThatHasHosts(t *testing.T) {
	withOps(t, []string{configuring(fromOps)}, func(origin *lab.Repository, dev, pro *world) {
		dev.destroy("node1")
		dev.apply(gate.Held)
		_, err := dev.muster().Approve(dev.t.Context(), "")
		lab.Must(dev.t, err)
		dev.apply(gate.Record)
		origin.Commit("deploy/run.sh", "untried")
		dev.look()
		dev.pass(11 * time.Minute)
		dev.add()
		dev.save()
		dev.apply(gate.Nothing)
		pro.look()
		pro.expectRan()
		dev.pass(11 * time.Minute)
		pro.look()
		pro.expectRan("configure node1")
	})
}
