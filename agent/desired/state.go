package desired

import (
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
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
