package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// newStalledFleet has an apply that is in the middle of the first of two steps.
func newStalledFleet(t *testing.T) (*fleetRig, *lab.Process) {
	l := lab.New(t, lab.Options{Nodes: 2})
	r := newFleetRig(t, l, l.State())
	r.destroy("node2")
	first := strings.Replace(r.onHosts("first", "create add", "nodes:&muster_added", ""), "done;", "done; echo after;", 1)
	r.configure("bastion {}", strings.Replace(first, "echo first", "echo before; echo first", 1),
		r.onHosts("second", "create add", "nodes:&muster_added", ""))
	r.set("stall-first")
	apply := r.Background(t, "apply")
	lab.Eventually(t, "the step's first line", func() bool { return strings.Contains(apply.Output(), "before") })
	r.awaitNotes(1)
	return r, apply
}

func TestAKilledMusterReattachesAndThenTakesUpWhatChanged(t *testing.T) {
	t.Parallel()
	r, apply := newStalledFleet(t)
	apply.Stop(syscall.SIGKILL)
	if status := r.status(); status.Phase != "waiting" || !strings.Contains(status.Reason, "interrupted") {
		t.Errorf("status is %s: %s", status.Phase, status.Reason)
	}
	r.create(r.lab.Nodes[1].Machine("node"))
	r.clear("stall-first")
	r.apply(0, "first node1", "second node1", "first node2", "second node2")
	log := r.Expect(t, 0, "logs", "1").Stdout
	if strings.Count(log, "before") != 1 || strings.Count(log, "after") != 1 {
		t.Errorf("the log is not whole, or has a line twice:\n%s", log)
	}
}

func TestANewRunnerReattachesToTheOpenRunOnTheBastion(t *testing.T) {
	t.Parallel()
	r, apply := newStalledFleet(t)
	apply.Stop(syscall.SIGKILL)
	lab.Must(t, os.RemoveAll(r.Path(".muster")))
	r.clear("stall-first")
	r.apply(0, "first node1", "second node1")
}

func TestAnUnknownOutcomeIsHeldAndNeverRepeatedUnasked(t *testing.T) {
	t.Parallel()
	r, apply := newStalledFleet(t)
	apply.Stop(syscall.SIGKILL)
	r.lab.Nodes[0].PowerOff()
	lab.Must(t, r.lab.Nodes[0].Start())
	r.clear("stall-first")
	lab.Contains(t, r.apply(3, "first node1").Stderr, "unknown", "node1")
	r.expectHold("unknown_outcome")
	r.Expect(t, 3, "retry")
	r.Expect(t, 0, "approve")
	r.apply(0, "first node1", "second node1")
}

func TestCancelEndsTheJobWhetherOrNotMusterIsFollowingIt(t *testing.T) {
	t.Parallel()
	for _, followed := range []bool{true, false} {
		t.Run(fmt.Sprint("followed=", followed), func(t *testing.T) {
			t.Parallel()
			r, apply := newStalledFleet(t)
			if !followed {
				apply.Stop(syscall.SIGKILL)
			}
			r.Expect(t, 0, "cancel")
			if code := apply.Wait().Code; followed && code != 1 {
				t.Errorf("apply exited %d", code)
			}
			lab.Eventually(t, "the job's end", func() bool { return len(r.lab.Nodes[0].Processes()) == 0 })
			if status := r.status(); status.Phase != "failed" || status.LastRun.Result != agent.ResultCancelled {
				t.Errorf("status is %s, after a run that is %s", status.Phase, status.LastRun.Result)
			}
			r.Expect(t, 1, "cancel")
			r.ran("first node1")
		})
	}
}

func filesUnder(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	lab.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func TestAJournalFromANewerVersionIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle())
	r.apply(0, "install "+paperHosts)
	r.create(paperMachine("node", 3))
	for _, name := range []string{"applied.json", "runs/1/run.json", "phase.json", "key.json"} {
		path := ".muster/muster/default/journal/" + name
		original := filesUnder(t, r.Path(".muster"))[r.Path(path)]
		r.Write(t, path, strings.Replace(original, `"version":2`, `"version":3`, 1))
		before := filesUnder(t, r.Path(".muster"))
		for _, command := range []string{"apply", "adopt", "plan", "pause"} {
			lab.Contains(t, r.Expect(t, 1, command).Stderr, name, "newer muster")
		}
		if !maps.Equal(before, filesUnder(t, r.Path(".muster"))) {
			t.Errorf("with a newer %s the journal was changed", name)
		}
		r.Write(t, path, original)
	}
	r.apply(0, "join node3")
}

func TestAFullStateDirectoryIsReportedAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	r := newPaperFleet(t)
	r.Env = append(r.Env, "MUSTER_STATE_DIR="+disk+"/state")
	r.configure(r.lifecycle())
	r.apply(0, "install "+paperHosts)
	if os.WriteFile(disk+"/ballast", make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	r.create(paperMachine("node", 3))
	lab.Contains(t, r.apply(1).Stderr, "state directory is full")
	if applied := r.status().Applied; applied.Hosts != 6 {
		t.Errorf("%d hosts are applied", applied.Hosts)
	}
	lab.Must(t, os.Remove(disk+"/ballast"))
	r.apply(0, "join node3")
}

func TestOldRunsArePruned(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle(), "journal { keep_runs = 2 }")
	for range 3 {
		r.Expect(t, 0, "apply", "--force")
	}
	r.Expect(t, 1, "logs", "1")
	r.Expect(t, 0, "logs", "2")
}

func TestARunRemovesTheHalfWrittenFilesThatAKillLeft(t *testing.T) {
	t.Parallel()
	r := newGuardedFleet(t, "")
	leftovers := []string{
		r.Path(".muster/muster/default/.inventory.ini123"), r.Path(".muster/muster/default/journal/.applied.json123"),
		r.lab.Bastion.Path("muster/muster/default/.muster-ABC"), r.lab.Bastion.Path("muster/muster/default/journal/.muster-ABC"),
	}
	for _, path := range leftovers {
		lab.Must(t, os.WriteFile(path, []byte("half"), 0o600))
	}
	r.Expect(t, 0, "apply", "--force")
	for _, path := range leftovers {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
}
