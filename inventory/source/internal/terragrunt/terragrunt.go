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
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

// Backend is a unit's backend block. Its type is empty if the unit's Terragrunt
// configuration has none.
type Backend struct {
	Type     string
	Settings backend.Settings
	// Doubt, unless empty, is why those cannot be relied on.
	Doubt string
	// Module is the folder with the unit's Terraform code, or empty if that must be downloaded.
	Module string
	// Cache is download_dir, which may be empty.
	Cache string
	// variables are those that extra_arguments set, by Terraform's command.
	variables map[string][]string
}

// Env adds to env what the unit sets for these commands of Terraform's, such as
// credentials or a workspace. The last command wins.
func (b Backend) Env(env backend.Env, commands ...string) backend.Env {
	all := env.All()
	for _, command := range commands {
		all = append(all, b.variables[command]...)
	}
	return all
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
	Terraform struct {
		Source string `json:"source"`
		Extra  map[string]struct {
			Commands  []string          `json:"commands"`
			Arguments []string          `json:"arguments"`
			Env       map[string]string `json:"env_vars"`
		} `json:"extra_arguments"`
	} `json:"terraform"`
	Cache    string `json:"download_dir"`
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
	if unit.Cache == scratch {
		unit.Cache = ""
	}
	return unit.backend(dir, env), nil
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

func (r rendered) backend(dir string, env backend.Env) Backend {
	found := Backend{Type: r.RemoteState.Backend, Settings: r.RemoteState.Config, Module: r.module(dir, env), Cache: r.Cache, variables: r.variables()}
	if found.Type == "" {
		var codes []string
		for _, file := range r.Generate {
			if !file.Disable {
				codes = append(codes, file.Contents)
			}
		}
		found.Type, found.Settings = tfconfig.BackendIn(codes)
		if found.Type != "" && found.Settings == nil || found.Type == "" && slices.Contains(codes, "") {
			found.Doubt = "what its generate blocks write is not constant"
			return found
		}
	}
	if r.configuresInit(found.Env(env, "init")) {
		found.Doubt = "`init` is given a -backend-config"
		return found
	}
	if name := emptySetting(found.Settings); name != "" {
		found.Doubt = "`terragrunt render` gives no value for the backend's " + name
		return found
	}
	role := cmp.Or(env.Get("TG_IAM_ASSUME_ROLE"), r.Role)
	switch {
	case found.Type != "s3" || role == "":
	case r.WebToken != "" || found.Settings.Block("assume_role") != nil || found.Settings.Text("role_arn") != "":
		// Terragrunt assumes iam_role before Terraform runs. The backend's own settings
		// are then tried with muster's credentials.
	default:
		settings := backend.Settings{}
		maps.Copy(settings, found.Settings)
		settings["assume_role"] = map[string]any{"role_arn": role}
		found.Settings = settings
	}
	return found
}

func (r rendered) variables() map[string][]string {
	variables := map[string][]string{}
	for _, block := range slices.Sorted(maps.Keys(r.Terraform.Extra)) {
		extra := r.Terraform.Extra[block]
		for _, command := range extra.Commands {
			for _, name := range slices.Sorted(maps.Keys(extra.Env)) {
				variables[command] = append(variables[command], name+"="+extra.Env[name])
			}
		}
	}
	return variables
}

// configuresInit reports whether `init`, run with env, gets settings that win over the backend block's.
func (r rendered) configuresInit(env backend.Env) bool {
	arguments := []string{env.Get("TF_CLI_ARGS_init")}
	for _, extra := range r.Terraform.Extra {
		if slices.Contains(extra.Commands, "init") {
			arguments = append(arguments, extra.Arguments...)
		}
	}
	return strings.Contains(strings.Join(arguments, " "), "-backend-config")
}

// module is the folder with the unit's Terraform code, if that is on this machine.
func (r rendered) module(dir string, env backend.Env) string {
	path := env.Path(dir, r.Terraform.Source)
	if tfconfig.ReadModule(path).IsEmpty() {
		return ""
	}
	return path
}

// emptySetting names a setting that has a say in where the state is, and is empty.
// Terragrunt renders one that it could not work out so, and still exits 0.
func emptySetting(settings map[string]any) string {
	harmless := []string{"role", "profile", "secret", "token", "access_key", "credentials", "password", "client_", "tenant", "subscription", "kms", "tags"}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		inner, _ := settings[name].(map[string]any)
		isEmpty := settings[name] == "" || emptySetting(inner) != ""
		if isEmpty && !slices.ContainsFunc(harmless, func(word string) bool { return strings.Contains(name, word) }) {
			return name
		}
	}
	return ""
}
