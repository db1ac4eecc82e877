// Package terragrunt asks Terragrunt where a unit keeps its state, without
// initialising the unit or any that it depends on.
package terragrunt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

// Backend is a unit's backend block. Its type is empty if the unit's Terragrunt
// configuration does not say enough to reach the state.
type Backend struct {
	Type     string
	Settings backend.Settings
}

// rendered is what muster needs of `terragrunt render --json`. The rest has the
// unit's inputs, and with them its secrets.
type rendered struct {
	RemoteState struct {
		Backend string           `json:"backend"`
		Config  backend.Settings `json:"config"`
	} `json:"remote_state"`
	Generate map[string]struct {
		Contents string `json:"contents"`
		Disable  bool   `json:"disable"`
	} `json:"generate"`
	Role     string `json:"iam_role"`
	WebToken string `json:"iam_web_identity_token"`
}

// FindBackend runs program, which is Terragrunt, for the unit in dir, which is absolute.
func FindBackend(ctx context.Context, program, dir string, env backend.Env) (Backend, error) {
	// Terragrunt would run `init` and `output` on the unit's dependencies. With `false`
	// for Terraform that fails, and it renders the rest. What it prepares for that must
	// stay out of the cache, where an apply may be running.
	scratch, err := os.MkdirTemp("", "muster-terragrunt-")
	if err != nil {
		return Backend{}, fmt.Errorf("find the backend: %w", err)
	}
	defer os.RemoveAll(scratch)
	output, err := backend.Run(ctx, dir, append(env.All(), "CHECKPOINT_DISABLE=1", "TG_BACKEND_BOOTSTRAP=false", "TG_DOWNLOAD_DIR="+scratch),
		program, "render", "--json", "--non-interactive", "--no-color", "--log-level", "error", "--tf-path", "false", "--working-dir", dir)
	if err != nil {
		return Backend{}, fmt.Errorf("find the backend: %w", err)
	}
	unit, found := documentIn(output)
	if !found {
		return Backend{}, errors.New("find the backend: `terragrunt render --json` printed no configuration; a tree needs Terragrunt 1.0 or later")
	}
	return unit.backend(env), nil
}

// documentIn finds the JSON object with which output ends. What run_cmd prints
// comes before it, also on its line.
func documentIn(output []byte) (unit rendered, found bool) {
	output = bytes.TrimSpace(output)
	line := output[1+bytes.LastIndexByte(output, '\n'):]
	for {
		start := bytes.Index(line, []byte(`{"`))
		if start < 0 {
			return rendered{}, false
		}
		if json.Valid(line[start:]) {
			err := json.Unmarshal(line[start:], &unit)
			return unit, err == nil
		}
		line = line[start+1:]
	}
}

func (r rendered) backend(env backend.Env) Backend {
	found := Backend{Type: r.RemoteState.Backend, Settings: r.RemoteState.Config}
	if found.Type == "" {
		var codes []string
		for _, file := range r.Generate {
			if !file.Disable {
				codes = append(codes, file.Contents)
			}
		}
		found.Type, found.Settings = tfconfig.BackendIn(codes)
	}
	// Terragrunt renders a setting that it could not work out as empty, and exits 0.
	if hasEmptyText(map[string]any(found.Settings)) {
		return Backend{}
	}
	role := cmp.Or(env.Get("TG_IAM_ASSUME_ROLE"), r.Role)
	if found.Type != "s3" || role == "" {
		return found
	}
	// Terragrunt assumes this role before Terraform runs. Only it can then assume a second.
	if r.WebToken != "" || found.Settings.Block("assume_role") != nil || found.Settings.Text("role_arn") != "" {
		return Backend{}
	}
	settings := backend.Settings{"assume_role": map[string]any{"role_arn": role}}
	maps.Copy(settings, found.Settings)
	return Backend{Type: found.Type, Settings: settings}
}

func hasEmptyText(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasEmptyText)
	case []any:
		return slices.ContainsFunc(value, hasEmptyText)
	}
	return value == ""
}
