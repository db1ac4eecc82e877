// Package faults kills `muster serve` at random moments while the state changes
// and sshd restarts, and compares what the steps did with what was asked for. It
// judges by what the hosts saw and by what muster's commands say, and never reads
// the journal's files.
//
// A seed fixes the choices, but not how far the daemon has got when each takes
// effect, so a failure may need several tries to show again.
package faults

import (
	"flag"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

var (
	kills         = flag.Int("kills", 16, "how often to kill the daemon, half of them in each mode")
	playbookKills = flag.Int("playbook-kills", 4, "how often to kill it during playbooks, a quarter of them in each setting")
	seed          = flag.Uint64("seed", 1, "the seed of the random choices")
)

// killsPerAudit is small because a later change can hide that one was lost.
const killsPerAudit = 4

func TestTheDaemonSurvivesBeingKilled(t *testing.T) {
	for stream, mode := range []mode{onBastion, direct} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(*seed, uint64(stream)))
			w := newWorld(t, mode, "script", random)
			defer w.watchInventory()()

			share := (*kills + stream) / 2
			for kill := 1; kill <= share && !t.Failed(); kill++ {
				// Chance alone would seldom find a job at work, since jobs are so short.
				if kill%killsPerAudit == 2 {
					w.dieDuringAJob(kill%(2*killsPerAudit) == 2)
				} else {
					w.liveAndDie()
				}
				if kill%killsPerAudit == 0 || kill == share {
					w.converge()
					w.audit()
				}
			}
			if inside := w.tally["kills inside a run"]; !t.Failed() && 2*inside < share {
				t.Errorf("only %d of %d kills fell inside a run", inside, share)
			}
		})
	}
}

// liveAndDie is one life of the daemon, and what happens while it is away.
func (w *world) liveAndDie() {
	w.serve()
	if w.chance(10) {
		// As it starts up, or takes up a change.
		w.changeState()
		w.pause(100 * time.Millisecond)
	} else {
		w.letWork(1 + w.random.IntN(4))
		if w.chance(35) {
			w.changeState()
		}
		if w.chance(35) {
			w.restartSSHD()
		}
		w.letWork(w.random.IntN(7))
		w.pause(40 * time.Millisecond)
	}
	w.kill()

	if w.chance(10) {
		w.cutPower()
	}
	w.maybeChangeState()
	if w.chance(15) {
		w.restartSSHD()
	}
}

// dieDuringAJob leaves a job running on a node, for the next daemon to follow or
// for a power cut to end.
func (w *world) dieDuringAJob(withPowerCut bool) {
	lab.Must(w.t, os.RemoveAll(w.Path("notes.stalled")))
	w.Write(w.t, "notes.stall", "")
	w.serve()
	w.workUntil(w.isStalled)
	if w.chance(50) {
		w.restartSSHD()
	}
	w.pause(600 * time.Millisecond)
	w.kill()

	if withPowerCut {
		w.cutPower()
	}
	w.maybeChangeState()
	w.serve()
	w.pause(600 * time.Millisecond)
	if w.chance(50) {
		w.restartSSHD()
	}
	lab.Must(w.t, os.Remove(w.Path("notes.stall")))
}

func (w *world) isStalled() bool {
	_, err := os.Stat(w.Path("notes.stalled"))
	return err == nil
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) pause(upTo time.Duration) { time.Sleep(time.Duration(w.random.Int64N(int64(upTo)))) }
