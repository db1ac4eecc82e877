package steps

import (
	"context"

	"github.com/muster/muster/provision"
)

// script is a step of type bash or python.
type script struct{}

func (script) Shared() bool { return false }

func (script) Run(ctx context.Context, at Machine, task Task) (Outcome, error) {
	step := task.Step.Step
	step.Dir = at.WorkingDir(task.Step, "/tmp")
	err := Prepare(ctx, task, func(ctx context.Context) (err error) {
		step.Env, err = at.Environment(ctx, task.Step)
		if err != nil || task.mayBeRunning() {
			return err
		}
		return at.Upload(ctx, task.Step)
	})
	if err != nil {
		return Outcome{}, err
	}
	result, err := provision.Run(ctx, at.Jobs(), task.ID, step, task.Tracker)
	return Outcome{Result: result}, err
}

func (script) Release(ctx context.Context, at Machine, task Task) error {
	return discardJobs(ctx, at, task)
}
