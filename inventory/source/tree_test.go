package source_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// unitNames gives the units' names, "plain" for a source that is no tree, or the error.
func unitNames(s *source.Source) string {
	units, isTree, err := s.Units()
	if err != nil {
		return err.Error()
	}
	if !isTree {
		return "plain"
	}
	var names []string
	for _, unit := range units {
		names = append(names, unit.Name)
	}
	return strings.Join(names, " ")
}

func TestUnitsAreFound(t *testing.T) {
	t.Parallel()
	const included = `include "root" { path = find_in_parent_folders() }`
	dir := filepath.Join(tree(t, map[string]string{
		"a[1]/live/terragrunt.hcl":                               "remote_state {}",
		"a[1]/live/README.md":                                    "",
		"a[1]/live/pro/env.json":                                 "",
		"a[1]/live/pro/vpc/terragrunt.hcl":                       included,
		"a[1]/live/pro/vpc/.terragrunt-cache/x/y/terragrunt.hcl": "",
		"a[1]/live/pro/vpc/peering/terragrunt.hcl":               "",
		"a[1]/live/pro/eu/db/terragrunt.hcl":                     "",
		"a[1]/live/pro/.old/terragrunt.hcl":                      "",
		"a[1]/live/pro/dns/main.tf":                              "",
		"a[1]/live/pro/dns/examples/terragrunt.hcl":              "",
		"a[1]/live/pro/docs/index.md":                            "",
		"a[1]/stack/terragrunt.stack.hcl":                        "",
		"a[1]/stack/.terragrunt-stack/app/terragrunt.hcl":        "",
		"a[1]/one/terragrunt.hcl":                                included,
		"a[1]/one/example/terragrunt.stack.hcl":                  "",
		"a[1]/states/a.tfstate":                                  "",
		"a[1]/states/a.tfstate.backup":                           "",
		"a[1]/states/a.json":                                     "",
		"a[1]/states/b/terraform.tfstate":                        "",
		"a[1]/what?/terraform.tfstate":                           "",
	}), "a[1]")
	for from, want := range map[string]string{
		"":                           "plain",
		"live/pro/vpc":               "plain",
		"live/pro/dns":               "plain",
		"live/pro/docs":              "plain",
		"one":                        "plain",
		"what?":                      "plain",
		"live/pro/eu":                "db",
		"live":                       "pro/dns/examples pro/eu/db pro/vpc pro/vpc/peering",
		"live/pro/*":                 "dns eu/db vpc vpc/peering",
		"live/*/[v]pc/":              "pro/vpc pro/vpc/peering",
		"live/dev/*":                 "",
		"stack":                      "app",
		"states/*":                   "a b",
		"states/*.json":              "a",
		"states/*/terraform.tfstate": "b",
	} {
		if got := unitNames(open(t, source.Spec{Dir: dir, From: from})); got != want {
			t.Errorf("%q: got %q, want %q", from, got, want)
		}
	}
	lab.Contains(t, unitNames(open(t, source.Spec{Dir: dir, From: "states/a.*[en]"})), `both be the unit "a"`)

	// A link to a volume that is not mounted is not a unit that has gone.
	lab.Must(t, os.Symlink("nowhere", filepath.Join(dir, "states/c")))
	lab.Contains(t, unitNames(open(t, source.Spec{Dir: dir, From: "states/*"})), "states/c")

	for _, from := range []string{"live/**", "live/*/[a"} {
		_, err := source.Open(source.Spec{Dir: dir, From: from})
		if _, is := errors.AsType[*source.SpecError](err); !is {
			t.Errorf("%s: got %v", from, err)
		}
	}
}

func TestFolderStaysATree(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, source.Spec{From: dir})
	before := unitNames(s)
	write(t, filepath.Join(dir, "db/terragrunt.hcl"), "")
	during := unitNames(s)
	lab.Must(t, os.RemoveAll(filepath.Join(dir, "db")))
	if after := unitNames(s); before != "plain" || during != "db" || after != "" {
		t.Errorf("got %q, %q and %q", before, during, after)
	}
}

// Each of these has a state where its remote_state alone does not lead.
func TestUnitIsReadWhereTerragruntAppliedIt(t *testing.T) {
	t.Parallel()
	lab.Program(t, "terragrunt/bin/terragrunt")
	home := t.TempDir()
	env, err := lab.TerragruntEnv(home)
	lab.Must(t, err)
	states := t.TempDir()
	unit := func(name, extra string) string {
		return fmt.Sprintf(`
terraform {
  extra_arguments "own" {
    %[3]s
  }
}
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "%[1]s/%[2]s.tfstate", workspace_dir = "%[1]s/%[2]s" }
}`, states, name, extra)
	}
	files := map[string]string{
		"cache/terragrunt.hcl":     fmt.Sprintf("download_dir = %q", t.TempDir()),
		"init/terragrunt.hcl":      unit("init", `commands = ["init"]`+"\n"+`arguments = ["-backend-config=path=`+states+`/other.tfstate"]`),
		"workspace/terragrunt.hcl": unit("workspace", `commands = ["apply"]`+"\n"+`env_vars = { TF_WORKSPACE = "pro" }`),
	}
	for _, name := range []string{"cache", "init", "workspace"} {
		files[name+"/main.tf"] = fmt.Sprintf(`output "name" { value = "of %s" }`, name)
	}
	live := tree(t, files)
	_, err = lab.Terragrunt(live, append(env, "HOME="+home, "CHECKPOINT_DISABLE=1"), "run", "--all", "--", "apply", "-auto-approve")
	lab.Must(t, err)
	link := filepath.Join(t.TempDir(), "current")
	lab.Must(t, os.Symlink(live, link))
	units, _, err := open(t, source.Spec{From: link}, env...).Units()
	lab.Must(t, err)
	if len(units) != 3 {
		t.Fatalf("got %+v", units)
	}
	for _, unit := range units {
		wantState(t, unit.Source, source.Revision{}, "of "+unit.Name)
	}
	units, _, err = open(t, source.Spec{From: live, Workspace: "dev"}, env...).Units()
	lab.Must(t, err)
	wantFailure(t, units[2].Source, source.Revision{}, `choose the workspace "pro"`)
}
