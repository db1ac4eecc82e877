package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory"
)

// Retry resumes a failed run at its failed step, or tries the pending hosts again. It
// goes on without the steps that skip names. Where a daemon serves the pipeline, the
// work is left to it.
func (e *Engine) Retry(ctx context.Context, skip ...string) (Result, error) {
	status, err := e.Status()
	if err != nil {
		return Result{}, err
	}
	if err := status.allowsRetry(e.Journal.Empty()); err != nil {
		return Result{}, err
	}
	skips, err := e.skipRequests(ctx, status.LastChange, skip)
	switch {
	case err != nil:
		return Result{}, err
	case status.Served && status.Phase.Name == gate.PhasePaused:
		return Result{Decision: gate.WaitForResume()}, nil
	case status.Served && status.Phase.Hold != nil && status.Phase.Hold != status.Awaited:
		return Result{Decision: gate.HeldBy(status.Phase.Hold)}, nil
	}
	if err := e.audit(ctx, journal.Entry{Action: "retry", Subject: describeRetry(status.LastChange, skip)}); err != nil {
		return Result{}, err
	}
	// What an earlier retry asked to skip is not what this one does.
	if err := e.Journal.Withdraw(e.Journal.Skips()...); err != nil {
		return Result{}, err
	}
	for _, request := range skips {
		if err := e.Journal.Ask(request); err != nil {
			return Result{}, err
		}
	}
	if status.Served {
		return Result{Delegated: true}, e.Journal.AskBy(journal.Retry, ActorOf(ctx).Name)
	}
	request := command()
	request.audited = true
	result, err := e.Apply(ctx, request)
	if action := result.Decision.Action; err == nil && (action == gate.Held || action == gate.Wait) {
		return result, nil // the skips are for the run that follows
	}
	return result, errors.Join(err, e.Journal.Withdraw(skips...))
}

// describeRetry takes a last change that may be nil.
func describeRetry(last *plan.Run, skip []string) string {
	switch {
	case !last.IsUnfinished():
		return ""
	case len(skip) > 0:
		return "run " + last.ID + ", skipping " + strings.Join(skip, ", ")
	}
	return "run " + last.ID
}

// skipRequests refuses a name that the failed run, which may be nil, has no work left for.
func (e *Engine) skipRequests(ctx context.Context, failed *plan.Run, names []string) (requests []journal.Request, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	if !failed.IsUnfinished() {
		return nil, conflict("no run has failed, so there is no step to skip")
	}
	eval, err := e.evaluateNow(ctx)
	if err != nil {
		return nil, err
	}
	// The operator means the steps as they are written now.
	due := plan.Schedule(eval.plan, targets.Stages(e.pipeline)).Steps
	for _, name := range names {
		var left []string
		var found *plan.RunStep
		for _, step := range failed.Steps {
			if step.Result == plan.Passed || step.Result == plan.Skipped {
				continue
			}
			left = append(left, step.Name())
			if found == nil && step.Name() == name {
				found = step
			}
		}
		if found == nil {
			return nil, notFound(fmt.Sprintf("run %s has no step %q left to do. %s", failed.ID, inventory.Printable(name), attr.Suggest(name, left)))
		}
		for _, step := range due {
			if step.Name() == name && step.Type == found.Type {
				requests = append(requests, journal.Skip(failed, step))
			}
		}
	}
	return requests, nil
}

// waiveSkipped holds only for the hosts that the failed run, which may be nil, was about.
func (e *Engine) waiveSkipped(change, failed *plan.Run) {
	if !failed.IsUnfinished() || failed.HostsDigest != change.HostsDigest {
		return
	}
	for _, step := range change.Steps {
		step.Work.Waived = step.Work.Waived || e.Journal.Asked(journal.Skip(failed, step))
	}
}

func (s *Status) allowsRetry(emptyJournal bool) error {
	failed := s.Phase.Name == gate.PhaseFailed
	nothingLeft := !s.LastChange.IsUnfinished() && len(s.Pending) == 0
	switch {
	case s.Phase.Name == gate.PhaseRunning:
		return conflict("a run is under way; `muster logs -f` follows it")
	case nothingLeft && s.Latest != nil && s.Latest.Kind == plan.RepairRun:
		return conflict("a repair is not retried by hand: `muster serve` repeats it as the repair block allows")
	case nothingLeft && !failed && s.Latest.IsErrand() && s.Latest.Result != plan.Passed:
		return conflict("run " + s.Latest.ID + " applied nothing, so it is not resumed; `muster run` starts its step again")
	case nothingLeft && !failed && !emptyJournal:
		return conflict("there is nothing to retry: no run has failed and no host is pending")
	case !s.Served && emptyJournal && !failed:
		return conflict("there is nothing to retry: nothing has run from this state directory; use `muster apply`")
	}
	return nil
}
