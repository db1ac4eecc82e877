package gate_test

import (
	"errors"
	"testing"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
)

func TestDecide(t *testing.T) {
	var (
		applied  = &plan.Plan{Recorded: true}
		serial   = &plan.Plan{}
		adding   = &plan.Plan{Events: []string{plan.Add}, Digest: "now"}
		creating = &plan.Plan{Events: []string{plan.Create}, Digest: "now"}
		catchUp  = &plan.Plan{Events: []string{plan.Create}, Digest: "now", CatchUp: true}

		failed     = &plan.Run{Result: plan.Failed, Digest: "now"}
		harmless   = &plan.Run{Result: plan.Failed, Digest: "now", Repeatable: true}
		approved   = &plan.Run{Result: plan.Failed, Digest: "now", Approved: true}
		cancelled  = &plan.Run{Result: plan.Cancelled, Digest: "now"}
		otherPlans = &plan.Run{Result: plan.Failed, Digest: "before"}

		hold     = gate.AheadHold("writer", 1)
		invalid  = errors.New("no such output")
		daemon   = gate.Trigger{}
		operator = gate.Trigger{Interactive: true}
		timer    = gate.Trigger{BackedOff: true}
		unpoked  = gate.Trigger{Unpoked: true}
		careful  = gate.Trigger{Interactive: true, ExpectApplied: true}
	)
	for _, c := range []struct {
		name       string
		facts      gate.Facts
		trigger    gate.Trigger
		want       gate.Action
		cause      gate.Cause
		repeatable bool
	}{
		{name: "nothing changed", facts: gate.Facts{Plan: applied}, trigger: operator, want: gate.Nothing},
		{name: "a new serial", facts: gate.Facts{Plan: serial}, trigger: daemon, want: gate.Record},
		{name: "a change", facts: gate.Facts{Plan: adding}, trigger: daemon, want: gate.Run},
		{name: "a pause beats a hold", facts: gate.Facts{Plan: adding, Paused: true, Hold: hold}, trigger: operator, want: gate.Wait, cause: gate.Paused},
		{name: "a hold beats a mistake", facts: gate.Facts{Plan: adding, Hold: hold, Invalid: invalid}, trigger: operator, want: gate.Held},
		{name: "a hold beats a retry", facts: gate.Facts{Plan: adding, Hold: hold}, trigger: gate.Trigger{Retry: true}, want: gate.Held},
		{name: "a mistake", facts: gate.Facts{Plan: adding, Invalid: invalid}, trigger: operator, want: gate.Fail, repeatable: true},

		{name: "a failure stays", facts: gate.Facts{Plan: adding, LastChange: failed}, trigger: timer, want: gate.Fail},
		{name: "a cancellation stays", facts: gate.Facts{Plan: adding, LastChange: cancelled}, trigger: timer, want: gate.Fail},
		{name: "an operator repeats it", facts: gate.Facts{Plan: adding, LastChange: failed}, trigger: operator, want: gate.Run},
		{name: "a retry repeats it", facts: gate.Facts{Plan: adding, LastChange: failed}, trigger: gate.Trigger{Retry: true, Unpoked: true}, want: gate.Run},
		{name: "an approval repeats it", facts: gate.Facts{Plan: adding, LastChange: approved}, trigger: unpoked, want: gate.Run},
		{name: "another change is new", facts: gate.Facts{Plan: adding, LastChange: otherPlans}, trigger: daemon, want: gate.Run},
		{name: "a harmless failure waits", facts: gate.Facts{Plan: adding, LastChange: harmless}, trigger: daemon, want: gate.Fail, repeatable: true},
		{name: "a hold that a run met stays", facts: gate.Facts{Plan: adding, LastChange: harmless, Found: hold}, trigger: daemon, want: gate.Held},
		{name: "until it is approved", facts: gate.Facts{Plan: adding, LastChange: harmless, Found: hold, FoundApproved: true}, trigger: daemon, want: gate.Run},
		{name: "and is then repeated", facts: gate.Facts{Plan: adding, LastChange: harmless}, trigger: timer, want: gate.Run},

		{name: "pending hosts wait", facts: gate.Facts{Plan: catchUp}, trigger: daemon, want: gate.Nothing},
		{name: "and are then tried", facts: gate.Facts{Plan: catchUp, LastChange: failed}, trigger: timer, want: gate.Run},
		{name: "their failure shows", facts: gate.Facts{Plan: catchUp, LastChange: failed}, trigger: daemon, want: gate.Fail, repeatable: true},

		{name: "no poke", facts: gate.Facts{Plan: adding}, trigger: unpoked, want: gate.Wait, cause: gate.Unpoked},
		{name: "an unexpected create", facts: gate.Facts{Plan: creating}, trigger: careful, want: gate.Wait, cause: gate.NotApplied},
		{name: "a lost journal", facts: gate.Facts{Plan: serial, EmptyJournal: true}, trigger: careful, want: gate.Wait, cause: gate.NotApplied},
		{name: "catching up is no create", facts: gate.Facts{Plan: catchUp}, trigger: careful, want: gate.Run},
	} {
		got := gate.Decide(c.facts, c.trigger)
		if got.Action != c.want || got.Cause != c.cause || got.Repeatable != c.repeatable {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}
