package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/source/internal/backend"
)

const terragrunt = "terragrunt"

// statePull reads any backend through the program that knows it.
type statePull struct {
	workdir
	// kind is the backend's type, or terragrunt.
	kind string
	// seen is whether the caller has made sure that the state exists.
	seen bool
}

func (p *statePull) Traits() Traits {
	return Traits{Location: fmt.Sprintf("%s (%s, workspace %s)", p.dir, p.kind, p.workspace), Interval: 30 * time.Second}
}

func (p *statePull) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	program, err := p.program()
	if err != nil {
		return nil, Revision{}, err
	}
	env := append(p.env.All(), "TF_INPUT=0", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1", "TF_LOG=",
		"TG_NON_INTERACTIVE=true", "TERRAGRUNT_NON_INTERACTIVE=true", "TF_WORKSPACE="+p.workspace)
	found, err := p.lookFirst(ctx, program, env)
	if err != nil {
		return nil, Revision{}, err
	}
	if found == unknownBackend {
		env = append(env, "TG_NO_AUTO_INIT=true", "TERRAGRUNT_NO_AUTO_INIT=true", "TERRAGRUNT_AUTO_INIT=false")
	}
	switch {
	case found == stateExists, p.workspace == defaultWorkspace:
	case p.kind == "consul":
		standIn, err := p.consulDataDir()
		if err != nil {
			return nil, Revision{}, fmt.Errorf("prepare to read the workspace: %w", err)
		}
		defer os.RemoveAll(standIn)
		env = append(env, "TF_DATA_DIR="+standIn, "TF_WORKSPACE="+defaultWorkspace)
	default:
		if err := p.requireWorkspace(ctx, program, env); err != nil {
			return nil, Revision{}, err
		}
	}

	output, err := backend.Run(ctx, p.dir, env, program, "state", "pull")
	if err != nil {
		return nil, Revision{}, err
	}
	if neverWritten(output) {
		return nil, Revision{}, fmt.Errorf("%w: nothing has been applied there yet", ErrNoState)
	}
	return backend.Whole(output, previous)
}

// program prefers the one that initialised the directory, since each looks for
// providers under its own registry's name.
func (p *statePull) program() (string, error) {
	names := []string{"tofu", "terraform"}
	if p.kind == terragrunt {
		names = []string{terragrunt}
	} else if (backend.Block{Dir: p.dir}).ByTerraform() {
		slices.Reverse(names)
	}
	for _, name := range names {
		if path, err := backend.FindProgram(name, p.env); err == nil {
			return path, nil
		}
	}
	return "", errors.New("reading this state needs " + strings.Join(names, " or ") +
		" on the PATH; install it, or give the source a command that prints the state")
}

// requireWorkspace comes first because many backends create a workspace that
// is asked for, even by `state pull`.
func (p *statePull) requireWorkspace(ctx context.Context, program string, env environment) error {
	listing, err := p.listWorkspaces(ctx, program, append(slices.Clone(env), "TF_WORKSPACE="+defaultWorkspace))
	if err != nil {
		return err
	}
	for line := range strings.Lines(textfile.WithoutColour(string(listing))) {
		if words := strings.Fields(line); len(words) > 0 && words[len(words)-1] == p.workspace {
			return nil
		}
	}
	return fmt.Errorf("%w: the workspace does not exist", ErrNoState)
}

// consulDataDir makes a private copy of the data directory, in which the
// workspace's key is the default one. The Consul backend takes the lock of any
// other workspace just to open it, which would fail an apply that starts then.
func (p *statePull) consulDataDir() (string, error) {
	original, err := filepath.Abs(dataDir(p.dir, p.env))
	if err != nil {
		return "", err
	}
	content, err := textfile.Read(p.recordPath())
	if err != nil {
		return "", err
	}
	var record backend.Settings
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber() // the backend's hash does not fit a float
	if decoder.Decode(&record) != nil || record.Block("backend").Block("config") == nil {
		return "", fmt.Errorf("%s is damaged; run init again", p.recordPath())
	}
	settings := record.Block("backend").Block("config")
	settings["path"] = settings.Text("path") + "-env:" + p.workspace
	content, err = json.Marshal(record)
	if err != nil {
		return "", err
	}

	private, err := os.MkdirTemp("", "muster-data-")
	if err != nil {
		return "", err
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(private, stateFileName), content, 0o600),
		linkIfPresent(original, private, "providers"), linkIfPresent(original, private, "modules"),
	); err != nil {
		return "", errors.Join(err, os.RemoveAll(private))
	}
	return private, nil
}

func linkIfPresent(from, to, name string) error {
	if !filekind.Exists(filepath.Join(from, name)) {
		return nil
	}
	return os.Symlink(filepath.Join(from, name), filepath.Join(to, name))
}

// neverWritten recognises both answers to a pull from an empty backend: no
// text, and a blank state with no lineage.
func neverWritten(output []byte) bool {
	const longestBlank = 1 << 10
	if len(output) > longestBlank {
		return false
	}
	var blank struct {
		Serial  *int64
		Lineage string
	}
	return len(bytes.TrimSpace(output)) == 0 ||
		json.Unmarshal(output, &blank) == nil && blank.Serial != nil && *blank.Serial == 0 && blank.Lineage == ""
}
