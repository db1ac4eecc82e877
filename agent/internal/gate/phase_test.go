package gate_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
)

func TestPhase(t *testing.T) {
	var (
		open    = &plan.Run{ID: "7", Result: plan.Running, Digest: "d"}
		passed  = &plan.Run{ID: "7", Result: plan.Passed, Digest: "d"}
		failed  = &plan.Run{ID: "7", Result: plan.Failed, Digest: "d", Error: "it broke"}
		drained = &plan.Run{ID: "8", Result: plan.Passed, Kind: plan.DrainRun}
		hold    = gate.AheadHold("writer", 1)

		settled = gate.Finding{Kind: gate.Clear}
		due     = gate.Finding{Kind: gate.Due}
		started = gate.Finding{Kind: gate.Started}
		held    = gate.FindingOf(gate.HeldBy(hold))
		locked  = gate.FindingOf(gate.WaitFor(gate.Unsettled, "it is locked"))
	)
	for _, c := range []struct {
		standing     gate.Standing
		want, reason string
	}{
		{gate.Standing{}, "idle", "nothing is applied yet"},
		{gate.Standing{Served: true}, "waiting", "first look"},
		{gate.Standing{Finding: settled, Latest: passed, LastChange: passed, HasApplied: true}, "idle", "is applied"},
		{gate.Standing{Finding: settled, Pending: []plan.Note{{Host: "web"}}}, "idle", "pending, to be tried again alone: web"},
		{gate.Standing{Finding: started, Latest: open, Locked: true, Paused: true}, "running", "run 7"},
		{gate.Standing{Finding: started, Latest: open}, "waiting", "interrupted"},
		{gate.Standing{Finding: locked, Latest: open, Locked: true, Served: true}, "waiting", "it is locked"},
		{gate.Standing{Finding: started, Latest: passed, Locked: true}, "running", "finishing"},
		{gate.Standing{Finding: started, Latest: failed, LastChange: failed}, "failed", "it broke"},
		{gate.Standing{Finding: held, Paused: true}, "paused", "resume"},
		{gate.Standing{Finding: held}, "held", hold.ID},
		{gate.Standing{Finding: held, Approvals: []string{hold.ID}}, "waiting", "is approved"},
		{gate.Standing{Finding: locked}, "waiting", "That was so at the last attempt"},
		{gate.Standing{Finding: due, Latest: passed, LastChange: passed}, "waiting", "not applied yet"},
		{gate.Standing{Finding: due, Latest: drained, LastChange: failed}, "failed", "muster logs 7"},
		// The state has gone back to what is applied, so the failed change is not due.
		{gate.Standing{Finding: settled, Latest: failed, LastChange: failed, HasApplied: true}, "idle", "is applied"},
	} {
		got := c.standing.Phase()
		if got.Name != c.want || !strings.Contains(got.Reason, c.reason) || (got.Hold != nil) != (got.Work == "held") {
			t.Errorf("got %+v, want %s with %q", got, c.want, c.reason)
		}
	}
}
