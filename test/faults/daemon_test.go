package faults

import (
	"encoding/json"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const (
	// patience is how long a daemon may take to converge, on an overloaded machine.
	patience = 90 * time.Second
	// quiet is the silence after which its status is asked for.
	quiet = 150 * time.Millisecond
)

// serve starts the daemon, unless it is alive.
func (w *world) serve() {
	if w.daemon != nil {
		return
	}
	daemon, err := w.Start("serve", "--listen", "127.0.0.1:0")
	lab.Must(w.t, err)
	w.daemon = daemon
	w.t.Cleanup(func() {
		if w.daemon == daemon {
			if output := daemon.Stop(syscall.SIGKILL).Output(); w.t.Failed() {
				w.t.Logf("the last daemon said:\n%s", output)
			}
		}
	})
}

func (w *world) kill() {
	if ran := w.daemon.Stop(syscall.SIGKILL); ran.Code != -1 {
		w.t.Fatalf("the daemon had ended by itself, with code %d:\n%s", ran.Code, ran.Output())
	}
	w.daemon = nil
	w.tally["kills"]++
	w.inventoryIsWhole("after a kill")
	// This fails if the kill has left any run unreadable.
	w.runs()
	if run := w.status().LastRun; run != nil && run.Result == agent.ResultRunning {
		w.tally["kills inside a run"]++
	}
}

func (w *world) status() agent.Status {
	var document struct{ Pipelines []agent.Status }
	lab.Must(w.t, json.Unmarshal([]byte(w.Expect(w.t, 0, "status", "--json").Stdout), &document))
	return document.Pipelines[0]
}

func (w *world) logged() int { return strings.Count(w.daemon.Output(), "\n") }

// letWork waits for more lines of the daemon's log. Counting lines spreads the
// kills over a run however slow the machine is.
func (w *world) letWork(lines int) {
	goal := w.logged() + lines
	w.workUntil(func() bool { return w.logged() >= goal })
}

// workUntil gives the daemon work whenever it has none.
func (w *world) workUntil(enough func() bool) {
	for w.convergesBefore(enough) {
		w.changeState()
	}
}

// converge lets the daemon finish, with no fault in its way.
func (w *world) converge() {
	w.serve()
	w.convergesBefore(func() bool { return false })
	w.outcomeMayBeLost = false
}

// convergesBefore waits for the daemon to have nothing left to do, or for enough.
func (w *world) convergesBefore(enough func() bool) bool {
	lines := w.logged()
	began := time.Now()
	for asked := began; !enough(); time.Sleep(2 * time.Millisecond) {
		if now := w.logged(); now > lines {
			lines = now
			asked = time.Now()
		}
		if time.Since(asked) < quiet {
			continue
		}
		status := w.status()
		switch {
		case status.Phase == agent.PhaseIdle && status.Applied != nil && *status.Applied.Serial == int64(w.state.Serial):
			return true
		case status.Held != nil:
			w.approve(status)
		}
		if time.Since(began) > patience {
			w.t.Fatalf("neither converged on serial %d nor held, but %s: %s", w.state.Serial, status.Phase, status.Reason)
		}
		asked = time.Now()
	}
	return false
}

// approve plays the operator. Only a power cut is cause for a
// hold: a job outlives both the daemon and sshd.
func (w *world) approve(status agent.Status) {
	for _, guard := range status.Held.Guards {
		if guard.Name != "unknown_outcome" || !w.outcomeMayBeLost {
			w.t.Fatalf("held without cause, by %s: %s", guard.Name, guard.Reason)
		}
		if !strings.Contains(guard.Reason, "node") && !strings.Contains(guard.Reason, "bastion") || !strings.Contains(status.Reason, "approve") {
			w.t.Fatalf("held without saying where and what to do: %q, %q", guard.Reason, status.Reason)
		}
	}
	// This fails if the hold has lapsed meanwhile.
	ran, err := w.Run("approve", status.Held.ID)
	lab.Must(w.t, err)
	if ran.Code == 0 {
		w.tally["holds approved"]++
	}
}
