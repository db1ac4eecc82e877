package run

import (
	"context"
	"slices"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
)

// noteSecrets records which secrets the run's jobs may be given, so that whoever picks
// them up can tell whether it still knows them all. Saving the run whole also lets
// this process append to it.
func (r *runner) noteSecrets() error {
	secrets := r.options.Secrets
	r.lostSecrets = secrets.Lost(r.run.Secrets, nil)
	r.run.Secrets = slices.Concat(r.lostSecrets, secrets.Hashes())
	return r.options.Journal.SaveRun(r.run)
}

// prepareMasking teaches the masker a step's secrets, and the step how to hide them.
// A job that is picked up may have been given some that are no longer known. Nothing
// that it says can then be shown, and prepareMasking gives their hashes.
func (s *stepRun) prepareMasking(ctx context.Context, task *plan.Task, job steps.Task) (lost []string) {
	secrets := s.runner.options.Secrets
	step := job.Step
	secrets.All.Add(step.Secrets)
	step.Hide = secrets.All.Hide
	lost = slices.Concat(s.runner.lostSecrets, secrets.Lost(task.Secrets, step.Secrets))
	s.editTask(task, func() { task.Secrets = secrets.Beyond(task.Secrets, step.Secrets) })
	if len(lost) == 0 || !s.mayHaveJob(ctx, task, job) {
		return nil
	}
	step.Hide = func(string) string { return inventory.Masked }
	if !step.Sensitive {
		step.Sensitive = true
		s.runner.recorder.remark(s.step.Name(), task.Target,
			"the rest of its output is withheld: it was started with a secret that has changed since, or is not set here")
	}
	return lost
}

// mayHaveJob asks the host after a takeover, since the bastion's copy may be behind.
func (s *stepRun) mayHaveJob(ctx context.Context, task *plan.Task, job steps.Task) bool {
	return task.Progress.Attempt > 0 || s.runner.run.TakenOver && !s.runner.options.Hosts.LacksJob(ctx, job)
}
