package source_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

func TestKubernetesBackendIsLookedAtFirst(t *testing.T) {
	t.Parallel()
	cluster := lab.NewKubernetes(t)
	dir := tree(t, map[string]string{"kubeconfig": cluster.Kubeconfig("{token: " + lab.AdminToken + "}")})
	stack := lab.NewStack(t, "tofu", dir, &lab.Backend{Block: "backend \"kubernetes\" {\n  secret_suffix = \"infra\"\n  config_path = \"kubeconfig\"\n}"})
	stack.Apply(t, "nodes=1")
	none := source.Revision{}
	wantState(t, open(t, source.Spec{From: dir}, stack.PathTo()), none, "default-0")
	wantFailure(t, open(t, source.Spec{From: dir}, stack.PathTo(), "KUBE_TOKEN="+lab.PowerlessToken), none, "403")

	for _, workspace := range []string{"default", "pre"} {
		missing := open(t, source.Spec{From: dir, Workspace: workspace}, stack.PathTo(), "KUBE_NAMESPACE=kube-public")
		wantAnswer(t, missing, none, source.ErrNoState, "no Secret")
		if cluster.Has("/api/v1/namespaces/kube-public/secrets/tfstate-" + workspace + "-infra") {
			t.Errorf("reading created the state of the workspace %s", workspace)
		}
	}

	// The block alone names the cluster, and Terraform would not find the Secret by this label.
	relabelled := tree(t, map[string]string{
		".terraform.lock.hcl": `# This file is maintained automatically by "terraform init".`,
		initFile: initRecord("kubernetes", fmt.Sprintf(`{"secret_suffix": "infra", "host": %q, "token": %q, "cluster_ca_certificate": %q, "labels": {"team": "a"}}`,
			cluster.Server, lab.AdminToken, cluster.Authority.PEM)),
	})
	wantFailure(t, open(t, source.Spec{From: relabelled}, stack.PathTo()), none, "label team")
}

func TestStatePullThatWouldWriteIsRefused(t *testing.T) {
	t.Parallel()
	path := "PATH=" + tree(t, map[string]string{"terraform": "#!/bin/sh\necho pre"})
	for kind, workspace := range map[string]string{"etcdv3": "default", "manta": "pre"} {
		dir := tree(t, map[string]string{initFile: initRecord(kind, `{}`)})
		wantFailure(t, open(t, source.Spec{From: dir, Workspace: workspace}, path), source.Revision{}, "can write", "command")
	}
}

func TestTerragruntUnitIsLookedAtFirst(t *testing.T) {
	t.Parallel()
	lab.Program(t, "terragrunt/bin/terragrunt")
	server := lab.NewFakeGCS(t)
	env, err := lab.TerragruntEnv(t.TempDir())
	lab.Must(t, err)
	_, endpoint, _ := strings.Cut(server.URL, "=")
	// Only Terragrunt has the credentials.
	unit := func(prefix string) *source.Source {
		return open(t, source.Spec{From: tree(t, map[string]string{"main.tf": "", "terragrunt.hcl": fmt.Sprintf(`
terraform {
  extra_arguments "login" {
    commands = ["init", "state"]
    env_vars = { GOOGLE_OAUTH_ACCESS_TOKEN = "lab-secret" }
  }
}
generate "backend" {
  path      = "backend.tf"
  if_exists = "overwrite"
  contents  = <<-END
    terraform {
      backend "gcs" {
        bucket                  = "state"
        prefix                  = %q
        storage_custom_endpoint = %q
      }
    }
  END
}`, prefix, endpoint)})}, env...)
	}
	wantAnswer(t, unit("live/infra"), source.Revision{}, source.ErrNoState)
	wantFailure(t, unit(""), source.Revision{}, "could create a state", "prefix")

	// Here only the module names the backend.
	module := tree(t, map[string]string{"main.tf": fmt.Sprintf(`
terraform {
  backend "gcs" {
    bucket                  = "state"
    prefix                  = "live/infra"
    storage_custom_endpoint = %q
    access_token            = "lab-secret"
  }
}`, endpoint)})
	unitOf := func(address string) *source.Source {
		return open(t, source.Spec{From: tree(t, map[string]string{"terragrunt.hcl": fmt.Sprintf("terraform { source = %q }", address)})}, env...)
	}
	wantAnswer(t, unitOf(module), source.Revision{}, source.ErrNoState)
	wantFailure(t, unitOf("file://"+module), source.Revision{}, "init")
	for _, request := range server.Requests() {
		if request.Writes() {
			t.Errorf("reading made the request %+v", request)
		}
	}
	lab.NewStack(t, "tofu", t.TempDir(), server).Apply(t, "nodes=1")
	wantState(t, unit("live/infra"), source.Revision{}, "default-0")
	wantState(t, unitOf(module), source.Revision{}, "default-0")
}

func TestTerragruntThatCannotRenderIsKeptFromWriting(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	programs := tree(t, map[string]string{"terragrunt": "#!/bin/sh\n[ $1 = state ] && echo \"pulled, no init: ${TG_NO_AUTO_INIT:-false}\""})
	unit := func(files map[string]string) *source.Source {
		files[".git"] = ""
		files["db/terragrunt.hcl"] = ""
		return open(t, source.Spec{From: filepath.Join(tree(t, files), "db")}, "PATH="+programs)
	}
	none := source.Revision{}
	wantState(t, unit(map[string]string{"root.hcl": `remote_state { backend = "s3" }`}), none, "no init: false")
	wantState(t, unit(map[string]string{"root.hcl": `remote_state { backend = local.kind }`}), none, "no init: true")
	const record = "/.terraform/terraform.tfstate"
	for _, files := range []map[string]string{
		{"root.hcl": `remote_state { backend = "gcs" }`},
		{"root.hcl": `generate "b" { contents = "terraform {\n backend \"azurerm\" {}\n}" }`},
		{"db/main.tf": "terraform {\n backend \"kubernetes\" {}\n}"},
		{"db/.terragrunt-cache/a" + record: initRecord("s3", "{}"), "db/.terragrunt-cache/b" + record: initRecord("gcs", "{}")},
	} {
		wantFailure(t, unit(files), none, "could create a state")
	}
}

// Plain `tofu state pull` knows nothing of Terragrunt's backend, and would print a local state.
func TestUnitOfATreeIsNotLeftToStatePull(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	const sealed = `{"serial": 1, "encrypted_data": ""}`
	programs := tree(t, map[string]string{
		"tofu":       "#!/bin/sh\necho another state",
		"terragrunt": "#!/bin/sh\necho '" + `{"remote_state": {"backend": "gcs", "config": {"bucket": "b"}}}` + "'",
	})
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { gcsObject(w, r, sealed) })
	live := tree(t, map[string]string{"db/terragrunt.hcl": ""})
	units, _, err := open(t, source.Spec{From: live}, "STORAGE_EMULATOR_HOST="+server, "PATH="+programs).Units()
	lab.Must(t, err)
	wantState(t, units[0].Source, source.Revision{}, sealed)
}

// A key service stands behind many such states, and only OpenTofu can ask it.
func TestEncryptedStateInADirectoryIsLeftToOpenTofu(t *testing.T) {
	t.Parallel()
	server := lab.NewFakeGCS(t)
	server.Block += `
encryption {
  key_provider "external" "service" { command = ["./key-service"] }
  method "aes_gcm" "m" { keys = key_provider.external.service }
  state { method = method.aes_gcm.m }
}`
	dir := tree(t, map[string]string{"key-service": fmt.Sprintf(`#!/bin/sh
echo '{"magic": "OpenTofu-External-Key-Provider", "version": 1}'
[ "$(cat)" = null ] || old=', "decryption_key": %[1]q'
echo '{"keys": {"encryption_key": %[1]q'"$old"'}, "meta": {"external_data": {"key": 1}}}'`, customerKey)})
	stack := lab.NewStack(t, "tofu", dir, server)
	stack.Apply(t, "nodes=1")
	s := open(t, source.Spec{From: dir}, stack.PathTo())
	revision := wantState(t, s, source.Revision{}, "default-0")

	lab.Must(t, os.Remove(filepath.Join(dir, "key-service")))
	wantAnswer(t, s, revision, source.ErrUnchanged)
	wantFailure(t, s, source.Revision{}, "tofu failed")
	wantState(t, open(t, source.Spec{From: dir}, "PATH="), source.Revision{}, "encrypted_data")
}

func TestWhatIsLeftToStatePull(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	const sealed = `{"serial": 1, "meta": {"key_provider.pbkdf2.k": ""}, "encrypted_data": ""}`
	read := func(stored, program string) *source.Source {
		dir := tree(t, map[string]string{initFile: initRecord("gcs", `{"bucket": "b"}`), "tofu": "#!/bin/sh\n" + program})
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if _, err := os.Stat(filepath.Join(dir, "applied")); err == nil && r.URL.RawQuery == "" {
				fmt.Fprint(w, `{"generation": "2", "size": "9"}`)
				return
			}
			gcsObject(w, r, stored)
		})
		return open(t, source.Spec{From: dir, Workspace: "pre"}, "STORAGE_EMULATOR_HOST="+server, "PATH="+dir)
	}
	none := source.Revision{}
	wantState(t, read("{\n  \"version\": 4,\n  \"serial\": 7}", "echo pulled"), none, `"serial": 7`)
	wantState(t, read(`{"version": 3, "modules": []}`, `echo "$* in $TF_WORKSPACE"`), none, "state pull in pre")
	wantState(t, read(sealed, "exit 1"), none, sealed)
	wantChanging(t, read(sealed, ": >applied; echo a snapshot"))
}

func TestACacheThatWasCopiedWithItsUnitIsNotBelieved(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	programs := tree(t, map[string]string{"terragrunt": "#!/bin/sh\n[ $1 = state ] && echo pulled"})
	dir := tree(t, map[string]string{
		".git": "", "terragrunt.hcl": `remote_state { backend = "s3" }`,
		".terragrunt-cache/" + strings.Repeat("d", 27) + "/b/.terraform/terraform.tfstate": initRecord("s3", `{"bucket": "b", "key": "dev"}`),
	})
	wantState(t, open(t, source.Spec{From: dir}, "PATH="+programs), source.Revision{}, "pulled")
}
