package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// stdinUse says whether a command may take its state from standard input.
type stdinUse bool

const (
	stateFromStdin stdinUse = true
	stdinIsNoState stdinUse = false
)

// open makes a reconciler for each target, with the options that they share.
func (a *app) open(targets []target, use stdinUse, options agent.Options) ([]*agent.Reconciler, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	reconcilers := make([]*agent.Reconciler, len(targets))
	observe := options.Observe
	for i, t := range targets {
		options.Observe = a.notifying(observe, t.pipeline)
		options.StateDir = a.stateDir(t.pipeline)
		options.Sources = a.sources(nil)
		if use == stateFromStdin && len(targets) == 1 {
			options.Stdin = a.stdin
			options.Piped = true
		}
		reconciler, err := agent.Open(t.pipeline, t.workspace, options)
		if err != nil {
			return nil, err
		}
		reconcilers[i] = reconciler
	}
	return reconcilers, nil
}

// targetsToRead is targets for a command that reads each one's state. It keeps
// MUSTER_SOURCE from giving the same machines to them all.
func (a *app) targetsToRead() ([]target, error) {
	targets, err := a.targets()
	sources := a.sources(nil)
	if err != nil || len(targets) == 1 || sources == nil {
		return targets, err
	}
	onePipeline := targets[0].pipeline == targets[len(targets)-1].pipeline
	if info, err := os.Stat(sources[0]); err == nil && info.IsDir() && onePipeline {
		return targets, nil
	}
	return nil, fmt.Errorf("MUSTER_SOURCE names one state, but %w", ambiguous(targets))
}

// openAll opens every pipeline and workspace that the flags leave.
func (a *app) openAll(use stdinUse, observe func(agent.Event)) ([]*agent.Reconciler, error) {
	targets, err := a.targetsToRead()
	if err != nil {
		return nil, err
	}
	return a.open(targets, use, agent.Options{Observe: observe})
}

// withProgress is openAll for a command that may start work, which a signal
// interrupts and whose progress is shown.
func (a *app) withProgress(ctx context.Context, do func(context.Context, *ui.Progress, []*agent.Reconciler) error) error {
	collectBriskly()
	ctx, release := interruptible(ctx)
	defer release()
	display := ui.StartProgress(a.stderr)
	defer display.Stop()
	reconcilers, err := a.openAll(stateFromStdin, display.Observe)
	if err != nil {
		return err
	}
	return do(ctx, display, reconcilers)
}

// openOne is openAll for a command that works on exactly one.
func (a *app) openOne(use stdinUse, observe func(agent.Event)) (*agent.Reconciler, error) {
	t, err := a.target()
	if err != nil {
		return nil, err
	}
	reconcilers, err := a.open([]target{t}, use, agent.Options{Observe: observe})
	if err != nil {
		return nil, err
	}
	return reconcilers[0], nil
}

// openJournals is openAll for a command that needs only the journal. With no
// configuration it takes the pipelines that the state directory holds.
func (a *app) openJournals() ([]*agent.Reconciler, error) {
	pipelines, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	var targets []target
	if pipelines[0].Path == "" || a.keepsToJournals {
		targets = a.journalTargets(config.Empty(pipelines[0].Dir))
	}
	if len(targets) == 0 {
		targets, err = a.targets()
		if err != nil {
			return nil, err
		}
	}
	return a.open(targets, stdinIsNoState, agent.Options{Observe: a.showWarnings})
}

// journalTargets names a copy of the empty pipeline after each journal in its state directory.
func (a *app) journalTargets(empty *config.Pipeline) []target {
	var targets []target
	for _, journal := range agent.Journals(a.stateDir(empty)) {
		if !a.selects(journal.Pipeline, journal.Workspace) {
			continue
		}
		named := *empty
		named.Name = journal.Pipeline
		targets = append(targets, target{&named, journal.Workspace})
	}
	return targets
}

// selects reports whether --pipeline and --workspace leave that one in.
func (a *app) selects(pipeline, workspace string) bool {
	return (a.pipelineName == "" || a.pipelineName == pipeline) && (a.workspace == "" || a.workspace == workspace)
}

// pick finds the one reconciler that a command such as approve is meant for,
// which spares --workspace when only one of them fits. The description
// completes "no pipeline ...".
func pick(reconcilers []*agent.Reconciler, description string, fits func(*agent.Reconciler) (bool, error)) (*agent.Reconciler, error) {
	if len(reconcilers) == 1 {
		return reconcilers[0], nil
	}
	var fitting []*agent.Reconciler
	var targets []target
	for _, r := range reconcilers {
		ok, err := fits(r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", titleOf(r), err)
		}
		if ok {
			fitting = append(fitting, r)
			targets = append(targets, target{r.Pipeline(), r.Workspace()})
		}
	}
	switch len(fitting) {
	case 0:
		return nil, fmt.Errorf("no pipeline %s; see 'muster status'", description)
	case 1:
		return fitting[0], nil
	}
	return nil, ambiguous(targets)
}

// whose makes a test for pick out of one on the status.
func whose(fits func(*agent.Status) bool) func(*agent.Reconciler) (bool, error) {
	return func(r *agent.Reconciler) (bool, error) {
		status, err := r.Status()
		return err == nil && fits(status), err
	}
}

// forEach carries on past a failure, since each workspace stands on its own.
func forEach(ctx context.Context, reconcilers []*agent.Reconciler, do func(*agent.Reconciler) error) error {
	if len(reconcilers) == 1 {
		return do(reconcilers[0])
	}
	var failures severalErrors
	for _, r := range reconcilers {
		err := context.Cause(ctx)
		if err == nil {
			err = do(r)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", titleOf(r), err))
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failures
}

func titleOf(r *agent.Reconciler) string { return r.Name() + "/" + r.Workspace() }

// interruptible ends the context on a signal. Ctrl-C stops the running step.
// A termination, as of a CI job or a login session, leaves it to finish, and the
// next apply picks it up. A second signal ends muster at once.
func interruptible(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	// Under nohup, asking for SIGHUP would undo the point of it.
	wanted := slices.DeleteFunc([]os.Signal{syscall.SIGHUP}, signal.Ignored)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(wanted, os.Interrupt, syscall.SIGTERM)...)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			if received == os.Interrupt {
				cancel(agent.ErrCancelled)
			} else {
				cancel(errors.New("terminated; a step that had started goes on, and the next 'muster apply' picks it up"))
			}
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-done
	}
}

// openPlan opens a Terraform plan in JSON, where "-" is standard input.
func (a *app) openPlan(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	for _, file := range a.openedPlans {
		if file.Name() == path {
			return file, nil
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w (write it with 'terraform show -json PLANFILE')", err)
	}
	return file, nil
}

// tell prints a message that is no data, and may quote text from a state.
func (a *app) tell(format string, args ...any) {
	fmt.Fprintln(a.stderr, ui.PrintableLines(fmt.Sprintf(format, args...)))
}
