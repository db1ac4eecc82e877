package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// countingStep says a numbered line, waits for the file "go", then says more.
const countingStep = `echo ran >>count; echo line-1-; until [ -e go ]; do sleep 0.1; done; seq -f line-%g- 2 500; touch done`

func expectWholeLog(t *testing.T, log string, host *lab.Host) {
	t.Helper()
	for n := 1; n <= 500; n++ {
		if count := strings.Count(log, fmt.Sprintf("line-%d-", n)); count != 1 {
			t.Fatalf("line %d is there %d times:\n%s", n, count, log)
		}
	}
	if got := host.Read("count"); got != "ran\n" {
		t.Errorf("the step wrote %q", got)
	}
}

func finishUnseen(t *testing.T, host *lab.Host) {
	lab.Must(t, os.WriteFile(host.Path("go"), nil, 0o600))
	lab.Eventually(t, "the step to end", func() bool { _, err := os.Stat(host.Path("done")); return err == nil })
}

func TestLinkCutDuringAStep(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	link, err := l.Link(l.Bastion)
	lab.Must(t, err)
	m := newStepRig(t, l, bashStep("long", countingStep, `timeout = "5m"`))
	state := l.State()
	state.Machines[0].Address = link.Address
	m.WriteState(t, state)

	apply := m.Background(t, "apply")
	lab.Eventually(t, "the first line", func() bool { return strings.Contains(apply.Output(), "line-1-") })
	link.Cut()
	finishUnseen(t, l.Nodes[0])
	link.Restore()
	if ran := apply.Wait(); ran.Code != 0 {
		t.Fatalf("exit code %d", ran.Code)
	}
	expectWholeLog(t, apply.Output(), l.Nodes[0])
	expectWholeLog(t, m.Expect(t, 0, "logs").Stdout, l.Nodes[0])
}

func TestALocalStepOutlivesMuster(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	// The node only lends its home as the place to work in.
	place := l.Nodes[0]
	m := newStepRig(t, l, strings.NewReplacer(`"nodes"`, `"localhost"`, `"~"`, `"`+place.Home+`"`).Replace(bashStep("long", countingStep, `timeout = "5m"`)))
	apply := m.Background(t, "apply")
	lab.Eventually(t, "the first line", func() bool { return strings.Contains(apply.Output(), "line-1-") })
	lab.Must(t, syscall.Kill(-apply.Pid, syscall.SIGKILL))
	apply.Wait()
	finishUnseen(t, place)
	m.Expect(t, 0, "apply")
	expectWholeLog(t, m.Expect(t, 0, "logs").Stdout, place)
}

func TestAKeyThatContradictsItsPinIsRefused(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	m := newStepRig(t, l, bashStep("work", "echo ran >>count"))
	m.Expect(t, 0, "apply")
	lab.Must(t, node.Rekey())
	logins := node.Logins()
	for _, command := range [][]string{{"apply", "--force"}, {"ssh", "node1", "true"}} {
		lab.Contains(t, m.Expect(t, 1, command...).Stderr, "host key of node1 has changed")
	}
	if node.Logins() != logins || node.Read("count") != "ran\n" {
		t.Error("muster logged in, or ran the step")
	}
}

func TestSSHCommand(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	m := newStepRig(t, l, "")
	if ran := m.Expect(t, 7, "ssh", "node2", "echo $LAB_HOST; exit 7"); ran.Stdout != "node2\n" || l.Bastion.Logins() != 1 {
		t.Errorf("got %+v, with %d logins to the bastion", ran, l.Bastion.Logins())
	}
	piped := m.Command("ssh", "node1", "tr", "-d", "b")
	piped.Stdin = strings.NewReader("abc")
	if output, err := piped.Output(); string(output) != "ac" {
		t.Errorf("got %q, %v", output, err)
	}

	// script(1) gives muster a terminal.
	onTerminal := m.Command()
	onTerminal.Path = lab.Program(t, "script")
	onTerminal.Args = []string{"script", "-qec", m.Binary + " ssh node1", "/dev/null"}
	keys, err := onTerminal.StdinPipe()
	lab.Must(t, err)
	fmt.Fprintln(keys, `[ -t 0 ] && echo "terminal of $LAB_HOST"; exit`)
	output, err := onTerminal.Output()
	lab.Must(t, err)
	lab.Contains(t, string(output), "terminal of node1")
}
