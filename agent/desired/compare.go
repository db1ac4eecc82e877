package desired

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/compare"
	"github.com/muster/muster/inventory/state"
)

// CompareOptions say what `muster compare` sets the state against.
type CompareOptions struct {
	// Path is the inventory in use today.
	Path   string
	Ignore compare.Ignore
	// NoJump leaves the routes out.
	NoJump bool
}

// KeepForCompare is the Options.Keep that Compare needs, since the blocks that it
// suggests may read any attribute.
func KeepForCompare() state.Keep {
	return state.Keep{Types: map[string][]string{state.All: {state.All}}}
}

// Compare sets the inventory that Render gives against another, by running
// ansible-inventory. It is for muster's own command.
func (s *State) Compare(ctx context.Context, options CompareOptions) (*compare.Report, error) {
	p := s.pipeline
	built, err := s.build(BuildOptions{})
	if err != nil {
		return nil, err
	}
	project := p.Project(config.NewScope(built, built.Inventory, nil))
	outputs := map[string]state.Output{}
	for _, source := range slices.Backward(s.Sources) {
		maps.Copy(outputs, source.Snapshot.Outputs)
	}
	return compare.Run(ctx, compare.Input{
		Path: options.Path, Ignore: options.Ignore,
		Ansible: compare.Ansible{Venv: project.Venv, VaultPassword: project.VaultPassword},
		Build: func(amendment hcl.Body, direct bool) (*compare.Built, error) {
			return s.renderAmended(amendment, options.NoJump || direct)
		},
		Block: project.Inventory, Dir: p.Dir, Playbooks: project.Playbooks,
		Outputs: outputs, HasTemplate: p.Rules.HasTemplate(), HasRoutes: project.HasRoutes, NeedsBastions: p.Bastion != config.NoBastion,
	})
}

func (s *State) renderAmended(amendment hcl.Body, noJump bool) (*compare.Built, error) {
	rules, err := s.pipeline.Rules.Amend(amendment, s.pipeline.Dir)
	if err != nil {
		return nil, err
	}
	amended := *s
	amended.pipeline = new(*s.pipeline)
	amended.pipeline.Rules = rules
	document, err := amended.Render(RenderOptions{Format: "yaml", NoJump: noJump})
	if err != nil {
		return nil, err
	}
	document.built.Warnings = document.Warnings
	return &compare.Built{Result: document.built, VarsDir: rules.VarsDir, Login: document.login}, nil
}
