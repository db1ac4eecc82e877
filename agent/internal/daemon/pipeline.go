// Package daemon is the loop of `muster serve`: it applies a pipeline whenever its
// state, its files or a request calls for that, and keeps its checks going.
package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/reconcile"
)

// Engine carries out what the loop asks for. reconcile.Engine describes the methods.
type Engine interface {
	Apply(ctx context.Context, request reconcile.Request) (reconcile.Result, error)
	Repair(ctx context.Context) (reconcile.Result, error)
	RunDue(ctx context.Context) (result reconcile.Result, done bool, err error)
	NextAlarm(now time.Time) time.Time
	FilesStamp() string
	Running() bool
	AwaitsHosts() bool
	Halt(reason string)
}

// Source announces new states. desired.Reader describes the methods.
type Source interface {
	Watch(ctx context.Context, changed func())
	Poke()
	PokeOnly() bool
}

// Pipeline is one workspace of one pipeline, as the daemon uses it.
type Pipeline struct {
	Engine   Engine
	Source   Source
	Journal  *journal.Journal
	Verdicts *health.Verdicts
	// Subject gives what the checks are aimed at, which may be nil. Calls do not overlap.
	Subject func() (*health.Subject, error)
	// Poll, if set, runs beside the loop until its context ends. FilesStamp shows what it finds.
	Poll func(context.Context)
	// Revisit, unless zero, is the longest time between two turns.
	Revisit time.Duration
	// SourceTime is what the configuration allows for reading the sources, if it says.
	SourceTime time.Duration
	Observe    progress.Observer
	Log        *slog.Logger
}

// Poke makes the pipeline's loop look at the source. Where only a poke starts a
// run, it is kept in the journal, so that it outlasts a reload and a restart.
func (p *Pipeline) Poke() {
	if p.Source.PokeOnly() && p.Journal.Verify() == nil {
		if err := p.Journal.Poke(); err != nil {
			p.Observe.Warn("the poke could not be kept: " + err.Error())
		}
	}
	p.Source.Poke()
}

// heartbeat is how often the Service looks for what commands have left in the
// journals. One timer serves every pipeline, so that idling costs next to nothing.
const heartbeat = 500 * time.Millisecond
