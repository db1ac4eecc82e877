package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/provision"
)

// cancelGrace is for preparing a cancelled task, whose job has yet to be stopped.
const cancelGrace = 30 * time.Second

// mayBeRunning reports whether an earlier process may have started the task's job.
func (t Task) mayBeRunning() bool { return t.Tracker.Progress.Attempt > 0 }

// Prepare calls do. For a task that may be running it keeps trying through a lost
// link, because giving up would leave the task's outcome unknown.
func Prepare(ctx context.Context, task Task, do func(context.Context) error) error {
	err := do(ctx)
	if task.mayBeRunning() {
		deadline := time.Now().Add(max(task.Step.Timeout, time.Minute))
		for errors.Is(err, provision.ErrLinkLost) && time.Now().Before(deadline) && wait.Sleep(ctx, time.Second) == nil {
			err = do(ctx)
		}
		if err != nil && errors.Is(context.Cause(ctx), provision.ErrCancelled) {
			grace, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
			defer stop()
			err = do(grace)
		}
	}
	if err != nil {
		return Unprepared(ctx, task, err)
	}
	return nil
}

// Unprepared says what a failed preparation means for the task's job.
func Unprepared(ctx context.Context, task Task, err error) error {
	switch {
	// A cancellation that has not reached the job does not settle its outcome.
	case ctx.Err() != nil && (!task.mayBeRunning() || !errors.Is(context.Cause(ctx), provision.ErrCancelled)):
		return context.Cause(ctx)
	case task.mayBeRunning():
		return fmt.Errorf("%w: %w", provision.ErrOutcomeUnknown, err)
	}
	return provision.NotStarted(err)
}
