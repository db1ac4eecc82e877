package reconcile

import (
	"context"
	"errors"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/inventory"
)

// lookout tells a run which of its hosts have left the state.
type lookout struct {
	source Source
	eval   *evaluation
	// began is what the run was started for, and hosts the same with its secrets.
	began *plan.Desired
	hosts *inventory.Inventory

	seen     *desired.State
	sighting run.Sighting
}

func newLookout(source Source, eval *evaluation, began *plan.Desired, hosts *inventory.Inventory) *lookout {
	l := &lookout{source: source, eval: eval, began: began, hosts: hosts}
	if began == eval.desired {
		l.seen = eval.state
	}
	return l
}

// Look believes a new state only once it has settled. One that is locked, changing
// or half-written tells nothing.
func (l *lookout) Look(ctx context.Context) (run.Sighting, error) {
	state, err := l.source.Read(ctx)
	if err == nil && state != l.seen && state != l.eval.state {
		state, err = l.source.Settled(ctx)
	}
	if _, unsettled := errors.AsType[*desired.WaitError](err); unsettled {
		return l.sighting, nil
	}
	if err != nil || state == l.seen {
		return l.sighting, err
	}
	l.seen = state
	built, err := state.Build(desired.BuildOptions{Applied: l.hosts})
	if err != nil {
		return l.sighting, err
	}
	now := describeState(state, built, l.eval.key)
	l.sighting.Gone, l.sighting.Held = plan.Lost(l.began, now, plan.Options{MaxRemoved: l.eval.pipeline.MaxRemoved.Of})
	return l.sighting, nil
}
