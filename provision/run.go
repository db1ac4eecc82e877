package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/wait"
)

// Run takes a step to its end on one machine, trying it again as the step
// allows. The id must be unique to the step, the run and the host.
//
// Called again with the last saved Progress, it picks up the attempt where that
// was left. The error is ErrNotStarted if nothing ran, and ErrOutcomeUnknown if
// an attempt may have run and its end cannot be learnt.
func Run(ctx context.Context, ex Executor, id string, step Step, tracker Tracker) (Result, error) {
	if tracker.Progress.Attempt == 0 {
		if err := wait.Sleep(ctx, step.PauseBefore); err != nil {
			return Result{}, NotStarted(err)
		}
	}
	resumed := tracker.Progress.Attempt > 0
	for number := max(1, tracker.Progress.Attempt); ; number++ {
		try := &attempt{ex: ex, id: attemptID(id, number), number: number, step: step, tracker: &tracker, mayHaveStarted: resumed}
		resumed = false
		exit, err := try.run(ctx)
		if err != nil {
			return Result{}, err
		}
		if exit.Cancelled {
			return Result{}, ErrCancelled
		}
		failure := try.judge(exit)
		if failure == nil {
			result, err := try.result(ctx, exit)
			if err != nil {
				return Result{}, err
			}
			return result, wait.Sleep(ctx, step.PauseAfter)
		}
		// The Judge could not read the outcome, so the attempt may have passed and is not repeated.
		if errors.Is(failure, ErrOutcomeUnknown) || errors.Is(failure, ErrLinkLost) {
			return Result{}, started{failure}
		}
		if halted := !exit.TimedOut && slices.Contains(step.HaltCodes, exit.Code); halted && number < step.Attempts {
			return Result{}, fmt.Errorf("%w (not tried again: %d is one of halt_codes)", failure, exit.Code)
		}
		if number >= step.Attempts {
			if number > 1 {
				failure = fmt.Errorf("%w (after %d attempts)", failure, number)
			}
			return Result{}, failure
		}
		if err := wait.Sleep(ctx, step.AttemptPause); err != nil {
			return Result{}, err
		}
	}
}

// Discard removes the folders of a step's attempts from the machine, and with
// them its output. Call it once the outcome is recorded.
func Discard(ctx context.Context, ex Executor, id string, attempts int) error {
	var ids []string
	for number := range max(1, attempts) {
		ids = append(ids, attemptID(id, number+1))
	}
	return ex.Discard(ctx, ids...)
}

// FirstJobDir is the folder that a machine has once Run has started a step there.
func FirstJobDir(ex Executor, id string) string { return ex.JobDir(attemptID(id, 1)) }

func attemptID(id string, number int) string { return id + "-" + strconv.Itoa(number) }

func (a *attempt) judge(exit Exit) error {
	if exit.TimedOut {
		return a.output.explain(fmt.Sprintf("timed out after %s", a.step.Timeout))
	}
	if a.step.Judge != nil {
		return a.step.Judge(a.id, exit)
	}
	if !slices.Contains(a.step.ExitCodes, exit.Code) && (exit.Code != 0 || len(a.step.ExitCodes) > 0) {
		return a.output.explain(fmt.Sprintf("exit code %d", exit.Code))
	}
	return nil
}

func (t *Tracker) save(progress Progress) error {
	if t.Save != nil && progress != t.Progress {
		if err := t.Save(progress); err != nil {
			return err
		}
	}
	t.Progress = progress
	return nil
}

func (t *Tracker) output(attempt int) io.Writer {
	if t.Output == nil {
		return io.Discard
	}
	return cmp.Or(t.Output(attempt), io.Discard)
}

// persist repeats a call for as long as it fails by a lost link, until the
// time that deadline gives for the latest failure has passed.
func persist(ctx context.Context, deadline func() time.Time, call func() error) error {
	pauses := wait.Doubling(50*time.Millisecond, 2*time.Second)
	for {
		err := call()
		if !errors.Is(err, ErrLinkLost) || !time.Now().Before(deadline()) {
			return err
		}
		if err := wait.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}
