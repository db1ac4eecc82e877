package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/internal/compare"
	"github.com/muster/muster/internal/onboard"
	"github.com/muster/muster/inventory/rules"
)

// initEngine is the onboard.Engine.
type initEngine struct {
	// path is the file that will be written.
	here, path string
	overrides  rules.Overrides
	stdin      io.Reader
	// sources stand in for the file's, which has no credentials.
	sources []string
}

func (e initEngine) Inspect(ctx context.Context, from, workspace string) (*onboard.Reading, error) {
	if from == "." {
		// Unnamed, it is not read as a tree: a repository's units are of many environments.
		from = ""
	}
	state, err := readWith(ctx, config.Empty(e.here), desired.Options{
		Workspace: workspace, Sources: []string{from}, Overrides: &e.overrides, Stdin: e.stdin, Survey: true,
	})
	if wait, waiting := errors.AsType[*desired.WaitError](err); waiting && wait.Missing {
		return nil, &onboard.NoStateError{Reason: wait.Reason}
	}
	if err != nil {
		return nil, err
	}
	result, err := state.Inspect()
	if err != nil {
		return nil, err
	}
	return &onboard.Reading{Snapshot: state.Sources[0].Snapshot, Result: result}, nil
}

func (e initEngine) Build(ctx context.Context, text []byte, workspace string) (*rules.Result, error) {
	state, err := e.readDraft(ctx, text, desired.Options{Workspace: workspace, Survey: true})
	if err != nil {
		return nil, err
	}
	return state.Inspect()
}

func (e initEngine) Compare(ctx context.Context, text []byte, workspace, path string, noJump bool) (*compare.Report, error) {
	state, err := e.readDraft(ctx, text, desired.Options{Workspace: workspace, Keep: desired.KeepForCompare()})
	if err != nil {
		return nil, err
	}
	// The comparison has a temporary folder with secrets to remove.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	report, err := state.Compare(ctx, desired.CompareOptions{Path: path, NoJump: noJump})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return report, err
}

func (e initEngine) readDraft(ctx context.Context, text []byte, options desired.Options) (*desired.State, error) {
	p, err := config.Parse(e.path, text)
	if err != nil {
		return nil, err
	}
	options.Sources = e.sources
	return readWith(ctx, p, options)
}

func readWith(ctx context.Context, p *config.Pipeline, options desired.Options) (*desired.State, error) {
	reader, err := desired.Open(p, options)
	if err != nil {
		return nil, err
	}
	return reader.Read(ctx)
}
