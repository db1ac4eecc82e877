// Package agent is the reconcile loop: it compares the desired inventory with
// what is applied, runs the steps that the difference calls for, and keeps the
// journal.
package agent

import (
	"cmp"
	"io"
	"log/slog"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/provision"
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

// ErrCancelled, as the cause of a context, stops the running step. A context
// that ends for any other cause leaves the step running, to be reattached.
var ErrCancelled = provision.ErrCancelled

// Reconciler keeps one workspace of one pipeline. It is safe for concurrent use.
type Reconciler struct {
	pipeline *config.Pipeline
	options  Options
	log      *slog.Logger
	reader   *desired.Reader
	journal  *journal.Journal

	// latest is the last survey of a real state, which outlasts an outage.
	latest atomic.Pointer[survey]
	// running is set while this Reconciler carries out a run.
	running atomic.Bool
	// bookkeeping guards the reading and rewriting of the phase and the health.
	bookkeeping sync.Mutex
}

// Open connects to nothing and writes nothing. An empty workspace leaves the
// choice to the source.
func Open(p *config.Pipeline, workspace string, options Options) (*Reconciler, error) {
	reader, err := desired.Open(p, desired.Options{
		Workspace: workspace, Sources: options.Sources, Stdin: options.Stdin, Piped: options.Piped, Notifier: options.Notifier,
	})
	if err != nil {
		return nil, err
	}
	workspace = reader.Workspace()
	if p, err = p.In(workspace); err != nil {
		return nil, err
	}
	return &Reconciler{
		pipeline: p,
		options:  options,
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("pipeline", p.Name, "workspace", workspace),
		reader:   reader,
		journal:  journal.Open(filepath.Join(options.StateDir, p.Name, url.PathEscape(workspace), "journal")),
	}, nil
}

// Name is the pipeline's.
func (r *Reconciler) Name() string { return r.pipeline.Name }

// Workspace is "default" when nothing names one.
func (r *Reconciler) Workspace() string { return r.reader.Workspace() }

// Pipeline is the configuration, which must not be changed.
func (r *Reconciler) Pipeline() *config.Pipeline { return r.pipeline }

// Poke makes a Service look at the source now. It does not block.
func (r *Reconciler) Poke() { r.reader.Poke() }

func (r *Reconciler) emit(event Event) {
	if r.options.Observe != nil {
		event.Pipeline, event.Workspace = r.Name(), r.Workspace()
		r.options.Observe(event)
	}
}

func (r *Reconciler) notice(text string) { r.emit(Event{Kind: Notice, Text: text}) }

func (r *Reconciler) warn(text string) { r.emit(Event{Kind: Warning, Text: text}) }
