package reconcile

import (
	"context"
	"errors"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/inventory"
)

// lossFinder tells a run which of its hosts have left the state.
type lossFinder struct {
	source Source
	eval   *evaluation
	// began is what the run was started for, and hosts the same with its secrets.
	began *plan.Desired
	hosts *inventory.Inventory

	seen   *desired.State
	losses run.Losses
}

func newLossFinder(source Source, eval *evaluation, began *plan.Desired, hosts *inventory.Inventory) *lossFinder {
	l := &lossFinder{source: source, eval: eval, began: began, hosts: hosts}
	if began == eval.desired {
		l.seen = eval.state
	}
	return l
}

// Look believes a new state only once it has settled. One that is locked, changing
// or half-written tells nothing.
func (l *lossFinder) Look(ctx context.Context) (run.Losses, error) {
	state, err := l.source.Read(ctx)
	if err == nil && state != l.seen && state != l.eval.state {
		state, err = l.source.Settled(ctx)
	}
	if _, unsettled := errors.AsType[*desired.WaitError](err); unsettled {
		return l.losses, nil
	}
	if err != nil || state == l.seen {
		return l.losses, err
	}
	l.seen = state
	built, err := state.Build(desired.BuildOptions{Applied: l.hosts})
	if err != nil {
		return l.losses, err
	}
	now := describeState(state, built, l.eval.key)
	l.losses.Gone, l.losses.Held = plan.Lost(l.began, now, plan.Options{MaxRemoved: l.eval.pipeline.MaxRemoved.Of})
	return l.losses, nil
}
