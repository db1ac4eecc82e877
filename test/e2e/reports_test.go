package e2e

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

// changeTimes has every file and folder under some folders.
func changeTimes(t *testing.T, dirs ...string) map[string]time.Time {
	t.Helper()
	times := map[string]time.Time{}
	for _, dir := range dirs {
		lab.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				times[path] = info.ModTime()
			}
			return err
		}))
	}
	return times
}

func TestAPullRequestThatDropsTwoMastersFailsOnAFreshClone(t *testing.T) {
	t.Parallel()
	lab.Program(t, "tofu")
	m := lab.NewMuster(t, nil)
	home := t.TempDir()
	m.Env = lab.Env(home)
	project, err := lab.NewProject(m.Path("terraform"))
	lab.Must(t, err)
	_, err = project.Apply([]lab.Machine{
		{Name: "master-1", Role: "master", Address: "192.0.2.1"},
		{Name: "master-2", Role: "master", Address: "192.0.2.2"},
		{Name: "master-3", Role: "master", Address: "192.0.2.3"},
		{Name: "node-1", Role: "node", Address: "192.0.2.4"},
	})
	lab.Must(t, err)
	// The key is not set, since a pull request is not given it.
	m.Write(t, "muster.hcl", `
source "infra" { from = "terraform" }
ssh { key = env("SSH_PRIVATE_KEY") }
bastion {}
step "leave" {
  on      = ["remove"]
  type    = "bash"
  content = "true"
}`)
	m.Write(t, "terraform/terraform.tfvars.json",
		`{"hosts": {"master-1": {"role": "master", "address": "192.0.2.1"}, "node-1": {"role": "node", "address": "192.0.2.4"}}}`)
	_, err = project.Run("plan", "-out", "tfplan")
	lab.Must(t, err)
	plan, err := project.Run("show", "-json", "tfplan")
	lab.Must(t, err)
	m.Write(t, "plan.json", plan)
	before := changeTimes(t, m.Dir, home)

	markdown := m.Expect(t, 3, "plan", "--format", "markdown", "plan.json").Stdout
	lab.Contains(t, markdown, "## muster plan: needs approval; 0 to add, 0 to change, 0 to replace, 2 to remove",
		"\n- remove   master-2 ", "\n- remove   master-3 ", "masters would lose its majority: 1 of 3", "compared with the present state", "`leave`")
	if strings.Contains(markdown, "master-1") || strings.Contains(markdown, "node-1") {
		t.Errorf("a host that stays is named:\n%s", markdown)
	}
	lab.Contains(t, m.Expect(t, 3, "plan", "plan.json").Stdout, "compared with the present state", "2 to remove")
	lab.Contains(t, m.Expect(t, 3, "plan", "--json", "plan.json").Stdout, `"against": "state"`, `"unknown": []`)
	if after := changeTimes(t, m.Dir, home); !maps.Equal(before, after) {
		t.Errorf("the preview has written something:\nbefore: %v\nafter: %v", before, after)
	}
}

type applyJSON struct {
	Result    string
	Pipelines []struct {
		Result, Cause, Reason string
		Runs                  []agent.Run
		Pending               []agent.HostNote
	}
}

func decodeApply(t *testing.T, ran lab.Ran) (apply applyJSON) {
	t.Helper()
	if err := json.Unmarshal([]byte(ran.Stdout), &apply); err != nil || len(apply.Pipelines) == 0 {
		t.Fatalf("no outcome (%v) in:\n%s", err, ran.Output())
	}
	return apply
}

func reportIn(t *testing.T, m *lab.Muster, name string) string {
	t.Helper()
	text, err := os.ReadFile(m.Path(name))
	lab.Must(t, err)
	return string(text)
}

func TestReportsNameTheHostThatWasToleratedAndALockedState(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	m := lab.NewMuster(t, l)
	m.Write(t, "muster.hcl", l.SSHBlock()+`
source "infra" {
  from   = "terraform.tfstate"
  settle = "0s"
}
step "work" {
  type     = "bash"
  hosts    = "nodes"
  tolerate = 1
  content  = "test ! -e $HOME/broken || exit 125"
}`)
	m.WriteState(t, l.State())
	lab.Must(t, os.WriteFile(l.Nodes[1].Path("broken"), nil, 0o644))
	good, bad := l.Nodes[0].Name, l.Nodes[1].Name
	args := []string{"apply", "--json", "--report", "junit=out.xml", "--report", "markdown=out.md"}

	apply := decodeApply(t, m.Expect(t, 0, args...))
	if pending := apply.Pipelines[0].Pending; apply.Result != "passed" || len(pending) != 1 || pending[0].Host != bad {
		t.Errorf("got %+v", apply)
	}
	lab.Contains(t, reportIn(t, m, "out.md"), "## muster apply: passed, with 1 host pending", "1 **failed**: `"+bad+"`; 1 passed: `"+good+"`")
	lab.Contains(t, reportIn(t, m, "out.xml"), `tests="3" failures="1" errors="0"`, `step work" name="`+bad+`"`, "tolerated: ")

	release := lab.LockState(t, m.Path("terraform.tfstate"), []byte(`{"ID": "1", "Operation": "OperationTypeApply"}`))
	defer release()
	apply = decodeApply(t, m.Expect(t, 3, args...))
	if apply.Result != "waiting" || apply.Pipelines[0].Cause != "locked" {
		t.Errorf("got %+v", apply)
	}
	lab.Contains(t, reportIn(t, m, "out.xml"), `<error type="waiting"`, "locked")
}

func TestAnApplyThatIsStoppedLeavesNoPassBehind(t *testing.T) {
	t.Parallel()
	for signal, result := range map[syscall.Signal]string{syscall.SIGINT: "cancelled", syscall.SIGTERM: "unfinished", syscall.SIGKILL: "unfinished"} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			// The step runs on the bastion, so that it ends with the lab.
			l := lab.New(t, lab.Options{Nodes: 1})
			m := lab.NewMuster(t, l)
			m.Write(t, "muster.hcl", l.SSHBlock()+`
source "infra" {
  from       = "${workspace}.tfstate"
  workspaces = ["dev", "pro"]
  settle     = "0s"
}
bastion {}
step "work" {
  type    = "bash"
  content = "echo at work; sleep 600"
}`)
			lab.Must(t, l.State().Write(m.Path("dev.tfstate")))
			m.Write(t, "out.md", "## muster apply: passed\n")
			process := m.Background(t, "apply", "--json", "--report", "junit=out.xml", "--report", "markdown=out.md")
			lab.Eventually(t, "the step", func() bool { return strings.Contains(process.Output(), "| at work") })
			ran := process.Stop(signal)

			if markdown := reportIn(t, m, "out.md"); !strings.HasPrefix(markdown, "## muster apply: "+result) || strings.Contains(markdown, "passed") {
				t.Errorf("want %s, got:\n%s", result, markdown)
			}
			lab.Contains(t, reportIn(t, m, "out.xml"), `<error type="`+result+`"`)
			if signal == syscall.SIGKILL {
				return
			}
			apply := decodeApply(t, ran)
			if ran.Code != 1 || len(apply.Pipelines) != 2 || len(apply.Pipelines[0].Runs) != 1 || apply.Pipelines[1].Result != result {
				t.Errorf("exit code %d, with %+v", ran.Code, apply)
			}
		})
	}
}
