package source

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
)

const (
	stateFileName = "terraform.tfstate"
	workspacesDir = "terraform.tfstate.d"
)

// locate gives the backend that spec names, and the name of its workspace.
func locate(spec Spec) (backend.Backend, string, error) {
	env := environment(spec.Env)
	switch {
	case spec.From == "-" && spec.Stdin == nil:
		return nil, "", errors.New(`the source "-" is standard input, which this command does not read`)
	case spec.From == "-":
		return standardInput(spec.Stdin), orDefault(spec.Workspace), nil
	case isURL(spec.From):
		return openURL(spec)
	}

	path := spec.path()
	if spec.Command != nil {
		workspace := cmp.Or(spec.Workspace, selectedWorkspace(path, env))
		return &command{arguments: spec.Command, dir: path, workspace: workspace, env: env}, workspace, nil
	}
	workspace := spec.Workspace
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		workspace = cmp.Or(workspace, selectedWorkspace(path, env))
	} else if err == nil && !info.Mode().IsRegular() {
		return namedPipe(path), orDefault(workspace), nil
	}
	return &onDisk{spec: spec, path: path, workspace: orDefault(workspace)}, orDefault(workspace), nil
}

// path is the file or directory that From names.
func (s Spec) path() string {
	return environment(s.Env).Path(s.Dir, strings.TrimPrefix(s.From, "file://"))
}

// hasWorkspaces is whether from can name more than one state.
func hasWorkspaces(from string) bool {
	if isURL(from) {
		return urlHasWorkspaces(from)
	}
	extension := filepath.Ext(from)
	return from != "-" && (filepath.Base(from) == stateFileName || extension != ".tfstate" && extension != ".json")
}
