package hcp

import (
	"context"
	"fmt"

	"github.com/hashicorp/go-tfe"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// checkLock ignores a run that has not started to apply. Such a run holds the lock
// too, for days if nobody confirms it, but the state is that of a finished apply.
func (b *Backend) checkLock(ctx context.Context, workspace *tfe.Workspace) error {
	if !workspace.Locked {
		return nil
	}
	var holder *tfe.Run
	if workspace.LockedBy != nil {
		holder = workspace.LockedBy.Run
	}
	if holder == nil {
		return &backend.BusyError{Reason: "the workspace is locked", Locked: true}
	}
	run, err := b.run(ctx, holder)
	if err != nil || beforeApply(run.Status) {
		return err
	}
	return lockedBy(run)
}

func lockedBy(run *tfe.Run) error {
	return &backend.BusyError{Reason: fmt.Sprintf("the workspace is locked (by %s)", inventory.Printable(run.ID)), Locked: true}
}

func beforeApply(status tfe.RunStatus) bool {
	switch status {
	case tfe.RunPending, tfe.RunFetching, tfe.RunFetchingCompleted, tfe.RunPrePlanRunning, tfe.RunPrePlanCompleted,
		tfe.RunQueuing, tfe.RunPlanQueued, tfe.RunPlanning, tfe.RunPlanned, tfe.RunPlannedAndSaved,
		tfe.RunCostEstimating, tfe.RunCostEstimated, tfe.RunPolicyChecking, tfe.RunPolicyChecked, tfe.RunPolicyOverride,
		tfe.RunPolicySoftFailed, tfe.RunPostPlanRunning, tfe.RunPostPlanCompleted, tfe.RunPostPlanAwaitingDecision:
		return true
	}
	return false
}

func failed(run *tfe.Run) bool {
	return run.Status == tfe.RunErrored || run.Status == tfe.RunCanceled || run.Status == "force_canceled"
}

// run fills in a reference to a run. The status stays empty when there is no
// reference, or the token may not see runs.
func (b *Backend) run(ctx context.Context, reference *tfe.Run) (*tfe.Run, error) {
	if reference == nil {
		return &tfe.Run{}, nil
	}
	if reference.Status != "" {
		return reference, nil
	}
	run, err := call(ctx, b, func(ctx context.Context) (*tfe.Run, error) { return b.api.Runs.Read(ctx, reference.ID) })
	if isDenied(err) {
		return reference, nil
	}
	return run, err
}

// failure says why version is not the state of a finished apply, or nothing.
func (b *Backend) failure(ctx context.Context, workspace *tfe.Workspace, version *tfe.StateVersion) (string, error) {
	writer, err := b.run(ctx, version.Run)
	switch {
	case err != nil:
		return "", err
	case writer.Status == tfe.RunApplying:
		return "", lockedBy(writer)
	case writer.Status != "" && !failed(writer):
		return "", nil
	}

	latest, err := b.run(ctx, workspace.CurrentRun)
	if err != nil {
		return "", err
	}
	if writer.Status == "" && mayHaveWritten(latest, version) {
		writer = latest
	}
	// A later run that had nothing to change writes no state, but shows that this
	// one is complete.
	vouched := latest.Status == tfe.RunApplied || latest.Status == tfe.RunPlannedAndFinished && !latest.PlanOnly && !latest.HasChanges
	if !failed(writer) || vouched && latest.ID != writer.ID {
		return "", nil
	}
	return fmt.Sprintf("the run that wrote the state (%s) ended as %s, so the apply did not finish; apply again",
		inventory.Printable(writer.ID), writer.Status), nil
}

// mayHaveWritten is for a state whose run is not known. It is false for a run
// that ended before it applied, or before the state was written.
func mayHaveWritten(run *tfe.Run, version *tfe.StateVersion) bool {
	times := run.StatusTimestamps
	if times == nil {
		return true
	}
	ended := times.ErroredAt
	if ended.IsZero() {
		ended = times.CanceledAt
	}
	return !times.ApplyingAt.IsZero() && (ended.IsZero() || !version.CreatedAt.After(ended))
}
