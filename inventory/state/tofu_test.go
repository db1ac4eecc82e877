package state_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/lab"
)

// project is a directory in which real OpenTofu runs.
type project struct {
	t   *testing.T
	dir string
}

func (p project) write(configuration string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, "main.tf"), []byte(configuration), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func (p project) tofu(arguments string) string {
	p.t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(p.t.Context(), lab.Program(p.t, "tofu"), strings.Fields(arguments)...)
	command.Dir, command.Env, command.Stderr = p.dir, lab.Env(p.dir), &stderr
	stdout, err := command.Output()
	if err != nil {
		p.t.Fatalf("tofu %s: %v\n%s", arguments, err, &stderr)
	}
	return string(stdout)
}

func (p project) file(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

func TestWhatOpenTofuPrints(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir()}
	p.write(`
resource "terraform_data" "node" {
  for_each = toset(["a.b", "q\"\n$${x}\u0001é"])
  input    = { ip = "10.0.0.1", password = sensitive("CANARY") }
}
output "awkward" {
  value = {
    none = tolist(null), unset = tostring(null), empty = tomap({}), set = toset(["x", "y"]), hosts = [{ ip = "10.0.0.1" }]
    text = ["a\n  b\nEOT\n", "$${x} %%{y} \"q\" é\t"], small = -1.5, big = 12345678901234567890, "k\"ey" = true
  }
}
output "text" { value = "[web]\n{\n$${x}\nb = 1\n" }
`)
	refused(t, p.tofu("output -raw text"), "No outputs found")
	log := p.tofu("apply -auto-approve")
	raw, show := read(t, p.file("terraform.tfstate"), everything()), p.tofu("show -json")
	equal(t, "show -json", read(t, show, everything()).Resources, raw.Resources)
	for _, r := range raw.Resources {
		equal(t, "OpenTofu spells "+r.Address+" so", strings.Contains(shuffled(t, show, 0), shuffled(t, quote(r.Address), 0)), true)
		want := object{"ip": "10.0.0.1", "password": inventory.Secret{Value: "CANARY"}}
		equal(t, "input and output", list{r.Attributes["input"], r.Attributes["output"]}, list{want, want})
	}
	equal(t, "how many", []int{len(raw.Resources), len(raw.Outputs)}, []int{2, 2})
	equal(t, "the log of the apply", read(t, log, everything()).Outputs, raw.Outputs)
	for arguments, want := range map[string]outputs{
		"output": raw.Outputs, "output -json": raw.Outputs,
		"output awkward": nameless(raw.Outputs["awkward"].Value), "output -json awkward": nameless(raw.Outputs["awkward"].Value),
		"output text": nameless(raw.Outputs["text"].Value), "output -json text": nameless(raw.Outputs["text"].Value),
	} {
		equal(t, arguments, read(t, p.tofu(arguments), everything()).Outputs, want)
	}
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

func TestWhatOpenTofuPlans(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir()}
	p.write(`
resource "terraform_data" "node" { count = 2 }
resource "terraform_data" "old" {}
resource "terraform_data" "replaced" { triggers_replace = 1 }
resource "terraform_data" "updated" { input = "a" }
output "gone" { value = 1 }
output "partly" { value = {} }
`)
	p.tofu("apply -auto-approve")
	p.write(`
resource "terraform_data" "node" { count = 1 }
resource "terraform_data" "renamed" {}
moved {
  from = terraform_data.old
  to   = terraform_data.renamed
}
resource "terraform_data" "replaced" { triggers_replace = 2 }
resource "terraform_data" "updated" { input = "b" }
resource "terraform_data" "added" { input = "c" }
output "partly" { value = { ip = "10.0.0.1", id = terraform_data.added.id } }
output "secret" {
  value     = "CANARY"
  sensitive = true
}
`)
	p.tofu("plan -out=plan")
	refused(t, p.file("plan"), "binary plan")
	prior := read(t, p.tofu("show -json plan"), everything())
	equal(t, "instances before", prior.Types["terraform_data"].Count, 5)
	got := map[string]list{}
	for _, r := range prior.Planned.Resources {
		got[strings.TrimPrefix(r.Address, "terraform_data.")] = list{r.Pending, r.PreviousAddress, r.Attributes["id"] != nil, r.Attributes["output"]}
	}
	equal(t, "pending, previous address, has an id, output", got, map[string]list{
		"added": {true, "", false, "c"}, "node[0]": {false, "", true, nil}, "renamed": {false, "terraform_data.old", true, nil},
		"replaced": {true, "", false, nil}, "updated": {false, "", true, "b"},
	})
	equal(t, "outputs after", prior.Planned.Outputs, outputs{
		"partly": {Value: object{"ip": "10.0.0.1"}, Unknown: true}, "secret": {Value: "CANARY", Sensitive: true},
	})

	p.tofu("plan -out=plan -target=terraform_data.added -target=terraform_data.old -target=terraform_data.renamed")
	equal(t, "what -target leaves out stays", len(read(t, p.tofu("show -json plan"), everything()).Planned.Resources), 6)
}

func TestWhatOpenTofuEncrypts(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir()}
	p.write(`
terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase               = "a passphrase for this test"
      encrypted_metadata_alias = "alias"
      hash_function            = "sha256"
      iterations               = 200000
      key_length               = 16
    }
    method "aes_gcm" "main" {
      keys = key_provider.pbkdf2.main
      aad  = [1, 2, 3]
    }
    state { method = method.aes_gcm.main }
  }
}
output "ip" { value = "10.0.0.1" }
`)
	p.tofu("apply -auto-approve")
	keep := withKeys(state.Key{Provider: "main", Passphrase: "a passphrase for this test", AAD: []byte{1, 2, 3}})
	equal(t, "outputs", read(t, p.file("terraform.tfstate"), keep).Outputs, outputs{"ip": {Value: "10.0.0.1"}})
}
