package steps

import (
	"context"
	"errors"

	"github.com/muster/muster/provision"
)

// reboot is a step of type reboot.
type reboot struct{}

func (reboot) Shared() bool { return false }

func (reboot) Run(ctx context.Context, at Machine, task Task) (Outcome, error) {
	if at.RunsMuster() {
		return Outcome{}, errors.New("a reboot would end muster itself, which runs on this machine; name the machines in hosts")
	}
	step := task.Step.Step
	step.Script = task.Step.RebootCommand
	return Outcome{}, provision.Reboot(ctx, at.Jobs(), task.ID, step, task.Tracker)
}

func (reboot) Release(ctx context.Context, at Machine, task Task) error {
	return discardJobs(ctx, at, task)
}
