package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

func TestPlaybooksSurviveTheDaemonBeingKilled(t *testing.T) {
	lab.Program(t, "ansible-playbook")
	for stream, setting := range []struct {
		name string
		mode mode
		die  func(w *world, kill int)
	}{
		{"direct", direct, (*world).dieDuringAPlaybook},
		{"bastion", onBastion, (*world).dieDuringAPlaybook},
		{"jump", jump, (*world).dieDuringAPlaybook},
		{"unwritable copy", onBastion, (*world).dieWithTheCopyUnwritable},
	} {
		t.Run(setting.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setting.mode, "playbook", rand.New(rand.NewPCG(*seed, uint64(stream))))
			defer w.watchInventory()()
			for kill := 0; kill < (*playbookKills+stream)/4 && !t.Failed(); kill++ {
				setting.die(w, kill)
				w.converge()
				w.audit()
			}
			// No link of Ansible's is cut here, and no machine's key changes.
			if failed := w.tally["runs that did not pass"]; failed > w.tally["holds approved"] {
				t.Errorf("%d runs did not pass: %v", failed, w.runs())
			}
		})
	}
}

// dieDuringAPlaybook kills the daemon, in turn, in the middle of a task, as the
// playbook is started, and as it ends.
func (w *world) dieDuringAPlaybook(kill int) {
	switch kill % 3 {
	case 0:
		release := w.stallAPlaybook()
		w.kill()
		w.maybeChangeState()
		// The next daemon finds the playbook either still at work, or over.
		if w.chance(50) {
			w.serve()
			w.pause(time.Second)
			release()
		} else {
			release()
			w.pause(2 * time.Second)
		}
	case 1:
		w.serve()
		before := len(w.daemon.Output())
		w.workUntil(func() bool { return strings.Contains(w.daemon.Output()[before:], "step=configure") })
		w.pause(400 * time.Millisecond)
		w.kill()
		w.maybeChangeState()
	case 2:
		release := w.stallAPlaybook()
		before := len(w.daemon.Output())
		release()
		lab.Eventually(w.t, "the playbook to end", func() bool { return strings.Contains(w.daemon.Output()[before:], "PLAY RECAP") })
		w.pause(100 * time.Millisecond)
		w.kill()
		w.maybeChangeState()
	}
}

// dieWithTheCopyUnwritable lets a playbook end while the bastion's copy of the
// journal cannot be written, and kills the daemon then. Every second time the next
// one is on a new machine, and has only that outdated copy.
func (w *world) dieWithTheCopyUnwritable(kill int) {
	lab.NeedRoot(w.t)
	release := w.stallAPlaybook()
	w.restartBastion(fmt.Sprintf("mount --bind -o ro %[1]q %[1]q", w.bastion.Path("muster/muster/default/journal")))
	before := len(w.daemon.Output())
	release()
	lab.Eventually(w.t, "a warning about the copy", func() bool {
		said := w.daemon.Output()[before:]
		_, afterwards, _ := strings.Cut(said, "PLAY RECAP")
		return strings.Contains(afterwards, "copy of the journal")
	})
	w.pause(300 * time.Millisecond)
	w.kill()
	if kill%2 == 0 {
		w.tally["journals lost"]++
		w.lostUntil = time.Now()
		// The copy does not know that the last run has ended.
		runs := w.runs()
		delete(w.ended, runs[len(runs)-1].ID)
		lab.Must(w.t, os.RemoveAll(w.Path(".muster")))
	}
	w.maybeChangeState()
	if w.chance(50) {
		w.serve()
		w.pause(time.Second)
	}
	w.restartBastion("")
}

// stallAPlaybook returns once a playbook is waiting in a task on a node.
func (w *world) stallAPlaybook() (release func()) {
	lab.Must(w.t, os.RemoveAll(w.Path("notes.stalled")))
	w.Write(w.t, "notes.stall-playbook", "")
	w.serve()
	w.workUntil(w.isStalled)
	return func() { lab.Must(w.t, os.Remove(w.Path("notes.stall-playbook"))) }
}

func (w *world) maybeChangeState() {
	if w.chance(35) {
		w.changeState()
	}
}

func (w *world) restartBastion(mounts string) {
	w.bastion.Mounts = mounts
	lab.Must(w.t, w.bastion.Restart())
}
