package reconcile

import (
	"context"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// Retry resumes a failed run at its failed step, or tries the pending hosts again.
// Where a daemon serves the pipeline, the work is left to it.
func (e *Engine) Retry(ctx context.Context) (Result, error) {
	status, err := e.Status()
	if err != nil {
		return Result{}, err
	}
	if err := status.allowsRetry(e.Journal.Empty()); err != nil {
		return Result{}, err
	}
	switch {
	case !status.Served:
		return e.Apply(ctx, command())
	case status.Phase.Hold != nil:
		return Result{Decision: gate.HeldBy(status.Phase.Hold)}, nil
	case status.Phase.Name == gate.PhasePaused:
		return Result{Decision: gate.WaitForResume()}, nil
	}
	return Result{Delegated: true}, e.Journal.Ask(journal.Retry)
}

func (s *Status) allowsRetry(emptyJournal bool) error {
	failed := s.Phase.Name == gate.PhaseFailed
	nothingLeft := !s.LastChange.IsUnfinished() && len(s.Pending) == 0
	switch {
	case s.Phase.Name == gate.PhaseRunning:
		return conflict("a run is under way; `muster logs -f` follows it")
	case nothingLeft && s.Latest != nil && s.Latest.Kind == plan.RepairRun:
		return conflict("a repair is not retried by hand: `muster serve` repeats it as the repair block allows")
	case nothingLeft && !failed && !emptyJournal:
		return conflict("there is nothing to retry: no run has failed and no host is pending")
	case !s.Served && emptyJournal && !failed:
		return conflict("there is nothing to retry: nothing has run from this state directory; use `muster apply`")
	}
	return nil
}
