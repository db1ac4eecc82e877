package agent

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/reconcile"
)

// IsSingleStep reports whether the run is of one step, by hand or by a schedule. Such a
// run applies nothing, and its failure is not the pipeline's.
func (r *Run) IsSingleStep() bool { return r.IsManual() || slices.Contains(r.Events, plan.Scheduled) }

// IsManual reports whether RunStep started the run.
func (r *Run) IsManual() bool { return slices.Contains(r.Events, plan.Manual) }

// RunStepAnnounced is RunStep for a caller that answers before the run has ended. It calls
// started, which must not block, once the journal has the run. Until then another call gives
// ErrConflict, and RunStep must not be called.
func (r *Reconciler) RunStepAnnounced(ctx context.Context, options RunOptions, started func(*Run)) (Outcome, error) {
	if !r.announcer.awaiting.CompareAndSwap(nil, &started) {
		return Outcome{}, fmt.Errorf("%w: another request is starting a run; ask again once that has ended", ErrConflict)
	}
	defer r.announcer.awaiting.CompareAndSwap(&started, nil)
	return r.RunStep(ctx, options)
}

// announcer tells RunStepAnnounced that its run has begun.
type announcer struct {
	awaiting atomic.Pointer[func(*Run)]
}

func (a *announcer) observe(event progress.Event) {
	// A run that is picked up was asked for earlier, by someone else.
	if event.Kind != progress.RunStarted || event.Run.Kind != plan.ManualRun || event.Text == reconcile.Reattached {
		return
	}
	if started := a.awaiting.Swap(nil); started != nil {
		(*started)(viewRun(event.Run))
	}
}
