package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory/rules"
)

// reading is the one look at the sources that render, --list and their kin take.
type reading struct {
	target target
	reader *desired.Reader
	// doneReading is collectRarely's.
	doneReading func()
}

func (a *app) startReading(overrides rules.Overrides, args []string, use stdinUse) (*reading, error) {
	doneReading := collectRarely()
	t, err := a.targetToRead()
	if err != nil {
		return nil, err
	}
	reader, err := desired.Open(t.pipeline, desired.Options{
		Workspace: t.workspace, Sources: args, Overrides: &overrides, Stdin: a.stdin, Piped: bool(use), Survey: bool(use),
	})
	if err != nil {
		return nil, err
	}
	return &reading{target: t, reader: reader, doneReading: doneReading}, nil
}

// readState waits up to that long for a state that is locked or not there yet.
func (a *app) readState(ctx context.Context, r *reading, wait time.Duration) (*desired.State, error) {
	defer r.doneReading()
	return r.reader.ReadWithin(ctx, wait, func(wait *desired.WaitError) { a.tell("muster: waiting: %s", wait.Reason) })
}

// openToRead opens a pipeline only to look into its journal.
func (a *app) openToRead(t target, args []string) (*agent.Reconciler, error) {
	return agent.Open(t.pipeline, t.workspace, agent.Options{StateDir: a.stateDir(t.pipeline), Sources: a.sources(args)})
}

// targetToRead is target for a command that only reads. Ansible passes no flag
// to a script, so TF_WORKSPACE also chooses among the configured workspaces.
func (a *app) targetToRead() (target, error) {
	targets, err := a.targets()
	if err != nil {
		return target{}, err
	}
	if len(targets) == 1 {
		return targets[0], nil
	}
	selected := os.Getenv("TF_WORKSPACE")
	chosen := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return t.workspace != selected })
	if len(chosen) != 1 || slices.ContainsFunc(targets, func(t target) bool { return t.pipeline != chosen[0].pipeline }) {
		return target{}, ambiguous(targets)
	}
	return chosen[0], nil
}
