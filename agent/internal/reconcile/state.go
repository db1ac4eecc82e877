package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// readState waits for a settled state and compares it with the record, unless an
// earlier stage has.
func (op *operation) readState(ctx context.Context) error {
	if op.eval != nil {
		return nil
	}
	op.approvals = op.engine.Journal.Approvals()
	state, err := op.settledState(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return op.doWithoutState(err)
	}
	if op.request.Trigger.Interactive {
		op.engine.fetch(ctx, always)
	} else {
		op.engine.fetch(ctx, unlessAsked)
	}
	return op.evaluate(state)
}

func (op *operation) settledState(ctx context.Context) (*desired.State, error) {
	source := op.engine.source
	if !op.request.Trigger.Interactive {
		return source.Settled(ctx)
	}
	return source.Await(ctx, op.request.Wait, func(wait *desired.WaitError) { op.engine.observe.Notice(wait.Reason) })
}

func (op *operation) evaluate(state *desired.State) error {
	open, err := op.engine.Journal.OpenRun()
	if err != nil {
		return err
	}
	op.eval, err = op.engine.evaluator.evaluate(state, evaluateOptions{force: op.request.Force, open: open})
	if err != nil {
		return err
	}
	warnings := op.eval.built.Warnings
	before := op.engine.latest.Swap(op.eval)
	if before == nil || !slices.Equal(before.built.Warnings, warnings) {
		for _, warning := range warnings {
			op.engine.observe.Warn(warning)
		}
	}
	return nil
}

// doWithoutState decides what it means that there is no state to act on. One that
// has gone missing is a change like any other, once no run is open.
func (op *operation) doWithoutState(cause error) error {
	engine := op.engine
	wait, waiting := errors.AsType[*desired.WaitError](cause)
	if !waiting {
		op.result.Decision = gate.Unreadable(cause)
		return nil
	}
	hold, source, err := engine.missingHold(cause)
	if err != nil {
		return err
	}
	open, err := engine.Journal.OpenRun()
	switch {
	case err != nil:
		return err
	case hold == nil || open != nil || !op.reconciles:
		op.result.Decision = waitForState(wait)
		return nil
	case !engine.Journal.Asked(journal.Approval(hold.ID)):
		op.result.Decision = gate.HeldBy(hold)
		return nil
	}
	op.done = true
	op.result.Recorded = "the hosts of the missing state have been forgotten"
	op.approvals = append(op.approvals, hold.ID)
	engine.latest.Store(nil)
	return errors.Join(op.editRecord(func(record *plan.Record) { record.Abandon(source) }), engine.Verdicts.Forget())
}

func waitForState(wait *desired.WaitError) gate.Decision {
	if wait.Missing {
		return gate.WaitFor(gate.Missing, wait.Reason+"; waiting for Terraform's first apply. If there has been one, check the source and the workspace")
	}
	cause := gate.Unsettled
	if wait.Locked {
		cause = gate.Locked
	}
	return gate.WaitFor(cause, wait.Reason+"; waiting for Terraform to finish").Advising(", as `muster serve` and `muster apply --wait 10m` do by themselves")
}

// missingHold is for a state that has gone missing since hosts were applied from
// it. The hold is nil for any other failure to read.
func (e *Engine) missingHold(cause error) (hold *gate.Hold, source string, err error) {
	wait, waiting := errors.AsType[*desired.WaitError](cause)
	if !waiting || !wait.Missing {
		return nil, "", nil
	}
	record, err := e.Journal.Record()
	if err != nil {
		return nil, "", err
	}
	source = wait.Source
	if len(record.Attempted) == 1 && len(e.source.Locations()) == 1 {
		source = record.Attempted[0].Source // the only source, whatever it is called now
	}
	return gate.MissingHold(record, source, wait.Reason), source, nil
}
