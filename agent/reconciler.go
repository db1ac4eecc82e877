// Package agent keeps machines configured: it compares the desired inventory with
// what is applied, runs the steps that the difference calls for, and keeps the
// journal. It is the public face of the packages under internal.
package agent

import (
	"cmp"
	"io"
	"log/slog"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/daemon"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/reconcile"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source"
)

// Options are what a Reconciler takes from its process.
type Options struct {
	StateDir string
	// Sources replaces the configuration's sources, and "-" reads Stdin.
	Sources []string
	Stdin   io.Reader
	// Piped lets Stdin be the source when nothing names one.
	Piped bool
	// Notifier should be one for all the Reconcilers of a Service.
	Notifier *source.Notifier
	Log      *slog.Logger
	// Observe is called from many goroutines and must not block for long.
	Observe func(Event)
}

// Reconciler keeps one workspace of one pipeline. It is safe for concurrent use.
type Reconciler struct {
	pipeline  *config.Pipeline
	workspace string
	engine    *reconcile.Engine
	served    *daemon.Pipeline
	announcer *announcer
}

// Open connects to nothing and writes nothing. An empty workspace leaves the
// choice to the source.
func Open(p *config.Pipeline, workspace string, options Options) (*Reconciler, error) {
	// The reader names the workspace, and so comes before the engine and its journal.
	var engine *reconcile.Engine
	reader, err := desired.Open(p, desired.Options{
		Workspace: workspace, Sources: options.Sources, Stdin: options.Stdin, Piped: options.Piped, Notifier: options.Notifier,
		Keep:     discover.KeepEvidence(),
		Recorded: func() ([]desired.Recorded, error) { return recordedIn(engine.Journal) },
	})
	if err != nil {
		return nil, err
	}
	workspace = reader.Workspace()
	p, err = p.In(workspace)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("pipeline", p.Name, "workspace", workspace)
	announcer := &announcer{}
	observe := func(event progress.Event) {
		announcer.observe(event)
		if options.Observe != nil {
			options.Observe(viewEvent(event, p.Name, workspace))
		}
	}
	engine = reconcile.New(reconcile.Options{
		Pipeline: p, Workspace: workspace, StateDir: options.StateDir, Source: reader, Observe: observe, Log: log,
		OpenHosts: func(options hosts.Options) (reconcile.Hosts, error) { return hosts.Open(options) },
	})
	served := &daemon.Pipeline{
		Engine: engine, Source: reader, Journal: engine.Journal, Verdicts: engine.Verdicts,
		Subject: engine.Subjects().Current, Poll: engine.WatchRepositories, Observe: observe, Log: log,
	}
	// A state that has changed is read a second time, to see that it has settled.
	served.SourceTime = 2 * reader.ReadTime()
	if p.Bastion == config.OnBastion && !reader.PokeOnly() {
		served.Revisit = reconcile.CompareEvery
	}
	return &Reconciler{pipeline: p, workspace: workspace, engine: engine, served: served, announcer: announcer}, nil
}

// Name is the pipeline's.
func (r *Reconciler) Name() string { return r.pipeline.Name }

// Workspace is "default" when nothing names one.
func (r *Reconciler) Workspace() string { return r.workspace }

// Pipeline is the configuration, which must not be changed.
func (r *Reconciler) Pipeline() *config.Pipeline { return r.pipeline }

// JournalName says whose journal it is.
type JournalName struct{ Pipeline, Workspace string }

// Journals lists those that a state directory holds.
func Journals(stateDir string) []JournalName {
	var names []JournalName
	for _, name := range journal.List(stateDir) {
		names = append(names, JournalName{Pipeline: name.Pipeline, Workspace: name.Workspace})
	}
	return names
}
