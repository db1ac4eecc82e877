package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/provision/ssh"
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

// lockPoll is how often a command asks again for a lock that another muster has.
const lockPoll = 200 * time.Millisecond

// Apply reconciles once. A run that fails gives its Outcome and an error; a
// *HeldError or *WaitingError means that nothing ran.
func (r *Reconciler) Apply(ctx context.Context, options ApplyOptions) (Outcome, error) {
	return r.attend(ctx, mandate{ApplyOptions: options})
}

// attend carries out an operator's command, once no other muster is at work.
func (r *Reconciler) attend(ctx context.Context, m mandate) (Outcome, error) {
	m.attended = true
	for announced := ""; ; {
		outcome, err := r.exclusively(ctx, m)
		busy, isBusy := errors.AsType[*busyError](err)
		if !isBusy {
			return outcome, err
		}
		if busy.Reason != announced {
			announced = busy.Reason
			r.notice(announced)
		}
		if err := sleep(ctx, lockPoll); err != nil {
			return outcome, err
		}
	}
}

// exclusively reconciles under the journal's lock, or returns a *busyError.
func (r *Reconciler) exclusively(ctx context.Context, m mandate) (Outcome, error) {
	if err := r.journal.Verify(); err != nil {
		return Outcome{}, err
	}
	unlock, err := r.journal.Lock()
	if errors.Is(err, journal.ErrLocked) {
		return Outcome{}, &busyError{WaitingError{"another muster is at work on this pipeline; waiting for it to finish"}}
	}
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	if m.retry = r.journal.Asked(journal.Retry); m.retry {
		// A request made from now on is about what this reconcile does.
		if err := r.journal.Withdraw(journal.Retry); err != nil {
			return Outcome{}, err
		}
	}
	outcome, err := r.reconcile(ctx, m)
	if _, waiting := errors.AsType[*WaitingError](err); waiting && m.retry {
		err = errors.Join(err, r.journal.Ask(journal.Retry))
	}
	if _, held := errors.AsType[*HeldError](err); m.errand == nil || held || len(outcome.Runs) > 0 {
		r.conclude(ctx, err)
	}
	return outcome, err
}

func sleep(ctx context.Context, duration time.Duration) error {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// Retry resumes a failed run at its failed step, or tries the pending hosts
// again. Where a daemon serves the pipeline, the work is left to it.
func (r *Reconciler) Retry(ctx context.Context) (Outcome, error) {
	status, err := r.Status()
	if err != nil {
		return Outcome{}, err
	}
	last, err := r.journal.LatestChange()
	if err != nil {
		return Outcome{}, err
	}
	unfinished := last != nil && last.Result != journal.Passed && last.Basis != ""
	switch {
	case status.Phase == PhaseRunning:
		return Outcome{}, refusal{ErrConflict, "a run is under way; `muster logs -f` follows it"}
	case !unfinished && status.LastRun != nil && slices.Contains(status.LastRun.Events, plan.Unhealthy) && len(status.Pending) == 0:
		return Outcome{}, refusal{ErrConflict, "a repair is not retried by hand: `muster serve` repeats it as the repair block allows"}
	case !unfinished && status.Phase != PhaseFailed && len(status.Pending) == 0 && !r.journal.Empty():
		return Outcome{}, refusal{ErrConflict, "there is nothing to retry: no run has failed and no host is pending"}
	case !status.Served && r.journal.Empty() && status.Phase != PhaseFailed:
		return Outcome{}, refusal{ErrConflict, "there is nothing to retry: nothing has run from this state directory; use `muster apply`"}
	case !status.Served:
		return r.Apply(ctx, ApplyOptions{})
	case status.Held != nil:
		return Outcome{}, &HeldError{Hold: status.Held}
	case status.Phase == PhasePaused:
		return Outcome{}, &WaitingError{pausedReason}
	}
	return Outcome{Delegated: true}, r.journal.Ask(journal.Retry)
}

// Adopt records the present inventory as applied, and runs nothing.
func (r *Reconciler) Adopt(ctx context.Context) (*Applied, error) {
	if err := r.journal.Verify(); err != nil {
		return nil, err
	}
	unlock, err := r.lockSoon(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if open, err := r.openRun(); err != nil {
		return nil, err
	} else if open != nil {
		return nil, refusal{ErrConflict, "run " + open.ID + " is still open; finish it with `muster apply` or end it with `muster cancel`"}
	}
	state, err := r.settledState(ctx, mandate{attended: true})
	if err != nil {
		return nil, r.withoutState(err, false)
	}
	s, err := r.survey(state, surveyOptions{})
	if err != nil {
		return nil, err
	}
	if s.invalid != nil {
		return nil, s.invalid
	}
	r.publishSurvey(s)
	if err := r.adopt(s); err != nil {
		return nil, err
	}
	if err := r.announceAdoption(ctx, s); err != nil {
		r.warn("adopted here, but the inventory and the journal's copy could not be put in place: " + err.Error())
	}
	r.conclude(ctx, nil)
	record, err := r.journal.Record()
	return viewApplied(record), err
}

// lockSoon takes the journal's lock for a short edit. It outwaits a daemon's
// look at the state, but not a run.
func (r *Reconciler) lockSoon(ctx context.Context) (unlock func(), err error) {
	for {
		if unlock, err = r.journal.Lock(); !errors.Is(err, journal.ErrLocked) {
			return unlock, err
		}
		if open, err := r.openRun(); err != nil {
			return nil, err
		} else if open != nil {
			return nil, refusal{ErrConflict, "run " + open.ID + " is under way; wait for it, or end it with `muster cancel`"}
		}
		if err := sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

func (r *Reconciler) adopt(s *survey) error {
	err := r.editRecord(func(record *plan.Record) {
		record.Accept(s.desired, time.Now())
		for _, stage := range r.pipeline.Stages {
			if stage.Once && setsUp(stage) {
				record.PassOnce(stage.Name, append(hostNames(s.built.Inventory.Hosts), nowhere))
			}
		}
	})
	if err != nil {
		return err
	}
	return errors.Join(r.writeLocalCopy(s.built.Inventory), r.moveOn())
}

// setsUp reports whether hosts that are in service must have been through the step.
func setsUp(stage *config.Stage) bool {
	return slices.ContainsFunc(stage.On, func(event string) bool { return event == plan.Create || event == plan.Add || event == plan.Update })
}

func (r *Reconciler) announceAdoption(ctx context.Context, s *survey) error {
	ctx = ssh.WithWait(ctx, 0)
	sess, err := r.openSession(s.built, s.built.Inventory)
	if err != nil {
		return err
	}
	defer sess.close()
	if err := sess.lockBastion(ctx); err != nil {
		return err
	}
	if err := sess.Publish(ctx, s.built.Inventory); err != nil {
		return err
	}
	return sess.mirror(ctx)
}
