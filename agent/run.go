package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// execution carries out one run.
type execution struct {
	*Reconciler
	*ledger
	sess   *session
	fleet  *fleet
	wanted *plan.Desired
	// record is this run's own copy.
	record  *plan.Record
	touched bool
	// once gives each check a single try.
	once bool

	// releasing waits for the removal of what finished tasks left on hosts.
	releasing sync.WaitGroup

	// looking guards the looks at the source while the run goes on.
	looking sync.Mutex
	seen    *desired.State
}

// cancelPoll is how often a run looks for `muster cancel`.
const cancelPoll = 200 * time.Millisecond

func (r *Reconciler) startRun(ctx context.Context, s *survey, sess *session, m mandate, outcome *Outcome) error {
	run := r.schedule(s)
	last, err := r.journal.LatestChange()
	if err != nil {
		return err
	}
	var preface string
	if !m.Force && resume(run, last) {
		preface = "resumes run " + last.ID
	}
	return r.launch(ctx, s, sess, run, r.newFleet(s, s.desired, run.Drained), preface, outcome)
}

// launch records a run's intent and carries it out. Before that it makes sure
// that every step can be evaluated and that every host is who it claims to be.
func (r *Reconciler) launch(
	ctx context.Context, s *survey, sess *session, run *journal.Run, f *fleet, preface string, outcome *Outcome,
) error {
	layouts, err := r.rehearse(run, f, s.record)
	if err != nil {
		return err
	}
	if err := sess.Verify(ctx, hostsToVerify(run, layouts, f)); err != nil {
		return keyHoldOr(err)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := r.journal.Begin(run, s.desired); err != nil {
		return err
	}
	return r.execute(ctx, s, sess, run, s.desired, f, preface, outcome)
}

// hostsToVerify leaves out removed hosts, which are expected not to answer.
func hostsToVerify(run *journal.Run, layouts []*layout, f *fleet) []*inventory.Host {
	used := map[string]bool{}
	for i, l := range layouts {
		var gone map[string]bool
		if run.Steps[i].Is(plan.Remove) {
			gone = plan.SetOf(run.Steps[i].Removed)
		}
		for _, task := range l.tasks {
			for _, name := range append([]string{task.Host}, task.Hosts...) {
				used[name] = used[name] || !gone[name] && !task.Inherited
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.desired.Hosts), func(host *inventory.Host) bool { return !used[host.Name] })
}

// continueRun picks up a run that a crash or a shutdown left open.
func (r *Reconciler) continueRun(ctx context.Context, s *survey, sess *session, run *journal.Run, outcome *Outcome) error {
	wanted, err := r.journal.Desired(run.ID)
	if err != nil {
		return err
	}
	f := r.newFleet(s, wanted, run.Drained)
	f.unhealthy = run.Unhealthy
	return r.execute(ctx, s, sess, run, wanted, f, "reattached", outcome)
}

func (r *Reconciler) execute(
	ctx context.Context, s *survey, sess *session, run *journal.Run, wanted *plan.Desired, f *fleet, preface string, outcome *Outcome,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	book, err := r.openLedger(run, stop)
	if err != nil {
		return err
	}
	defer book.close()
	book.learn(s, sess.access, f.desired)
	x := &execution{Reconciler: r, ledger: book, sess: sess, fleet: f, wanted: wanted}
	if x.record, err = r.journal.EditRecord(); err != nil {
		return err
	}
	if wanted == s.desired {
		x.seen = s.state
	}

	r.running.Store(true)
	defer r.running.Store(false)
	r.enter(&journal.Phase{Phase: PhaseRunning})
	r.emit(Event{Kind: RunStarted, Run: viewRun(run), Text: preface})
	if preface != "" {
		x.write("", nowhere, preface)
	}
	cancellation := journal.Cancellation(run)
	if r.journal.Asked(cancellation) {
		stop(ErrCancelled)
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		for sleep(ctx, cancelPoll) == nil {
			if r.journal.Asked(cancellation) {
				stop(ErrCancelled)
			}
		}
	})
	defer watching.Wait()
	defer stop(nil)

	failure := x.proceed(ctx)
	x.releasing.Wait()
	if err := x.interruption(ctx, failure); err != nil {
		return err
	}
	if err := x.finish(ctx, failure); err != nil {
		return err
	}
	view := viewRun(run)
	outcome.Runs = append(outcome.Runs, view)
	r.emit(Event{Kind: RunEnded, Run: view})
	return x.verdict(s, failure)
}

// proceed takes the steps in order, and stops at the first that fails.
func (x *execution) proceed(ctx context.Context) error {
	if err := x.sess.mirror(ctx); err != nil && !x.hasStarted() {
		return repeatable{err}
	}
	for i, step := range x.run.Steps {
		if !step.Is(plan.Remove) {
			if err := x.touch(); err != nil {
				return err
			}
		}
		if step.Result == journal.Passed || step.Result == journal.Skipped {
			continue
		}
		if err := x.step(ctx, i); err != nil {
			return err
		}
	}
	if err := x.touch(); err != nil {
		return err
	}
	return x.commit(ctx)
}

func (x *execution) hasStarted() bool {
	return slices.ContainsFunc(x.run.Steps, func(step *journal.Step) bool { return step.Result != journal.Queued })
}

// touch ends the remove pass in the record, and opens the second.
func (x *execution) touch() error {
	if x.touched || x.run.Errand {
		return nil
	}
	x.touched = true
	var work []plan.Work
	for _, step := range x.run.Steps {
		work = append(work, step.Work)
	}
	return x.saveRecord(x.record, refile(x.results, x.record, func() { x.record.Touch(x.wanted, work) }))
}

func (x *execution) commit(ctx context.Context) error {
	if x.lostEveryHost() {
		return errAllVanished
	}
	// This takes the run's groups away again, and folds new_* back. Dropped hosts
	// stay in: their removal is the next change, which the guards have yet to see.
	settled := x.fleet.desired
	if !x.run.Errand {
		if err := errors.Join(x.sess.Publish(ctx, settled), x.writeLocalCopy(settled)); err != nil {
			return repeatable{err}
		}
		x.record.Commit(x.wanted, x.run.Pending, x.dropped(), time.Now())
		return x.journal.SaveRecord(x.record)
	}
	if err := x.sess.Publish(ctx, settled); err != nil {
		x.warn(err.Error())
	}
	if !slices.Contains(x.run.Events, plan.Drain) {
		return nil
	}
	leaving := slices.DeleteFunc(slices.Clone(x.run.Steps[0].Removed), func(name string) bool { return x.run.Pending[name] != nil })
	x.record.SetDrained(x.wanted, leaving, true)
	return x.journal.SaveRecord(x.record)
}

// interruption is why the run must stay open, with its jobs running: muster is
// shutting down, or can no longer record what it does.
func (x *execution) interruption(ctx context.Context, failure error) error {
	if failure == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if broken, ok := errors.AsType[*journal.Error](failure); ok && cause == nil {
		cause = broken
	}
	if cause == nil || errors.Is(cause, ErrCancelled) {
		return nil
	}
	return fmt.Errorf("run %s stays open, and the next apply or serve picks it up: %w", x.run.ID, cause)
}

// repeatable is a failure that the daemon may try again unasked, since nothing
// was changed by what failed.
type repeatable struct{ error }

func (e repeatable) Unwrap() error { return e.error }

// finish records the outcome of every way out of a run.
func (x *execution) finish(ctx context.Context, failure error) error {
	run := x.run
	run.Result, run.Ended = journal.Passed, time.Now()
	if failure != nil {
		run.Result, run.Error = journal.Failed, x.mask.hide(failure.Error())
		_, run.Repeatable = errors.AsType[repeatable](failure)
		switch {
		case x.hasUnknown():
			run.Result, run.Repeatable = journal.Unknown, false
		case ctx.Err() != nil:
			run.Result, run.Repeatable, run.Error = journal.Cancelled, false, "cancelled"
		}
		x.write("", nowhere, run.Error)
	}

	ctx, stop := tidying(ctx)
	defer stop()
	// Secrets go first: once the run is closed, nothing would come back for them.
	if err := x.sess.Finish(ctx, run.Token); err != nil && x.hasStarted() {
		x.warn("the run's files could not be removed: " + err.Error())
	}
	if err := x.save(); err != nil {
		return err
	}
	housekeeping := []error{
		x.journal.Withdraw(journal.Cancellation(run)),
		x.journal.Prune(x.pipeline.Retention.Runs, x.pipeline.Retention.Age, run.Ended),
	}
	if failure == nil && !run.Errand {
		housekeeping = append(housekeeping, x.withdrawApprovals())
	}
	if err := x.sess.mirror(ctx); err != nil && (failure == nil || x.hasStarted()) {
		housekeeping = append(housekeeping, fmt.Errorf("the bastion's copy of the journal is behind: %w", err))
	}
	if err := errors.Join(housekeeping...); err != nil {
		x.warn(err.Error())
	}
	return nil
}

func (x *execution) hasUnknown() bool {
	return slices.ContainsFunc(x.run.Steps, func(step *journal.Step) bool { return step.Result == journal.Unknown })
}

// verdict is the error that a finished run gives its caller.
func (x *execution) verdict(s *survey, failure error) error {
	if failure == nil {
		return nil
	}
	if x.run.Result == journal.Unknown {
		now := *s
		now.record = x.record
		if hold := unknownHold(x.run, &now); hold != nil {
			return holdError(hold)
		}
	}
	if held, ok := errors.AsType[*HeldError](keyHoldOr(failure)); ok {
		return held
	}
	return runError{x.run}
}
