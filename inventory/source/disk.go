package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

// onDisk is a path: a state file, a working directory, or as yet neither. A
// daemon outlives `init`, so the backend is found again when the path changes.
type onDisk struct {
	spec      Spec
	path      string
	workspace string

	mu      sync.Mutex
	stamp   string
	current backend.Backend
}

func (d *onDisk) Traits() Traits {
	d.mu.Lock()
	current := d.current
	d.mu.Unlock()
	if current == nil {
		var err error
		current, err = d.resolve()
		if err != nil {
			return localFile{d.path}.Traits() // Fetch reports the error
		}
	}
	return current.Traits()
}

func (d *onDisk) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	current, err := d.resolve()
	if err != nil {
		return nil, Revision{}, err
	}
	body, revision, err := current.Fetch(ctx, previous)
	if _, local := current.(localFile); local && errors.Is(err, ErrNoState) {
		if d.lacksInit() {
			err = fmt.Errorf("%w; the configuration in %s has a backend, so %w", err, d.path, ErrUninitialised)
		} else if advice := adviseOnMissing(d.path, d.workspace); advice != "" {
			err = fmt.Errorf("%w; %s", err, advice)
		}
	}
	return body, revision, err
}

func (d *onDisk) resolve() (backend.Backend, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if info, err := os.Stat(d.path); err != nil || !info.IsDir() {
		path, err := d.stateFile()
		if err != nil {
			return nil, err
		}
		d.stamp = ""
		d.current = localFile{path}
		return d.current, nil
	}

	dir := d.workdir()
	if stamp := dir.stamp(); stamp != d.stamp {
		found, err := dir.backend()
		if err != nil {
			return nil, err
		}
		d.stamp = stamp
		d.current = found
	}
	return d.current, nil
}

// workdir is the path, taken as a directory.
func (d *onDisk) workdir() workdir {
	dir := workdir{dir: d.path, workspace: d.workspace, env: d.spec.Env, several: len(d.spec.Workspaces) > 1 && !d.spec.templated}
	if d.spec.templated && !dir.hasWorkspace() {
		// One directory for each environment, each in its default workspace.
		dir.workspace = selectedWorkspace(d.path, d.spec.Env)
	}
	return dir
}

func (d *onDisk) lacksInit() bool {
	return !filekind.Exists(d.workdir().recordPath()) && tfconfig.ReadModule(d.path).HasBackend()
}

// stateFile is the file to read when the source names a file. The workspace is
// then only a label, unless the file is a terraform.tfstate with a folder of
// workspaces beside it.
func (d *onDisk) stateFile() (string, error) {
	several := len(d.spec.Workspaces) > 1
	if d.spec.templated || d.workspace == defaultWorkspace {
		return d.path, nil
	}
	if filepath.Base(d.path) == stateFileName {
		beside := filepath.Join(filepath.Dir(d.path), workspacesDir)
		if several || filekind.Exists(beside) {
			return filepath.Join(beside, d.workspace, stateFileName), nil
		}
	}
	if several && filekind.Exists(d.path) {
		return "", errors.New("one file cannot hold several workspaces; name the working directory, or put ${workspace} in from")
	}
	return d.path, nil
}

// adviseOnMissing says what to do when dir has no local state, or nothing if
// dir is no directory.
func adviseOnMissing(dir, workspace string) string {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	found, _ := filepath.Glob(filepath.Join(dir, workspacesDir, "*", stateFileName))
	var others []string
	if workspace != defaultWorkspace && filekind.Exists(filepath.Join(dir, stateFileName)) {
		others = append(others, defaultWorkspace)
	}
	for _, path := range found {
		others = append(others, filepath.Base(filepath.Dir(path)))
	}
	switch {
	case len(others) > 0:
		return "the workspaces with a state are " + strings.Join(others, ", ") + " (choose with --workspace)"
	case !tfconfig.ReadModule(dir).IsEmpty():
		return "nothing has been applied there yet"
	}
	return "name a state file, a Terraform directory or a URL, or pipe a state in"
}
