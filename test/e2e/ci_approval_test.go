package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// The jobs in docs/ci.md approve, on a new runner, the ID that another printed.
func TestAHoldIsApprovedOnAnotherRunner(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	m := lab.NewMuster(t, l)
	m.Write(t, "muster.hcl", l.SSHBlock()+`
source "infra" {
  from   = "terraform.tfstate"
  settle = "0s"
}
bastion {}
guard { approve = true }
step "work" {
  type    = "bash"
  content = "echo ran >> $HOME/runs"
}`)
	state := l.State()
	all := state.Machines
	for round, hosts := range []int{2, 3} {
		state.Machines = all[:hosts]
		m.WriteState(t, state)
		held := m.Expect(t, 3, "apply", "--state-dir", t.TempDir())
		id := regexp.MustCompile(`muster approve (\w+)`).FindStringSubmatch(held.Stderr)
		if id == nil {
			t.Fatalf("no ID in:\n%s", held.Stderr)
		}

		runner := t.TempDir()
		m.Expect(t, 3, "apply", "--state-dir", runner)
		m.Expect(t, 0, "approve", id[1], "--state-dir", runner)
		m.Expect(t, 0, "apply", "--state-dir", runner)
		if runs := strings.Count(l.Bastion.Read("runs"), "ran"); runs != round+1 {
			t.Fatalf("the step has run %d times in %d rounds", runs, round+1)
		}
	}
}
