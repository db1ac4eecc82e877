package daemon

import (
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
)

// outageAfter is how long turns must fail for that to be more than a restart of the other end.
const outageAfter = 20 * time.Second

// outage announces once that turns keep failing before any run, and once that they no longer do.
type outage struct {
	since     time.Time
	announced bool
}

func (o *outage) note(decision gate.Decision, failure error, observe progress.Observer) {
	problem := ""
	switch {
	case failure != nil:
		problem = failure.Error()
	case decision.WaitsFor(gate.SourceDown):
		problem = "the state cannot be read: " + decision.Reason
	case decision.Action == gate.Fail && decision.Run == nil:
		problem = decision.Reason
	}
	switch {
	case problem == "" && o.announced:
		observe(progress.Event{Kind: progress.Trouble, Result: plan.Passed, Text: "muster can work again"})
		*o = outage{}
	case problem == "":
		*o = outage{}
	case o.since.IsZero():
		o.since = time.Now()
	case !o.announced && time.Since(o.since) >= outageAfter:
		o.announced = true
		observe(progress.Event{Kind: progress.Trouble, Result: plan.Failed, Text: problem})
	}
}
