package source_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

func initRecord(kind, config string) string {
	return fmt.Sprintf(`{"version": 3, "backend": {"type": %q, "config": %s, "hash": 1}}`, kind, config)
}

func TestWorkingDirectoryNamesItsState(t *testing.T) {
	t.Parallel()
	const record, selected = ".terraform/terraform.tfstate", ".terraform/environment"
	type files = map[string]string
	for _, test := range []struct {
		name          string
		files         files
		workspace     string
		env           []string
		want, wantsIn string
	}{
		{name: "no init", want: "DIR/terraform.tfstate", wantsIn: "default"},
		{name: "selected", files: files{selected: "pre\n"}, want: "DIR/terraform.tfstate.d/pre/terraform.tfstate", wantsIn: "pre"},
		{name: "TF_WORKSPACE", files: files{selected: "pre"}, env: []string{"TF_WORKSPACE=pro"}, want: "DIR/terraform.tfstate.d/pro/terraform.tfstate", wantsIn: "pro"},
		{name: "named", files: files{selected: "pre"}, env: []string{"TF_WORKSPACE=pro"}, workspace: "default", want: "DIR/terraform.tfstate", wantsIn: "default"},
		{name: "local path", files: files{record: initRecord("local", `{"path": "s/x.tfstate", "workspace_dir": null}`)}, want: "DIR/s/x.tfstate", wantsIn: "default"},
		{
			name: "TF_DATA_DIR", env: []string{"TF_DATA_DIR=data"}, want: "DIR/all/dev/terraform.tfstate", wantsIn: "dev",
			files: files{selected: "pre", "data/environment": "dev", "data/terraform.tfstate": initRecord("local", `{"path": "x", "workspace_dir": "all"}`)},
		},
		{name: "s3", files: files{record: initRecord("s3", `{"bucket": "b", "key": "k", "workspace_key_prefix": null}`)}, workspace: "pre", want: "s3://b/env:/pre/k", wantsIn: "pre"},
		{name: "s3 with no prefix", files: files{record: initRecord("s3", `{"bucket": "b", "key": "k", "workspace_key_prefix": ""}`)}, workspace: "pre", want: "s3://b/pre/k", wantsIn: "pre"},
		{name: "http", files: files{record: initRecord("http", `{}`)}, env: []string{"TF_HTTP_ADDRESS=https://me:pw@git.test/s?t=1"}, want: "https://git.test/s", wantsIn: "default"},
		{
			name: "pg", files: files{record: initRecord("pg", `{"schema_name": "s"}`)}, env: []string{"PG_CONN_STR=host=db.test password=pw dbname=tf"},
			want: "postgres://db.test:5432/tf (s.states, workspace default)", wantsIn: "default",
		},
		{
			name: "cloud by name", files: files{selected: "net", record: initRecord("cloud", `{"organization": "acme", "workspaces": {"name": "net"}}`)},
			want: "tfe://app.terraform.io/acme/net", wantsIn: "net",
		},
		{
			name: "cloud by tags", files: files{record: initRecord("cloud", `{"workspaces": {"tags": ["a"]}}`)},
			env: []string{"TF_CLOUD_HOSTNAME=tfe.test", "TF_CLOUD_ORGANIZATION=acme", "TF_WORKSPACE=net"}, want: "tfe://tfe.test/acme/net", wantsIn: "net",
		},
		{
			name: "remote by prefix", files: files{record: initRecord("remote", `{"hostname": "tfe.test", "organization": "acme", "workspaces": [{"prefix": "net-"}]}`)},
			workspace: "pro", want: "tfe://tfe.test/acme/net-pro", wantsIn: "pro",
		},
		{name: "cos", files: files{record: initRecord("cos", `{}`)}, want: "DIR (cos, workspace default)", wantsIn: "default"},
		// These two are named as in the first release, since the cache and the choice of a bastion go by the name.
		{name: "gcs", files: files{record: initRecord("gcs", `{"bucket": "b"}`)}, want: "DIR (gcs, workspace default)", wantsIn: "default"},
		{
			name: "azurerm", files: files{record: initRecord("azurerm", `{"storage_account_name": "a", "container_name": "c", "key": "k"}`)},
			workspace: "pre", want: "DIR (azurerm, workspace pre)", wantsIn: "pre",
		},
		{
			name: "remote with the prefix in the name", files: files{record: initRecord("remote", `{"organization": "acme", "workspaces": [{"prefix": "net-"}]}`)},
			env: []string{"TF_WORKSPACE=net-pro"}, want: "tfe://app.terraform.io/acme/net-pro", wantsIn: "net-pro",
		},
		{name: "terragrunt", files: files{"terragrunt.hcl": ""}, want: "DIR (terragrunt, workspace default)", wantsIn: "default"},
		{
			name: "initialised terragrunt", files: files{"terragrunt.hcl": "", ".terragrunt-cache/a/b/" + record: initRecord("s3", `{"bucket": "b", "key": "k"}`)},
			want: "s3://b/k", wantsIn: "default",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := tree(t, test.files)
			s := open(t, source.Spec{Dir: dir, Workspace: test.workspace}, test.env...)
			if got := strings.Replace(s.Traits().Location, dir, "DIR", 1); got != test.want || s.Workspace() != test.wantsIn {
				t.Errorf("got %s in %s, want %s in %s", got, s.Workspace(), test.want, test.wantsIn)
			}
		})
	}
}

func TestMissingStateComesWithAdvice(t *testing.T) {
	t.Parallel()
	for advice, files := range map[string]map[string]string{
		"name a state file":        {},
		"nothing has been applied": {"main.tf": `resource "a" "b" {}`},
		"terraform init":           {"main.tf": "terraform {\n  backend \"s3\" {}\n}"},
		"tofu init":                {"main.tf.json": `{"terraform": {"cloud": {}}}`},
		"dev, pro (choose with":    {"terraform.tfstate.d/dev/terraform.tfstate": "", "terraform.tfstate.d/pro/terraform.tfstate": ""},
	} {
		wantAnswer(t, open(t, source.Spec{From: tree(t, files)}), source.Revision{}, source.ErrNoState, advice)
	}
}

func TestBackendIsFoundAgainAfterInit(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "infra")
	s := open(t, source.Spec{From: dir})
	wantAnswer(t, s, source.Revision{}, source.ErrNoState)

	write(t, filepath.Join(dir, "terraform.tfstate"), "plain")
	revision := wantState(t, s, source.Revision{}, "plain")

	write(t, filepath.Join(dir, ".terraform/terraform.tfstate"), `{"backend": {"config": {"password": "`+lab.WrongSecret)
	wantFailure(t, s, revision, "run init")

	write(t, filepath.Join(dir, "moved.tfstate"), "moved")
	write(t, filepath.Join(dir, ".terraform/terraform.tfstate"), initRecord("local", `{"path": "moved.tfstate"}`))
	wantState(t, s, revision, "moved")
}

func TestWorkspacesOfANamedFile(t *testing.T) {
	t.Parallel()
	dir := tree(t, map[string]string{"terraform.tfstate": "default", "terraform.tfstate.d/pre/terraform.tfstate": "pre's", "copy": "a copy"})
	wantState(t, open(t, source.Spec{Dir: dir, From: "terraform.tfstate", Workspace: "pre"}), source.Revision{}, "pre's")
	wantAnswer(t, open(t, source.Spec{Dir: dir, From: "terraform.tfstate", Workspace: "pro"}), source.Revision{}, source.ErrNoState)
	wantState(t, open(t, source.Spec{Dir: dir, From: "copy", Workspace: "pre"}), source.Revision{}, "a copy")
	wantFailure(t, open(t, source.Spec{Dir: dir, From: "copy", Workspace: "pre", Workspaces: []string{"pre", "pro"}}), source.Revision{}, "${workspace}")
}

func TestStatePullChoosesItsProgram(t *testing.T) {
	t.Parallel()
	const program = "#!/bin/sh\ncase $1 in workspace) echo '* default'; echo '  pre';; *) echo \"${0##*/} $* in $TF_WORKSPACE\";; esac"
	both := "PATH=" + tree(t, map[string]string{"tofu": program, "terraform": program, "terragrunt": program})
	cos := tree(t, map[string]string{".terraform/terraform.tfstate": initRecord("cos", `{}`)})
	none := source.Revision{}

	wantState(t, open(t, source.Spec{From: cos}, both), none, "tofu state pull in default")
	wantState(t, open(t, source.Spec{From: cos, Workspace: "pre"}, both), none, "tofu state pull in pre")
	wantAnswer(t, open(t, source.Spec{From: cos, Workspace: "pro"}, both), none, source.ErrNoState, "does not exist")
	wantState(t, open(t, source.Spec{From: cos}, "PATH="+tree(t, map[string]string{"terraform": program})), none, "terraform state pull")
	wantFailure(t, open(t, source.Spec{From: cos}, "PATH="), none, "tofu or terraform", "command")
	wantState(t, open(t, source.Spec{From: tree(t, map[string]string{"terragrunt.hcl": ""})}, both), none, "terragrunt state pull")

	write(t, filepath.Join(cos, ".terraform.lock.hcl"), `# This file is maintained automatically by "terraform init".`)
	wantState(t, open(t, source.Spec{From: cos}, both), none, "terraform state pull")
}

func TestCommand(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	dir := tree(t, map[string]string{"pre.json": "pre's state", "print": "#!/bin/sh\ncat $TF_WORKSPACE.json"})
	shell := func(line string, env ...string) *source.Source {
		return open(t, source.Spec{Dir: dir, Command: []string{"sh", "-c", line}}, env...)
	}
	s := open(t, source.Spec{Dir: dir, Command: []string{"./print"}, Workspace: "pre"})
	wantAnswer(t, s, wantState(t, s, source.Revision{}, "pre's state"), source.ErrUnchanged)
	wantAnswer(t, shell("echo"), source.Revision{}, source.ErrNoState, "printed nothing")
	wantFailure(t, shell(`echo '{}'; echo "no: $VAULT_TOKEN https://me:lab-secret@h.test/p?sig=lab-secret" >&2; exit 4`, "VAULT_TOKEN="+lab.WrongSecret),
		source.Revision{}, "exit status 4", "no: (hidden) https://h.test/p")

	marker := fmt.Sprint("SLOW_COMMAND=", os.Getpid())
	slow := open(t, source.Spec{Dir: dir, Command: []string{"sh", "-c", "sleep 300 & wait"}, Timeout: 200 * time.Millisecond}, marker)
	wantFailure(t, slow, source.Revision{}, "within 200ms")
	lab.Eventually(t, "the command's child to end", func() bool { return len(lab.ProcessesWith(marker)) == 0 })
}
