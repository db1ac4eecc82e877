package desired

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
)

// State is what the sources held at one moment. It is read-only.
type State struct {
	// Sources are in the order in which they were named. Each unit is one, and an
	// optional source that has no state is none.
	Sources []rules.Source
	// Warnings are about the sources. Build's result begins with them.
	Warnings []string

	pipeline  *config.Pipeline
	workspace string
	// address is the kind of address that the command line asks for.
	address string
	// blocks names the sources, also those that have no state.
	blocks []string
}

// BuildOptions are the fields of rules.Input that differ between commands.
type BuildOptions struct {
	Applied *inventory.Inventory
	Strict  bool
	Edition inventory.Edition
	// Deprecated: use State.Render, which follows the whole configuration.
	Jump bool
	// Deprecated: use State.Render.
	Via func(*rules.Result) (inventory.Jump, error)
}

// Build applies the pipeline's rules. Its warnings include those about the routes
// that the pipeline's steps would take.
func (s *State) Build(options BuildOptions) (*rules.Result, error) {
	built, err := s.build(options)
	if err != nil || options.Jump { //nolint:staticcheck // that field brings warnings of its own
		return built, err
	}
	// The routes of a Terraform plan's machines depend on what is not known yet.
	if slices.ContainsFunc(built.Machines, func(m *rules.Machine) bool { return m.Found != nil && m.Found.Pending }) {
		return built, nil
	}
	// A mistake is left to whoever needs a route: a state that was destroyed is for
	// the guards to judge.
	if table, err := stepRoutes(s.pipeline, built); err == nil {
		built.Warnings = slices.Concat(built.Warnings, table.Warnings, table.Caveats)
	}
	return built, nil
}

// stepRoutes are the routes that the pipeline's steps take.
func stepRoutes(p *config.Pipeline, built *rules.Result) (*route.Table, error) {
	input, err := p.Routing(built)
	if err != nil {
		return nil, err
	}
	return route.New(input)
}

func (s *State) build(options BuildOptions) (*rules.Result, error) {
	built, err := s.pipeline.Rules.Build(rules.Input{
		Sources:   s.Sources,
		Blocks:    s.blocks,
		Workspace: s.workspace,
		Bastion:   s.pipeline.Bastion != config.NoBastion,
		Jump:      options.Jump, //nolint:staticcheck // one deprecated field serves the other
		Via:       options.Via,  //nolint:staticcheck // likewise
		Strict:    options.Strict,
		Applied:   options.Applied,
		Edition:   options.Edition,

		HasStages:   len(s.pipeline.Stages) > 0,
		Expressions: slices.Concat(s.pipeline.Expressions(), s.pipeline.Constants()),
	})
	if err != nil {
		return nil, err
	}
	built.Warnings = slices.Concat(s.Warnings, built.Warnings)
	return built, nil
}

// Preview gives the state as it will be once a Terraform plan is applied. With one
// source, the plan is enough. With several, or with units, it replaces the one that it was made from.
func (r *Reader) Preview(ctx context.Context, plan io.Reader) (*State, error) {
	snapshot, err := state.Read(plan, r.feeds[0].keep)
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	if snapshot.Planned == nil {
		return nil, errors.New("this is not a Terraform plan; make one with `terraform plan -out=PLAN` and `terraform show -json PLAN`")
	}
	if only := r.feeds[0]; len(r.feeds) == 1 && !only.mayHaveUnits() {
		return r.previewOf(ctx, []*version{{snapshot: snapshot.Planned}})
	}

	versions := make([]*version, len(r.feeds))
	var candidates []*version
	for i, f := range r.feeds {
		current, err := f.look(ctx)
		if wait, waiting := errors.AsType[*WaitError](err); waiting && wait.Missing {
			current = nil
		} else if err != nil {
			return nil, err
		}
		versions[i] = draftOf(current)
		if versions[i].snapshot != nil {
			candidates = append(candidates, versions[i])
		}
		for _, u := range versions[i].units {
			candidates = append(candidates, u.version)
		}
	}
	var alike []int
	for i, candidate := range candidates {
		if sameResources(candidate.snapshot, snapshot) {
			alike = append(alike, i)
		}
	}
	if len(alike) != 1 {
		alike = mostAlike(candidates, snapshot)
	}
	if len(alike) != 1 {
		return nil, errors.New("cannot tell which of the sources the plan was made from; make it again from the current state")
	}
	*candidates[alike[0]] = version{snapshot: snapshot.Planned}
	return r.previewOf(ctx, versions)
}

// mayHaveUnits reports whether the source is a tree, or is known to have had units.
func (f *feed) mayHaveUnits() bool {
	if _, isTree, _ := f.tree.Units(); isTree || f.recorded == nil {
		return isTree
	}
	recorded, _ := f.recorded()
	return slices.ContainsFunc(recorded, func(was Recorded) bool { return strings.HasPrefix(was.Source, inventory.UnitSource(f.spec.Name, "")) })
}

// draftOf is a copy of a version that may be changed. A state that is not there is empty in it.
func draftOf(v *version) *version {
	if v == nil {
		return &version{snapshot: &state.Snapshot{Kind: state.KindState}}
	}
	draft := *v
	draft.units = slices.Clone(v.units)
	for i, u := range draft.units {
		draft.units[i].version = draftOf(u.version)
	}
	return &draft
}

// sameResources also holds for two states with nothing in them, as before a first apply.
func sameResources(a, b *state.Snapshot) bool {
	return maps.EqualFunc(a.Types, b.Types, func(x, y state.TypeSummary) bool { return x.Count == y.Count }) &&
		slices.EqualFunc(a.Resources, b.Resources, func(x, y state.Resource) bool { return fingerprint(x) == fingerprint(y) })
}

// mostAlike lists the versions that share the most resources with the state
// that a plan started from, which its refresh may have changed a little.
func mostAlike(versions []*version, prior *state.Snapshot) (best []int) {
	known := map[string]bool{}
	for _, resource := range prior.Resources {
		known[fingerprint(resource)] = true
	}
	most := 1
	for i, v := range versions {
		shared := 0
		for _, resource := range v.snapshot.Resources {
			if known[fingerprint(resource)] {
				shared++
			}
		}
		if shared > most {
			most = shared
			best = nil
		}
		if shared == most {
			best = append(best, i)
		}
	}
	return best
}

func fingerprint(resource state.Resource) string {
	id, _ := resource.Attributes["id"].(string)
	return resource.Address + " " + id
}
