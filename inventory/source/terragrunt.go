package source

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/inventory/source/internal/backend"
	tg "github.com/muster/muster/inventory/source/internal/terragrunt"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

// renderEvery bounds how long a change goes unseen in a file that a unit's stamp
// does not cover.
const renderEvery = 15 * time.Minute

// terragruntUnit is a unit of a tree. Its configuration says where its state is.
// What `init` left in its cache may be out of date, so that is the second choice.
// `terragrunt state pull` is none: it initialises the unit, which can create a state.
type terragruntUnit struct {
	workdir
	// rendering bounds how many Terragrunts a tree runs at once.
	rendering *semaphore.Weighted

	// These belong to Fetch.
	declared      tg.Backend
	renderedStamp string
	renderedAt    time.Time
	copyStamp     string

	mu      sync.Mutex
	stamp   string
	current backend.Backend
}

// noteStamp is told what the unit's files look like now.
func (u *terragruntUnit) noteStamp(stamp string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stamp = stamp
}

func (u *terragruntUnit) Traits() Traits {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.current == nil {
		return Traits{Location: u.dir, Interval: 10 * time.Second}
	}
	return u.current.Traits()
}

func (u *terragruntUnit) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	u.mu.Lock()
	stamp := u.stamp
	current := u.current
	u.mu.Unlock()
	if stamp != u.renderedStamp || time.Since(u.renderedAt) > renderEvery {
		declared, err := u.render(ctx)
		if err != nil {
			return nil, Revision{}, err
		}
		if !reflect.DeepEqual(declared, u.declared) {
			current = nil
		}
		u.declared = declared
		u.renderedStamp = stamp
		u.renderedAt = time.Now()
	}
	current, err := u.resolve(current)
	u.mu.Lock()
	u.current = current
	u.mu.Unlock()
	if err != nil {
		return nil, Revision{}, err
	}
	return current.Fetch(ctx, previous)
}

// resolve keeps the backend that is open, and its connections, while it is the right one.
func (u *terragruntUnit) resolve(open backend.Backend) (backend.Backend, error) {
	declared := u.declared
	applied, err := u.asApplied()
	if err != nil {
		return nil, err
	}
	_, isNative := backendOfType(declared.Type)
	switch {
	case declared.Doubt != "":
	case isNative && open != nil:
		return open, nil
	case isNative:
		return applied.remote(declared.Type, declared.Settings)
	case declared.Type == "local" && applied.workspace == defaultWorkspace && filepath.IsAbs(declared.Settings.Text("path")):
		return applied.local(declared.Settings), nil
	}
	used := applied
	used.dir = declared.UsedCopy(u.dir, u.env)
	if used.dir == "" || !filekind.Exists(used.recordPath()) {
		u.copyStamp = ""
		return u.withoutRecord(applied, used.dir)
	}
	stamp := used.dir + used.stamp()
	if open != nil && stamp == u.copyStamp {
		return open, nil
	}
	u.copyStamp = stamp
	return used.backend()
}

// asApplied is the unit with the variables, and so the workspace, that Terragrunt gives Terraform.
func (u *terragruntUnit) asApplied() (workdir, error) {
	applied := u.workdir
	applied.env = u.declared.Env(u.envInWorkspace(), "state", "apply")
	applied.workspace = orDefault(applied.env.Get("TF_WORKSPACE"))
	if applied.workspace != u.workspace && (u.several || u.workspace != defaultWorkspace) {
		return applied, fmt.Errorf("its extra_arguments choose the workspace %q, and the source reads %q; give the unit a source of its own",
			applied.workspace, u.workspace)
	}
	return applied, checkWorkspace(applied.workspace)
}

// envInWorkspace names the workspace as an operator would, for a configuration that reads it with get_env.
func (u *terragruntUnit) envInWorkspace() environment {
	if u.workspace == orDefault(u.env.Get("TF_WORKSPACE")) && !u.several {
		return u.env
	}
	return append(u.env.All(), "TF_WORKSPACE="+u.workspace)
}

// withoutRecord is for a unit whose backend no `init` has recorded. Its state is a
// local one if its code is at hand and has no backend. used may be empty.
func (u *terragruntUnit) withoutRecord(applied workdir, used string) (backend.Backend, error) {
	declared := u.declared
	module := cmp.Or(used, declared.Module)
	hasBackend := func(dir string) bool { return tfconfig.ReadModule(dir).HasBackend() }
	doubt := declared.Doubt
	switch {
	case declared.Type != "":
		doubt = cmp.Or(doubt, "the "+declared.Type+" backend is read only through an initialised copy")
	case module == "":
		doubt = cmp.Or(doubt, "there is no remote_state, and the module is not at hand")
	case hasBackend(module) || hasBackend(u.dir):
		doubt = cmp.Or(doubt, "the backend is in the module")
	case used != "" || doubt == "":
		applied.dir = cmp.Or(used, u.dir)
		return applied.local(nil), nil
	}
	return nil, fmt.Errorf("cannot tell where the state is: %s; run `terragrunt init` there first", doubt)
}

func (u *terragruntUnit) render(ctx context.Context) (tg.Backend, error) {
	program, missing := backend.FindProgram(terragrunt, u.env)
	if missing != nil {
		return tg.Backend{Doubt: missing.Error()}, nil //nolint:nilerr // an initialised unit can be read without it
	}
	if err := u.rendering.Acquire(ctx, 1); err != nil {
		return tg.Backend{}, err
	}
	defer u.rendering.Release(1)
	return tg.FindBackend(ctx, program, u.dir, u.envInWorkspace())
}

// listWorkspaces gives what `workspace list` prints. Terragrunt takes that command
// only after `run` since 0.88, and had no `run` before 0.73.
func (p *statePull) listWorkspaces(ctx context.Context, program string, env environment) ([]byte, error) {
	if p.kind != terragrunt {
		return backend.Run(ctx, p.dir, env, program, "workspace", "list")
	}
	listing, err := backend.Run(ctx, p.dir, env, program, "run", "--", "workspace", "list")
	if err == nil {
		return listing, nil
	}
	if older, olderErr := backend.Run(ctx, p.dir, env, program, "workspace", "list"); olderErr == nil {
		return older, nil
	}
	return nil, err
}
