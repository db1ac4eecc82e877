package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

func TestAFloodKeepsItsHeadAndItsTail(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	m := newStepRig(t, l, `journal { log_limit = "20KB" }`+"\n"+
		bashStep("flood", "echo first >&2; seq 1000000 >&2; echo last >&2; exit 3", "attempts = 1"))
	lab.Contains(t, m.Expect(t, 1, "apply").Output(), "exit code 3: last")
	lab.Contains(t, m.Expect(t, 0, "logs").Stdout, "first", provision.Omission, "1000000", "last")
	if log, err := os.Stat(m.Path(".muster/muster/default/journal/runs/1/log")); err != nil || log.Size() > 22_000 {
		t.Errorf("the log is %+v, %v", log, err)
	}
}

func TestMoreHostsThanDescriptors(t *testing.T) {
	t.Parallel()
	const hosts, descriptors = 45, 44
	l := lab.New(t, lab.Options{Nodes: hosts})
	m := lab.NewMuster(t, l)
	state := l.State()
	state.Machines = state.Machines[1:]
	m.WriteState(t, state)
	m.Write(t, "muster.hcl", l.SSHBlock()+bashStep("touch", "echo once >>done", "attempts = 1"))
	apply := m.Command("apply")
	apply.Path = lab.Program(t, "sh")
	apply.Args = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, descriptors), "sh"}, apply.Args...)
	if output, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, node := range l.Nodes {
		if node.Read("done") != "once\n" {
			t.Errorf("%s has %q", node.Name, node.Read("done"))
		}
	}
}

func TestAnApplyThatOnlyAwaitsChecksShowsAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(strings.Replace(r.switchedCheck(""), `"1ms"`, `"10m"`, 1))
	r.Expect(t, 0, "adopt")
	r.set("fail-check")
	apply := r.Background(t, "apply")
	r.await("the checks", func(s agent.Status) bool {
		return s.Phase == agent.PhaseRunning && strings.Contains(s.Reason, "checks")
	})
	lab.Contains(t, r.Expect(t, 0, "cancel").Output(), "the wait for the checks is cancelled")
	if ran := apply.Wait(); ran.Code != 1 || !strings.Contains(ran.Output(), "cancelled") {
		t.Errorf("exit code %d: %s", ran.Code, ran.Output())
	}
	r.clear("fail-check")
	r.apply(0)
}

func TestRetriesOfAFailingCheckLeaveTheLogOfTheInstall(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure("journal { keep_runs = 1 }", r.noting("install", "create", "muster_added"), r.switchedCheck(""))
	r.set("fail-check")
	r.apply(1, "install "+paperHosts)
	for range 3 {
		r.apply(1)
	}
	lab.Contains(t, r.Expect(t, 0, "logs", "--runs").Stdout, "4 (create) failed 3 times in a row", "1 (create) failed")
	lab.Contains(t, r.Expect(t, 0, "logs", "1").Stdout, "install")
	lab.Contains(t, r.Expect(t, 0, "logs", "2").Stdout, "resumes run 3")
}

func TestAMistakeInTheConfigurationHidesNeitherStatusNorLogs(t *testing.T) {
	t.Parallel()
	r := newPaperFleet(t)
	r.configure(r.lifecycle())
	r.apply(0, "install "+paperHosts)
	r.configure(r.lifecycle(), "oops {")
	for command, shows := range map[string]string{"status": "1 (create) passed", "logs": "install"} {
		ran := r.Expect(t, 0, command)
		lab.Contains(t, ran.Stdout, shows)
		lab.Contains(t, ran.Stderr, "going by the journal alone", "Unclosed configuration block")
	}
}
