package agent

import (
	"context"
	"io"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/reconcile"
)

// ApplyOptions are apply's flags.
type ApplyOptions struct {
	// Force runs the update steps on all hosts.
	Force bool
	// ExpectApplied gives a WaitingError in place of a create.
	ExpectApplied bool
	// Wait is how long a busy source may take.
	Wait time.Duration
}

// Outcome is what a command did.
type Outcome struct {
	// Runs is empty when nothing had changed. It has two when a run that a
	// crash had left open was finished first.
	Runs []*Run
	// Checks are the checks that ran outside any run.
	Checks []RunStep
	// Recorded says what changed in the record when that took no run.
	Recorded string
	// Delegated is set when the request was left for `muster serve`.
	Delegated bool
}

// Apply reconciles once. A run that fails gives its Outcome and an error; a
// *HeldError or *WaitingError means that nothing ran, unless it is newer code that waits for promotion.
func (r *Reconciler) Apply(ctx context.Context, options ApplyOptions) (Outcome, error) {
	trigger := gate.Trigger{Interactive: true, ExpectApplied: options.ExpectApplied}
	return outcomeOf(r.engine.Apply(ctx, reconcile.Request{Trigger: trigger, Force: options.Force, Wait: options.Wait}))
}

// Retry resumes a failed run at its failed step, or tries the pending hosts
// again. Where a daemon serves the pipeline, the work is left to it.
func (r *Reconciler) Retry(ctx context.Context) (Outcome, error) {
	return outcomeOf(r.engine.Retry(ctx))
}

// Drain runs the drain steps on live hosts, which are skipped from then on.
func (r *Reconciler) Drain(ctx context.Context, hosts []string) (Outcome, error) {
	return outcomeOf(r.engine.Drain(ctx, hosts))
}

// Undrain lets steps and checks reach drained hosts again. It runs nothing.
func (r *Reconciler) Undrain(ctx context.Context, hosts []string) error {
	_, err := outcomeOf(r.engine.Undrain(ctx, hosts))
	return err
}

// Adopt records the present inventory as applied, and runs nothing.
func (r *Reconciler) Adopt(ctx context.Context) (*Applied, error) {
	if _, err := outcomeOf(r.engine.Adopt(ctx)); err != nil {
		return nil, err
	}
	record, err := r.engine.Journal.Record()
	return viewApplied(record), err
}

// Approve records the approval of the held change, for the daemon or the next
// apply. That change must be the one that id names, or with no id the one that
// was last reported as held: the operator has seen no other.
//
// A host that was held for a new host key counts as replaced.
func (r *Reconciler) Approve(ctx context.Context, id string) (*Hold, error) {
	return approvedHold(r.engine.Approve(ctx, id))
}

// ApproveSameMachine is Approve for a hold on host keys, when the machines are the
// same and only their keys are new.
func (r *Reconciler) ApproveSameMachine(ctx context.Context, id string) (*Hold, error) {
	return approvedHold(r.engine.ApproveSameMachine(ctx, id))
}

func approvedHold(decision gate.Decision, err error) (*Hold, error) {
	if err == nil && decision.Action != gate.Held {
		err = errorOf(decision)
	}
	return viewHold(decision.Hold), err
}

// Cancel stops the open run, ends its jobs, and returns it once it has ended. It also
// stops a Diff, or an Apply that only awaits its checks, and the run then has no ID.
func (r *Reconciler) Cancel(ctx context.Context) (*Run, error) {
	run, err := r.engine.Cancel(ctx)
	return viewRun(run), err
}

// Check runs every check once, changes nothing on the hosts, and needs no lock.
// It gives an error when any of them fails.
func (r *Reconciler) Check(ctx context.Context) ([]RunStep, error) {
	outcome, err := outcomeOf(r.engine.Check(ctx))
	return outcome.Checks, err
}

// Pause keeps any run from starting. One that is under way goes on.
func (r *Reconciler) Pause() error { return r.PauseWith(Pause{}) }

// Resume ends a Pause.
func (r *Reconciler) Resume() error { return r.ResumeAs(context.Background()) }

// ResumeAs is Resume by the context's Actor.
func (r *Reconciler) ResumeAs(ctx context.Context) error { return r.engine.Resume(ctx) }

// SharePause tells the bastion of a Pause or a Resume now, so that every muster that
// works there keeps to it. Otherwise that waits for the next Apply, or for a Service.
func (r *Reconciler) SharePause(ctx context.Context) error { return r.engine.SharePause(ctx) }

// Poke makes a Service look at the source now. It does not wait for that.
func (r *Reconciler) Poke() { r.served.Poke() }

// Shell runs a command on a host, or a login shell when that is empty, and
// returns its exit code.
func (r *Reconciler) Shell(ctx context.Context, name, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return r.engine.Shell(ctx, name, command, stdin, stdout, stderr)
}

// outcomeOf turns a decision that stopped a command into its error.
func outcomeOf(result reconcile.Result, err error) (Outcome, error) {
	outcome := Outcome{Recorded: result.Recorded, Delegated: result.Delegated}
	for _, run := range result.Runs {
		outcome.Runs = append(outcome.Runs, viewRun(run))
	}
	for _, check := range result.Checks {
		outcome.Checks = append(outcome.Checks, viewStep(check))
	}
	if err != nil {
		return outcome, err
	}
	if result.Awaited != nil && !result.Decision.Stops() {
		return outcome, errorOf(gate.HeldBy(result.Awaited))
	}
	return outcome, errorOf(result.Decision)
}
