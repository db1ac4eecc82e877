package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	defaultPatience = 2 * time.Minute
	// cancelAllowance is for reaching the host and killing, on top of StopTimeout.
	cancelAllowance = 30 * time.Second
)

// attempt is one try of a step: one job, followed through lost connections.
type attempt struct {
	ex      Executor
	id      string
	number  int
	step    Step
	tracker *Tracker
	// mayHaveStarted means that a Start was sent, perhaps by an earlier process.
	mayHaveStarted bool
	output         transcript
}

func (a *attempt) patience() time.Duration { return cmp.Or(a.step.Patience, defaultPatience) }

func (a *attempt) run(ctx context.Context) (Exit, error) {
	var exit Exit
	err := a.start(ctx)
	if err == nil {
		exit, err = a.follow(ctx)
	}
	if err == nil || ctx.Err() == nil {
		return exit, err
	}
	cause := context.Cause(ctx)
	if !errors.Is(cause, ErrCancelled) || !a.mayHaveStarted {
		return Exit{}, cause
	}
	exit, err = a.cancel(ctx)
	if err != nil {
		return Exit{}, fmt.Errorf("%w, but the job may still be running: %w", cause, unknownOutcome(err))
	}
	if exit.Cancelled {
		return Exit{}, cause
	}
	return exit, nil
}

func (a *attempt) start(ctx context.Context) error {
	if a.mayHaveStarted && a.tracker.Progress.Launched {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	before := a.tracker.Progress
	if err := a.tracker.save(Progress{Attempt: a.number, BootID: before.BootID}); err != nil {
		return err
	}
	job := a.step.Job
	job.KeepStdout = job.KeepStdout || a.step.StoreResult
	job.OutputLimit = cmp.Or(job.OutputLimit, DefaultOutputLimit)
	if a.step.Prepare != nil {
		job = a.step.Prepare(a.id, job)
	}
	giveUp := time.Now().Add(a.patience())
	deadline := func() time.Time {
		if !a.mayHaveStarted && a.number == 1 {
			// The executor has already waited for the host as long as it was told to.
			return time.Time{}
		}
		return giveUp
	}
	err := persist(ctx, deadline, func() error {
		err := a.ex.Start(ctx, a.id, job)
		a.mayHaveStarted = a.mayHaveStarted || !errors.Is(err, ErrNotStarted)
		return err
	})
	// The host's shell refuses only a job that it does not have yet, so no earlier Start got through.
	var refusal *ScriptError
	if errors.Is(err, ErrNotStarted) && errors.As(err, &refusal) {
		a.mayHaveStarted = false
	}
	switch {
	case err == nil:
		return a.tracker.save(Progress{Attempt: a.number, Launched: true, BootID: before.BootID})
	case a.mayHaveStarted:
		return unknownOutcome(err)
	case a.number > 1:
		return fmt.Errorf("attempt %d: %w", a.number, started{err})
	}
	// Nothing ran. The saved progress is cleared, so that a later call starts afresh.
	return errors.Join(err, a.tracker.save(Progress{}))
}

func (a *attempt) follow(ctx context.Context) (exit Exit, err error) {
	a.output = transcript{to: a.tracker.output(a.number), hidden: a.step.Sensitive, hide: a.step.Hide}
	jobEnds := time.Now().Add(a.step.Timeout + a.step.StopTimeout)
	var lastContact time.Time
	deadline := func() time.Time {
		if lastContact.After(jobEnds) {
			return lastContact.Add(a.patience())
		}
		return jobEnds.Add(a.patience())
	}
	err = persist(ctx, deadline, func() error {
		exit, err = a.ex.Attach(ctx, a.id, a.output.offset, &a.output)
		if !errors.Is(err, ErrNotStarted) {
			lastContact = time.Now()
		}
		return err
	})
	if a.output.err != nil {
		return Exit{}, fmt.Errorf("keeping the output: %w", a.output.err)
	}
	if err != nil {
		return Exit{}, unknownOutcome(err)
	}
	return exit, nil
}

// cancel gives the job's own exit if it had ended before the cancel reached it.
func (a *attempt) cancel(ctx context.Context) (Exit, error) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), a.step.StopTimeout+cancelAllowance)
	defer stop()
	deadline, _ := ctx.Deadline()
	if err := persist(ctx, func() time.Time { return deadline }, func() error { return a.ex.Cancel(ctx, a.id) }); err != nil {
		return Exit{}, err
	}
	if a.output.to != nil {
		if exit, err := a.ex.Attach(ctx, a.id, a.output.offset, &a.output); err == nil {
			return exit, nil
		}
	}
	// The job's last output is lost, but the cancel has worked.
	return Exit{Cancelled: true}, nil
}

func unknownOutcome(cause error) error {
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, started{cause})
}

// started hides ErrNotStarted, which is true of the last call but not of the step.
type started struct{ cause error }

func (e started) Error() string { return e.cause.Error() }
func (e started) Is(target error) bool {
	return !errors.Is(ErrNotStarted, target) && errors.Is(e.cause, target)
}
func (e started) As(target any) bool { return errors.As(e.cause, target) }
