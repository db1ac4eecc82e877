// Package desired reads what a pipeline's sources say should exist. Every
// command and the daemon read state through it, so they agree on which source
// is meant, on when a state is safe to act on, and on what is built from it.
package desired

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/sourcegraph/conc"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/inventory/state"
)

// Options is what the command line adds to a pipeline.
type Options struct {
	// Workspace is empty to leave the choice to the sources.
	Workspace string
	// Sources are arguments. They, or else MUSTER_SOURCE, stand in for the
	// pipeline's sources.
	Sources []string
	// Overrides, unless nil, win over the pipeline's inventory block.
	Overrides *rules.Overrides
	// Stdin is what the source "-" reads.
	Stdin io.Reader
	// Piped lets Stdin be the source when nothing names one and it is no
	// terminal. Otherwise the source is then the current directory.
	Piped bool

	// Keep names more of the state to keep than the pipeline needs.
	Keep state.Keep
	// Survey sets Keep.Survey, and keeps the resources that may hold an inventory.
	Survey bool

	// Recorded, which may be nil, lists the states that the pipeline has acted on. A
	// unit or an optional source that is among them and has no state is then Missing.
	Recorded func() ([]Recorded, error)

	// CacheDir is for Cached; empty is muster's folder in the user's cache.
	CacheDir string
	// Notifier should be one for all the Readers that a process watches.
	Notifier *source.Notifier
	// Env is the environment; nil is the process's.
	Env []string
}

// Reader reads one workspace of one pipeline. It is safe for concurrent use.
type Reader struct {
	pipeline  *config.Pipeline
	options   Options
	overrides rules.Overrides
	workspace string
	keep      state.Keep
	feeds     []*feed
	warnings  []string

	mu   sync.Mutex
	last *State
	seen []*version
}

// Open connects to nothing. A source or a workspace that is wrongly named gives
// a *source.SpecError.
func Open(p *config.Pipeline, options Options) (*Reader, error) {
	r := &Reader{pipeline: p, options: options}
	if options.Overrides != nil {
		if err := r.override(*options.Overrides); err != nil {
			return nil, err
		}
	}
	specs, warnings := choose(p, r.options)
	specs, leader, err := inWorkspace(specs, options.Workspace)
	if err != nil {
		return nil, err
	}
	r.warnings = warnings
	opened := make([]*source.Source, len(specs))
	for i := range specs {
		specs[i].Env = options.Env
		specs[i].Stdin = firstReader(specs[i].Stdin, options.Stdin)
		opened[i], err = source.Open(specs[i])
		if err != nil {
			return nil, err
		}
	}
	r.workspace = opened[leader].Workspace()
	// The workspace may choose the template, which has a say in what is kept.
	r.pipeline, err = r.pipeline.InventoryIn(r.workspace)
	if err != nil {
		return nil, err
	}
	r.keep = r.pipeline.Rules.Keep(p.Expressions()...).Merge(options.Keep)
	r.keep.Survey = r.keep.Survey || options.Survey
	if r.keep.Survey {
		r.keep = r.keep.Merge(discover.KeepOffers())
	}
	for i, spec := range specs {
		r.feeds = append(r.feeds, newFeed(spec, opened[i], r.keep))
		r.feeds[i].recorded = options.Recorded
		// terraform-inventory, which that preset copies, knows no scaling groups.
		if r.pipeline.Rules.Preset != rules.LegacyPreset {
			r.feeds[i].roster = newRoster(spec)
		}
	}
	return r, nil
}

func firstReader(preferred, other io.Reader) io.Reader {
	if preferred != nil {
		return preferred
	}
	return other
}

// Workspace is the workspace's name: "default" when nothing names one.
func (r *Reader) Workspace() string { return r.workspace }

// Locations names each source's state, without credentials.
func (r *Reader) Locations() []string {
	locations := make([]string, len(r.feeds))
	for i, f := range r.feeds {
		locations[i] = f.source.Traits().Location
	}
	return locations
}

// Read reads the sources once, for commands that only show the state. While nothing
// has changed it gives the same *State again, cheaply. A state that is locked,
// empty, half-written or not there gives a *WaitError.
func (r *Reader) Read(ctx context.Context) (*State, error) {
	return r.gather(ctx, (*feed).read)
}

// Settled is Read for a state that will be acted on. It also gives a *WaitError
// until the quiet period has passed, and for the state of an apply that is
// known to have failed. If half a second or less of the period is left, it waits.
func (r *Reader) Settled(ctx context.Context) (*State, error) {
	return r.gather(ctx, (*feed).settled)
}

// gather reads all the sources at once. Of several errors it returns the most
// severe, since waiting for a lock would not mend the others.
func (r *Reader) gather(ctx context.Context, read func(*feed, context.Context) (*version, error)) (*State, error) {
	versions := make([]*version, len(r.feeds))
	failures := make([]error, len(r.feeds))
	var reading conc.WaitGroup
	for i, f := range r.feeds[1:] {
		reading.Go(func() { versions[i+1], failures[i+1] = read(f, ctx) })
	}
	versions[0], failures[0] = read(r.feeds[0], ctx)
	reading.Wait()
	if worst := worstOf(failures); worst != nil {
		return nil, worst
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(versions, r.seen) {
		r.seen = versions
		r.last = r.newState(versions)
	}
	return r.last, nil
}

// worstOf is the first of the most severe failures, or nil.
func worstOf(failures []error) error {
	if len(failures) == 0 {
		return nil
	}
	return slices.MaxFunc(failures, func(a, b error) int { return severity(a) - severity(b) })
}

// severity ranks errors by how unlikely they are to pass by themselves.
func severity(err error) int {
	wait, waiting := errors.AsType[*WaitError](err)
	switch {
	case err == nil:
		return 0
	case !waiting:
		return 4
	case wait.Missing:
		return 3
	case !wait.Locked:
		return 2
	}
	return 1
}

func (r *Reader) newState(versions []*version) *State {
	s := &State{Warnings: slices.Clone(r.warnings), pipeline: r.pipeline, workspace: r.workspace, address: r.overrides.Address}
	for i, v := range versions {
		s.blocks = append(s.blocks, r.feeds[i].spec.Name)
		s.Sources = append(s.Sources, r.feeds[i].sourcesOf(v)...)
		s.Warnings = append(s.Warnings, r.feeds[i].warningsOf(v)...)
	}
	return s
}
