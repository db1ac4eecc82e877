package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/kubernetes"
	tg "github.com/muster/muster/inventory/source/internal/terragrunt"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

// finding is what is known before `state pull` runs.
type finding int

const (
	// harmlessBackend writes nothing for a workspace which `workspace list` shows.
	harmlessBackend finding = iota
	stateExists
	// unknownBackend may be any, so Terragrunt must not initialise it.
	unknownBackend
)

// writesOnPull reports whether a backend writes even for a workspace which `workspace list` shows.
func writesOnPull(kind, workspace string) bool {
	return slices.Contains([]string{"gcs", "azurerm", "kubernetes", "etcdv3"}, kind) || kind == "manta" && workspace != defaultWorkspace
}

// lookFirst gives an error unless `state pull`, run with env, would write nothing.
func (p *statePull) lookFirst(ctx context.Context, program string, env environment) (finding, error) {
	if p.seen {
		return stateExists, nil
	}
	if p.kind == terragrunt {
		return p.lookAtUnit(ctx, program, env)
	}
	record, err := p.record()
	if err != nil {
		return unknownBackend, err
	}
	return lookAt(ctx, p.kind, backend.Block{Settings: record.Backend.Config, Dir: p.dir, Workspace: p.workspace, Env: p.env})
}

func (p *statePull) lookAtUnit(ctx context.Context, program string, env environment) (finding, error) {
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return unknownBackend, err
	}
	declared, err := tg.FindBackend(ctx, program, dir, env)
	if ctx.Err() != nil {
		return unknownBackend, ctx.Err()
	}
	if err != nil {
		// An older Terragrunt has no `render`.
		return p.lookAtNames(tg.NamedBackends(dir), err.Error())
	}
	// Terragrunt lays the unit's own files over the module's.
	for _, code := range []string{dir, declared.Module} {
		if declared.Type == "" && code != "" {
			declared.Type, declared.Settings = tfconfig.ReadModule(code).Backend()
		}
	}
	if declared.Type == "" && declared.Module != "" && declared.Doubt == "" {
		return harmlessBackend, nil // the state is a local file
	}
	if declared.Type == "" {
		return p.lookAtNames(nil, "its configuration names no backend")
	}
	env = declared.Env(env, "init", "state")
	found, err := lookAt(ctx, declared.Type, backend.Block{Settings: declared.Settings, Dir: dir, Workspace: orDefault(env.Get("TF_WORKSPACE")), Env: env})
	if declared.Settings == nil {
		declared.Doubt = cmp.Or(declared.Doubt, "the settings of its backend are not constant")
	}
	if _, busy := errors.AsType[*BusyError](err); err != nil && !busy && declared.Doubt != "" {
		// Whatever was found may be about another place than the state's.
		return unknownBackend, errCannotLook(declared.Doubt)
	}
	return found, err
}

// lookAtNames is for a unit whose backend's settings are not to be had, for that reason.
// It goes by the kinds that are named, by the unit's own code, and by what `init` has recorded.
func (p *statePull) lookAtNames(named []string, reason string) (finding, error) {
	if own, _ := tfconfig.ReadModule(p.dir).Backend(); own != "" {
		named = append(named, own)
	}
	for _, dir := range p.initialisedCopies() {
		if record, _ := (workdir{dir: dir, env: environment{}}).record(); record.Backend.Type != "" {
			named = append(named, record.Backend.Type)
		}
	}
	if slices.ContainsFunc(named, func(kind string) bool { return writesOnPull(kind, p.workspace) }) {
		return unknownBackend, errCannotLook(reason)
	}
	if len(named) == 0 {
		return unknownBackend, nil
	}
	return harmlessBackend, nil
}

func errCannotLook(reason string) error {
	return fmt.Errorf("`terragrunt state pull` could create a state, and muster cannot look for it first: %s; "+
		"run `terragrunt init` there, or give the source a command that prints the state", reason)
}

func lookAt(ctx context.Context, kind string, block backend.Block) (finding, error) {
	if !writesOnPull(kind, block.Workspace) {
		return harmlessBackend, nil
	}
	switch kind {
	case "kubernetes":
		return stateExists, kubernetes.RequireState(ctx, block)
	case "gcs", "azurerm":
		return stateExists, requireObject(ctx, kind, block)
	}
	return unknownBackend, fmt.Errorf("`state pull` can write to the %s backend, and muster cannot look there first; "+
		"give the source a command that prints the state", kind)
}

func requireObject(ctx context.Context, kind string, block backend.Block) error {
	remote, _ := backendOfType(kind)
	opened, err := remote.open(block)
	if err != nil {
		return err
	}
	body, _, err := opened.Fetch(ctx, Revision{})
	if err != nil {
		return err
	}
	return body.Close()
}
