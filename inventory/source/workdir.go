package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
	tg "github.com/muster/muster/inventory/source/internal/terragrunt"
)

// workdir is a directory that Terraform, OpenTofu or Terragrunt runs in.
type workdir struct {
	dir       string
	workspace string
	env       environment
	// several is whether other workspaces are read from this directory too.
	several bool
}

// initRecord is what `init` leaves in DATA_DIR/terraform.tfstate.
type initRecord struct {
	Backend struct {
		Type   string           `json:"type"`
		Config backend.Settings `json:"config"`
	} `json:"backend"`
	StateStore map[string]any `json:"state_store"`
}

func dataDir(dir string, env environment) string {
	return env.Path(dir, cmp.Or(env.Get("TF_DATA_DIR"), ".terraform"))
}

func selectedWorkspace(dir string, env environment) string {
	if workspace := env.Get("TF_WORKSPACE"); workspace != "" {
		return workspace
	}
	selected, _ := textfile.Read(filepath.Join(dataDir(dir, env), "environment"))
	return orDefault(strings.TrimSpace(string(selected)))
}

func (w workdir) recordPath() string { return filepath.Join(dataDir(w.dir, w.env), stateFileName) }

// stamp changes whenever the directory is initialised for another backend.
func (w workdir) stamp() string {
	if info, err := os.Stat(w.recordPath()); err == nil {
		return fmt.Sprint(w.workspace, info.Size(), info.ModTime().UnixNano())
	}
	return fmt.Sprint(w.workspace, w.isTerragrunt())
}

func (w workdir) isTerragrunt() bool { return filekind.Exists(filepath.Join(w.dir, "terragrunt.hcl")) }

// hasWorkspace is whether the workspace is known to exist here.
func (w workdir) hasWorkspace() bool {
	return filekind.Exists(filepath.Join(w.dir, workspacesDir, w.workspace))
}

func (w workdir) record() (record initRecord, err error) {
	content, err := textfile.Read(w.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err != nil {
		return record, fmt.Errorf("find the backend: %w", err)
	}
	// The decoder's message could quote a credential, and it hides a stray byte.
	if json.Unmarshal(content, &record) != nil || !utf8.Valid(content) {
		return record, fmt.Errorf("%s is damaged; run init in %s again", w.recordPath(), w.dir)
	}
	return record, nil
}

func (w workdir) backend() (backend.Backend, error) {
	record, err := w.record()
	if err != nil {
		return nil, err
	}
	settings := record.Backend.Config
	switch kind := record.Backend.Type; {
	case kind == "" && record.StateStore != nil:
		return &statePull{workdir: w, kind: "state store"}, nil
	case kind == "" && w.isTerragrunt():
		return w.terragrunt()
	case kind == "" || kind == "local":
		return w.local(settings), nil
	default:
		return w.remote(kind, settings)
	}
}

func (w workdir) remote(kind string, settings backend.Settings) (backend.Backend, error) {
	remote, found := backendOfType(kind)
	if !found {
		return &statePull{workdir: w, kind: kind}, nil
	}
	if remote.oneState && w.several {
		return nil, fmt.Errorf("the %s backend has no workspaces; use its URL as the source, with ${workspace} in it", kind)
	}
	return remote.open(backend.Block{Settings: settings, Dir: w.dir, Workspace: w.workspace, Several: w.several, Env: w.env})
}

func (w workdir) local(settings backend.Settings) localFile {
	if w.workspace == defaultWorkspace {
		return localFile{w.env.Path(w.dir, cmp.Or(settings.Text("path"), stateFileName))}
	}
	workspaces := w.env.Path(w.dir, cmp.Or(settings.Text("workspace_dir"), workspacesDir))
	return localFile{filepath.Join(workspaces, w.workspace, stateFileName)}
}

// terragrunt prefers the copy that Terragrunt has initialised, if there is just
// one: reading that runs no hook, and can see the backend's lock. One that was made for
// another path may lead to another environment's state, so Terragrunt is asked if it is here.
func (w workdir) terragrunt() (backend.Backend, error) {
	copies := w.initialisedCopies()
	_, missing := backend.FindProgram("terragrunt", w.env)
	if missing == nil {
		copies = slices.DeleteFunc(copies, func(folder string) bool { return tg.IsAnothersCopy(w.dir, folder) })
	}
	if len(copies) == 1 && w.env.Get("TF_DATA_DIR") == "" {
		copied := w
		copied.dir = copies[0]
		if record, err := copied.record(); err == nil && record.Backend.Type != "" {
			return copied.backend()
		}
	}
	if missing != nil && filekind.Exists(w.local(nil).path) {
		return w.local(nil), nil
	}
	return &statePull{workdir: w, kind: terragrunt}, nil
}

// initialisedCopies are the folders in Terragrunt's cache that have a record of `init`.
func (w workdir) initialisedCopies() (copies []string) {
	_ = filepath.WalkDir(filepath.Join(w.dir, ".terragrunt-cache"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".terraform" && entry.Name() != ".git" {
			return err
		}
		if filekind.Exists(filepath.Join(path, stateFileName)) {
			copies = append(copies, filepath.Dir(path))
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return copies
}
