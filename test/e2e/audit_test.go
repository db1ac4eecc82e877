package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func TestTheAuditFollowsFromRunnerToRunner(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	m := lab.NewMuster(t, l)
	state := l.State()
	state.Secrets = map[string]any{"password": "hunter2-hunter2"}
	m.WriteState(t, state)
	m.Write(t, "muster.hcl", fmt.Sprintf(`source "infra" {
  from   = "terraform.tfstate"
  settle = "0s"
}
%s
bastion {}
guard { approve = true }
step "work" {
  hosts   = "nodes"
  type    = "bash"
  content = "true"
  options { environment_variables = { PASSWORD = output.password } }
}
`, l.SSHBlock()))
	base := m.Env
	newRunner := func(user string) {
		lab.Must(t, os.RemoveAll(m.Path(".muster")))
		m.Env = append(slices.Clone(base), "GITLAB_USER_LOGIN="+user)
	}

	newRunner("ann")
	m.Expect(t, 3, "apply")
	m.Expect(t, 0, "approve", "--reason", "it's $(fine)\nbob approve")
	m.Expect(t, 0, "apply")
	newRunner("bob")
	m.Expect(t, 0, "exec", "nodes", "--reason", "a look", "--", "echo", "hunter2-hunter2")
	lab.Contains(t, m.Expect(t, 0, "status").Stdout, "by ann")
	newRunner("cy")
	m.Expect(t, 0, "apply")

	var audit struct{ Entries []agent.AuditEntry }
	lab.Must(t, json.Unmarshal([]byte(m.Expect(t, 0, "audit", "--json").Stdout), &audit))
	var got []string
	for _, entry := range audit.Entries {
		got = append(got, strings.Join([]string{entry.Actor, entry.Via, entry.Action, entry.Workspace, entry.Reason}, "|"))
	}
	if want := []string{"ann|gitlab|approve|default|it's $(fine)\nbob approve", "bob|gitlab|exec|default|a look"}; !slices.Equal(got, want) {
		t.Errorf("the audit has %q, want %q", got, want)
	}
	if text := m.Expect(t, 0, "audit").Stdout; strings.Count(text, "\n") != 2 || strings.Contains(text, "hunter2") {
		t.Errorf("the audit reads:\n%s", text)
	}
	m.Expect(t, 2, "audit", "--workspace", "misspelt")
}
