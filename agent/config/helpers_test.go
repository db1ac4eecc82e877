package config_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/lab"
)

const secret = "CANARY-s3cret"

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	lab.Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func load(t testing.TB, text string) *config.Pipeline {
	t.Helper()
	pipelines, err := config.Load(write(t, t.TempDir(), "site.hcl", text))
	lab.Must(t, err)
	return pipelines[0]
}

func fleet() *lab.State {
	return &lab.State{
		Machines: []lab.Machine{
			{Name: "gate", Role: "bastion", Address: "10.0.0.1", PublicAddress: "203.0.113.1"},
			{Name: "m1", Role: "master", Address: "10.0.0.2"},
			{Name: "n1", Role: "node", Address: "10.0.0.3"},
		},
		Outputs: map[string]any{"domain": "example.test"},
		Secrets: map[string]any{"password": secret},
	}
}

func build(t testing.TB, p *config.Pipeline, document []byte) *rules.Result {
	t.Helper()
	snapshot, err := state.Read(bytes.NewReader(document), p.Rules.Keep(p.Expressions()...))
	lab.Must(t, err)
	built, err := p.Rules.Build(rules.Input{Sources: []rules.Source{{Name: "default", Snapshot: snapshot}}, Workspace: "pro"})
	lab.Must(t, err)
	return built
}

func scopeOf(t testing.TB, p *config.Pipeline, results config.Results) (*config.Scope, *inventory.Inventory) {
	t.Helper()
	built := build(t, p, fleet().JSON())
	return config.NewScope(built, built.Inventory, results), built.Inventory
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// refused wants an error of the configuration that has the parts and no secret.
func refused(t testing.TB, err error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*config.Error](err); !ok {
		t.Fatalf("got %v, want a *config.Error with %q", err, parts)
	}
	lab.Contains(t, err.Error(), parts...)
	if strings.Contains(err.Error(), "CANARY") {
		t.Errorf("the error shows a secret: %v", err)
	}
}
