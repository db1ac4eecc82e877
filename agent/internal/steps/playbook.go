package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// ErrHostsFailed marks the one error of a shared task that may be tolerated: the
// hosts of Outcome.Failed failed, and all others saw the task to its end.
var ErrHostsFailed = ansible.ErrHostsFailed

// ErrNoHostMatched marks a shared task that had nothing to do on its hosts.
var ErrNoHostMatched = ansible.ErrNoHostMatched

// PlaybookFiles is what one playbook needs on the controller: its configuration,
// its uploads, and the keys and passwords with which it reaches the hosts.
type PlaybookFiles interface {
	// Describe says where everything is. Call it first.
	Describe(ctx context.Context) (*ansible.Playbook, error)
	// Install puts it all in place.
	Install(ctx context.Context) error
	// Renew readies a further try: with the keys of hosts that have come up since the
	// last, and with any files that are gone. Should that fail, the try fails and says why.
	Renew(ctx context.Context)
	// WhyUnreachable improves on Ansible's message, where muster knows more.
	WhyUnreachable(host, message string) string
	// Remove takes the playbook's own files away.
	Remove(ctx context.Context) error
}

// playbook is a step of type ansible.
type playbook struct{}

func (playbook) Shared() bool { return true }

func (playbook) Run(ctx context.Context, at Machine, task Task) (Outcome, error) {
	if task.Limit != nil && len(task.Limit) == 0 {
		return Outcome{}, errors.New("the step's hosts match no host")
	}
	run := &playbookRun{at: at, task: task, files: at.Playbook(task), started: task.Tracker.Progress.Launched}
	if err := Prepare(ctx, task, run.install); err != nil {
		return Outcome{}, err
	}
	result, err := provision.Run(ctx, at.Jobs(), task.ID, run.step(ctx), task.Tracker)

	outcome := Outcome{
		Result: result, Passed: run.report.Passed, Failed: map[string]string{},
		Pace: run.report.Pace, Tallies: run.report.Tallies, Forecast: run.report.Forecast,
	}
	for host, failure := range run.report.Failed {
		outcome.Failed[host] = failure.String()
	}
	return outcome, cmp.Or(err, run.idle)
}

func (playbook) Release(ctx context.Context, at Machine, task Task) error {
	return errors.Join(at.Playbook(task).Remove(ctx), discardJobs(ctx, at, task))
}

// playbookRun is one task of a playbook step.
type playbookRun struct {
	at       Machine
	task     Task
	files    PlaybookFiles
	playbook *ansible.Playbook
	// report is that of the latest try.
	report ansible.Report
	// started is set once a try has been.
	started bool
	// idle is why a slice had nothing to do, which another try would not change.
	idle error
}

// install leaves the files of a playbook that may be running as they are.
func (r *playbookRun) install(ctx context.Context) (err error) {
	r.playbook, err = r.files.Describe(ctx)
	if err != nil || r.task.Tracker.Progress.Launched {
		return err
	}
	if r.task.mayBeRunning() {
		installed, err := r.playbook.Installed(ctx, r.at.Jobs())
		if installed || err != nil {
			return err
		}
	}
	if err := r.files.Install(ctx); err != nil {
		return err
	}
	if r.task.Remark != nil {
		r.task.Remark("$ " + r.playbook.CommandLine())
	}
	return nil
}

// step is the job that runs the playbook, and the rules for judging it.
func (r *playbookRun) step(ctx context.Context) provision.Step {
	step := r.task.Step.Step
	step.Interpreter = "sh"
	step.Script = r.playbook.Script()
	step.Dir = r.playbook.Dir
	step.Env = r.playbook.Env
	step.Prepare = func(_ string, job provision.Job) provision.Job {
		r.report = ansible.Report{}
		if r.started {
			r.files.Renew(ctx)
		}
		r.started = true
		return job
	}
	step.Judge = func(_ string, exit provision.Exit) error { return r.judge(ctx, exit) }
	return step
}

func (r *playbookRun) judge(ctx context.Context, exit provision.Exit) error {
	// The job has ended well or badly by now, so a lost link must not decide which.
	started := r.task
	started.Tracker.Progress.Attempt = 1
	var verdict error
	err := Prepare(ctx, started, func(ctx context.Context) error {
		r.report, verdict = r.playbook.Judge(ctx, r.at.Jobs(), exit.Code, r.explain)
		if errors.Is(verdict, provision.ErrLinkLost) {
			return verdict
		}
		return nil
	})
	if err == nil && r.task.IsSlice && errors.Is(verdict, ErrNoHostMatched) {
		r.idle = verdict
		return nil
	}
	excused := exit.Code != 0 && slices.Contains(r.task.Step.ExitCodes, exit.Code)
	if err == nil && excused && !errors.Is(verdict, ansible.ErrNothingDone) {
		return nil
	}
	return cmp.Or(err, verdict)
}

func (r *playbookRun) explain(host string, failure ansible.Failure) ansible.Failure {
	switch {
	case failure.Unreachable:
		failure.Message = r.files.WhyUnreachable(host, failure.Message)
	case r.task.Step.Sensitive:
		failure.Message = inventory.Masked
	}
	return failure
}
