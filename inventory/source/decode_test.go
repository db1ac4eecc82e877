package source_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

func decode(t *testing.T, dir, body string) (source.Spec, hcl.Diagnostics) {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte("source \"infra\" {\n"+body+"\n}"), "muster.hcl", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return source.Decode(file.Body.(*hclsyntax.Body).Blocks[0].AsHCLBlock(), dir, nil)
}

func TestDecode(t *testing.T) {
	dir := tree(t, map[string]string{"key": "hmac key\n"})
	spec, diags := decode(t, dir, `
		command             = "vault read state/${workspace}"
		workspaces          = ["dev", "pro"]
		interval            = "1m"
		settle              = 0
		timeout             = 1.5
		cache               = "1d"
		trigger             = "poke"
		webhook_secret_file = "key"`)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	spec, err := spec.For("pro")
	lab.Must(t, err)
	key, err := spec.WebhookKey()
	lab.Must(t, err)
	if spec.Name != "infra" || spec.Workspace != "pro" || !slices.Equal(spec.Command, []string{"/bin/sh", "-c", "vault read state/pro"}) ||
		spec.Cache != 24*time.Hour || spec.Interval != time.Minute || *spec.Settle != 0 || spec.Timeout != 1500*time.Millisecond || spec.Trigger != source.TriggerPoke || key != "hmac key" {
		t.Errorf("got %+v with the key %q", spec, key)
	}
}

func TestDecodeRefuses(t *testing.T) {
	for body, want := range map[string]string{
		`form = "."`:                                         `Did you mean "from"`,
		`from = ""`:                                          "Empty source",
		`from = ["a"]`:                                       "must be a string",
		`from = "oss://bucket/state"`:                        "name the Terraform directory",
		`from = "s3://bucket"`:                               "s3://BUCKET/KEY",
		`from = "s3://bucket/key?regoin=x"`:                  `no parameter "regoin"`,
		`from = "s3://bucket/key?use_lockfile=maybe"`:        "true or false",
		`from = "s3://me:hunter2@bucket/key"`:                "AWS_ACCESS_KEY_ID",
		`from = "tfe://app.terraform.io"`:                    "tfe://HOST/ORGANIZATION/WORKSPACE",
		`from = "postgres://me:hunter2%zz@db/x"`:             "not a valid URL",
		`from = "postgres://me:hunter2@db/x?sslmode=always"`: "sslmode",
		`workspace = "../x"`:                                 "no slash",
		`workspaces = []`:                                    "at least one",
		`workspaces = ["a", "a"]`:                            "listed twice",
		`workspaces = ["a", null]`:                           "null",
		"workspace = \"a\"\nworkspaces = [\"b\"]":            "not both",
		"from = \"https://h/s\"\nworkspaces = [\"a\",\"b\"]": "${workspace}",
		"from = \"tfe://h/o/w\"\nworkspaces = [\"a\",\"b\"]": "${workspace}",
		"from = \"x.tfstate\"\nworkspaces = [\"a\",\"b\"]":   "${workspace}",
		"from = \"s3://b/k\"\ncommand = [\"x\"]":             "directory that it runs in",
		`command = " "`:                                      "Empty command",
		`interval = "0s"`:                                    "at least 1ms",
		`settle = "soon"`:                                    "such as",
		`trigger = "push"`:                                   `"poll" or "poke"`,
	} {
		_, diags := decode(t, "", body)
		if !diags.HasErrors() {
			t.Errorf("%s was accepted", body)
			continue
		}
		lab.Contains(t, diags.Error(), "muster.hcl:", want)
		if strings.Contains(diags.Error(), "hunter2") {
			t.Errorf("the password shows in: %s", diags)
		}
	}
}

func TestEachWorkspaceHasItsOwnLocation(t *testing.T) {
	dir := tree(t, map[string]string{"envs/pro/main.tf": ""})
	for from, want := range map[string]string{
		"s3://b/k":                      "s3://b/env:/pro/k",
		"s3://b/${workspace}/k":         "s3://b/pro/k",
		"tfe://h.test/acme":             "tfe://h.test/acme/pro",
		"tfe://h.test/a/n-${workspace}": "tfe://h.test/a/n-pro",
		"https://h.test/${workspace}":   "https://h.test/pro",
		"envs/${workspace}":             filepath.Join(dir, "envs/pro/terraform.tfstate"),
		"${workspace}.tfstate":          filepath.Join(dir, "pro.tfstate"),
		"file://" + dir:                 filepath.Join(dir, "terraform.tfstate.d/pro/terraform.tfstate"),
	} {
		spec, diags := decode(t, dir, "workspaces = [\"dev\", \"pro\"]\nfrom = \""+from+`"`)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		spec, err := spec.For("pro")
		lab.Must(t, err)
		if s := open(t, spec); s.Traits().Location != want || s.Workspace() != "pro" {
			t.Errorf("%s: got %s in %s, want %s", from, s.Traits().Location, s.Workspace(), want)
		}
	}
}

func TestWorkspaceFromTheEnvironmentIsChecked(t *testing.T) {
	_, err := source.Open(source.Spec{Dir: t.TempDir(), Env: []string{"TF_WORKSPACE=../../etc"}})
	if _, is := errors.AsType[*source.SpecError](err); !is {
		t.Errorf("got %v, want a SpecError", err)
	}
}
