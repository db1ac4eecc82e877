package source

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/kubernetes"
	tg "github.com/muster/muster/inventory/source/internal/terragrunt"
)

// lookFirst keeps `state pull` from the backends that write even for a workspace
// which `workspace list` shows. seen is whether the state is now known to exist.
func (p *statePull) lookFirst(ctx context.Context, program string) (seen bool, err error) {
	if p.seen {
		return true, nil
	}
	if p.kind == terragrunt {
		return p.lookAtUnit(ctx, program)
	}
	record, err := p.record()
	if err != nil {
		return false, err
	}
	return lookAt(ctx, p.kind, backend.Block{Settings: record.Backend.Config, Dir: p.dir, Workspace: p.workspace, Env: p.env})
}

func (p *statePull) lookAtUnit(ctx context.Context, program string) (seen bool, err error) {
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return false, err
	}
	declared, err := tg.FindBackend(ctx, program, dir, p.env)
	if err != nil {
		return false, ctx.Err() // an older Terragrunt cannot tell the backend
	}
	block := backend.Block{Settings: declared.Settings, Dir: dir, Workspace: p.workspace, Env: append(p.env.All(), declared.Env...)}
	seen, err = lookAt(ctx, declared.Type, block)
	_, busy := errors.AsType[*BusyError](err)
	switch {
	case err == nil, busy:
		return seen, err
	case declared.Doubt != "":
		// Whatever was found may be about another place than the state's.
		return false, fmt.Errorf("`terragrunt state pull` could create a state, and muster cannot look for it first: %s; "+
			"run `terragrunt init` there, or give the source a command that prints the state", declared.Doubt)
	}
	return false, err
}

func lookAt(ctx context.Context, kind string, block backend.Block) (seen bool, err error) {
	switch {
	case kind == "kubernetes":
		err = kubernetes.RequireState(ctx, block)
	case kind == "gcs", kind == "azurerm":
		err = requireObject(ctx, kind, block)
	case kind == "etcdv3", kind == "manta" && block.Workspace != defaultWorkspace:
		err = fmt.Errorf("`state pull` can write to the %s backend, and muster cannot look there first; "+
			"give the source a command that prints the state", kind)
	default:
		return false, nil
	}
	return err == nil, err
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
