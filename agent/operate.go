package agent

import (
	"context"
	"time"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/reconcile"
)

// RunOptions are what `muster run` takes.
type RunOptions struct {
	// Step names one. With AnyPlaybook it may name a playbook instead.
	Step        string
	AnyPlaybook bool
	// Limit is a pattern that confines the step's own hosts.
	Limit string
	// Tags take the place of the step's.
	Tags []string
	// Vars are extra variables for a playbook, and environment variables for a script.
	Vars map[string]string
}

// RunStep runs one step now, as a run with the event manual. It works during a pause
// and outside the window, and not while a change is held. It applies nothing.
func (r *Reconciler) RunStep(ctx context.Context, options RunOptions) (Outcome, error) {
	return outcomeOf(r.engine.RunErrand(ctx, reconcile.Errand(options)))
}

// DiffOptions are what `muster diff` takes.
type DiffOptions struct {
	// Steps may name playbook steps. Limit is a pattern that confines their hosts.
	Steps []string
	Limit string
}

// Diff runs playbooks in check mode: those of the change that is due, held or not, or
// else those that keep the hosts configured. A playbook that fails there gives no error,
// and is among the Diff's Failures.
func (r *Reconciler) Diff(ctx context.Context, options DiffOptions) (*Diff, error) {
	diff, result, err := r.engine.Diff(ctx, reconcile.DiffRequest(options))
	_, err = outcomeOf(result, err)
	return viewDiff(diff), err
}

// ExecOptions are what `muster exec` takes.
type ExecOptions struct {
	Pattern string
	// Arguments start with the program. No shell interprets them.
	Arguments []string
	// Parallel is how many hosts are worked on at once; zero means 50.
	Parallel int
}

// Execution is `muster exec --json`.
type Execution struct {
	// Run is the ID under which the journal has it.
	Run   string       `json:"run"`
	Hosts []HostAnswer `json:"hosts"`
	// Skipped names the hosts that matched, and were left out as drained, stopped or skipped.
	Skipped []string `json:"skipped,omitempty"`
}

// HostAnswer is what a command did on one host. Its texts have their secrets masked.
type HostAnswer struct {
	Name string `json:"name"`
	// ExitCode is 255 when the command has none, and Error then says why.
	ExitCode int `json:"exit_code"`
	// Output has standard output and standard error, as they came.
	Output string `json:"output"`
	Error  string `json:"error,omitempty"`
}

// Exec runs a program on some hosts, whatever the pipeline is doing. If it fails on
// any, there is both an Execution and an error.
func (r *Reconciler) Exec(ctx context.Context, options ExecOptions) (*Execution, error) {
	answers, result, err := r.engine.Exec(ctx, reconcile.ExecRequest(options))
	outcome, err := outcomeOf(result, err)
	if len(outcome.Runs) == 0 {
		return nil, err
	}
	execution := &Execution{Run: outcome.Runs[0].ID, Skipped: answers.Skipped}
	for _, answer := range answers.Hosts {
		execution.Hosts = append(execution.Hosts, HostAnswer{Name: answer.Host, ExitCode: answer.ExitCode, Output: answer.Output, Error: answer.Problem})
	}
	return execution, err
}

// Workbench lets programs on this machine reach the hosts as the steps do.
type Workbench struct {
	// Command is the arguments to put before a program's own.
	Command []string
	// Close ends the connections and removes the keys. That also happens when the process dies.
	Close func() error
}

// Workbench sets up ansible, ansible-playbook and ssh. Ansible's settings are those in
// dir if that has an ansible.cfg, and else those of the first playbook step.
func (r *Reconciler) Workbench(ctx context.Context, dir string) (*Workbench, error) {
	bench, err := r.engine.Workbench(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, warning := range bench.Warnings {
		r.served.Observe.Warn(warning)
	}
	return &Workbench{Command: []string{"sh", "-c", bench.Script, "muster"}, Close: bench.Close}, nil
}

// RetrySkipping is Retry without some steps or checks of the failed run. The change then
// counts as applied although they have not passed.
func (r *Reconciler) RetrySkipping(ctx context.Context, steps []string) (Outcome, error) {
	return outcomeOf(r.engine.Retry(ctx, steps...))
}

// PauseWith is Pause with an end or a reason. It takes the place of any earlier pause.
func (r *Reconciler) PauseWith(pause Pause) error { return r.PauseAs(context.Background(), pause) }

// PauseAs is PauseWith by the context's Actor.
func (r *Reconciler) PauseAs(ctx context.Context, pause Pause) error {
	return r.engine.Pause(ctx, journal.PauseTerms{Until: pause.Until, Reason: pause.Reason})
}

// Pause has the terms of one. Any may be zero.
type Pause struct {
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// By and Since are set in a Status.
	By    string    `json:"by,omitempty"`
	Since time.Time `json:"since,omitzero"`
}
