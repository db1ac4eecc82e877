package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

// newStepRig configures muster for the lab's hosts, through the bastion.
func newStepRig(t *testing.T, l *lab.Lab, steps string) *lab.Muster {
	m := lab.NewMuster(t, l)
	m.WriteState(t, l.State())
	writeSteps(t, m, l, steps)
	return m
}

func writeSteps(t *testing.T, m *lab.Muster, l *lab.Lab, steps string) {
	m.Write(t, "muster.hcl", l.SSHBlock()+"bastion {}\n"+steps)
}

// bashStep runs on the nodes, in their homes.
func bashStep(name, script string, options ...string) string {
	return fmt.Sprintf("step %q {\n type = \"bash\"\n hosts = \"nodes\"\n content = %q\n options {\n cwd = \"~\"\n%s\n}\n}\n",
		name, script, strings.Join(options, "\n"))
}

// stamp is a command that adds the time to a file, and stampsIn reads them.
func stamp(file string) string { return "date +%s%N >>" + file + "; " }

func stampsIn(t *testing.T, host *lab.Host, file string) (times []time.Time) {
	for word := range strings.FieldsSeq(host.Read(file)) {
		nanoseconds, err := strconv.ParseInt(word, 10, 64)
		lab.Must(t, err)
		times = append(times, time.Unix(0, nanoseconds))
	}
	return times
}

func TestOptionsOfStepsThatPass(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	m := newStepRig(t, l, bashStep("first", stamp("times"))+
		bashStep("paused", stamp("times"), `pause_before = "2s"`, `pause_after = "2s"`)+
		bashStep("retried", stamp("times")+"[ $(wc -l <times) = 6 ]", "attempts = 4", `attempt_pause = "1s"`)+
		bashStep("odd", "echo kept; echo noise >&2; exit 3", "exit_codes = [3]")+
		bashStep("unkept", "echo dropped", "store_result = false")+
		bashStep("facts", `echo "{\"ports\": [80, $PORT]}" >facts.json`, `structured_result_file = "facts.json"`, `environment_variables = ["PORT=443"]`)+`
step "reader" {
  type    = "python"
  hosts   = "nodes"
  content = "import os; print(os.getcwd(), os.environ['A'], os.environ['B'])"
  options {
    environment_variables = { A = step.odd.hosts[host.name].result, B = step.facts.structured_result.ports[1] }
  }
}`)
	m.Expect(t, 0, "apply")

	times := stampsIn(t, node, "times")
	if len(times) != 6 {
		t.Fatalf("%d tries, want 1, 1 and 4", len(times))
	}
	for i, least := range []time.Duration{2 * time.Second, 2 * time.Second, time.Second, time.Second, time.Second} {
		if gap := times[i+1].Sub(times[i]); gap < least {
			t.Errorf("gap %d is %v, want at least %v", i, gap, least)
		}
	}
	for step, want := range map[string]string{"odd": "kept\n", "reader": "/tmp kept 443\n"} {
		if got := m.Expect(t, 0, "result", step, "node1").Stdout; got != want {
			t.Errorf("the result of %s is %q, want %q", step, got, want)
		}
	}
	if ran, err := m.Run("result", "unkept"); err != nil || ran.Code == 0 || ran.Stdout != "" {
		t.Errorf("a result that was not stored: %+v, %v", ran, err)
	}
	if left, _ := os.ReadDir(node.Path(".muster/jobs")); len(left) > 0 {
		t.Errorf("job folders are left: %v", left)
	}
}

func TestOptionsOfStepsThatFail(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	const stubborn = `trap '' TERM; trap 'echo got USR1' USR1; (trap '' USR1; sleep 600 & setsid sleep 600 & wait) & while :; do sleep 0.2; done`
	for name, c := range map[string]struct {
		script  string
		options []string
		tries   int
		says    []string
		least   time.Duration
	}{
		"three attempts": {script: "echo broken; exit 1", options: []string{`attempt_pause = "0s"`}, tries: 3, says: []string{"exit code 1", "broken"}},
		"125 halts":      {script: "exit 125", tries: 1, says: []string{"halt_codes"}},
		"halt_codes":     {script: "exit 7", options: []string{"halt_codes = [7]"}, tries: 1, says: []string{"exit code 7"}},
		"exit_codes":     {script: "true", options: []string{"exit_codes = [2]", "attempts = 1"}, tries: 1, says: []string{"exit code 0"}},
		"timeout": {
			script: stubborn, options: []string{`timeout = "3s"`, "stop_signal = 10", `stop_timeout = "7s"`, "attempts = 1"},
			tries: 1, says: []string{"timed out after 3s", "got USR1"}, least: 10 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			file := strings.ReplaceAll(name, " ", "-")
			m := newStepRig(t, l, bashStep("work", stamp(file)+c.script, c.options...)+bashStep("later", "touch later"))
			began := time.Now()
			ran := m.Expect(t, 1, "apply")
			lab.Contains(t, ran.Output(), append(c.says, "node1")...)
			if tries := len(stampsIn(t, node, file)); tries != c.tries || time.Since(began) < c.least {
				t.Errorf("%d tries in %v, want %d", tries, time.Since(began), c.tries)
			}
			if _, err := os.Stat(node.Path("later")); err == nil {
				t.Error("the next step ran")
			}
			if left := node.Processes(); len(left) > 0 {
				t.Errorf("the processes %v are left", left)
			}
		})
	}
}

func TestUserAndGroupOptions(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	lab.Program(t, "sudo")
	l := lab.New(t, lab.Options{Nodes: 1})
	m := newStepRig(t, l, bashStep("who", "echo $(id -un) $(id -gn)", `user = "nobody"`, `group = "daemon"`)+
		bashStep("unknown", "touch ran", `user = "no-such-user"`))
	lab.Contains(t, m.Expect(t, 1, "apply").Output(), "node1", "unknown user no-such-user")
	if got := m.Expect(t, 0, "result", "who").Stdout; got != "nobody daemon\n" {
		t.Errorf("it ran as %q", got)
	}
}

func TestOnceWhenUploadAndWatch(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	step := func(name, script, arguments string) string {
		return fmt.Sprintf("step %q {\n type = \"bash\"\n hosts = \"nodes\"\n content = %q\n%s\n}\n", name, script+" >>~/ran", arguments)
	}
	m := newStepRig(t, l, step("once", "echo once", "options { once = true }\nwatch = [\"watched\"]")+
		step("when", "echo when", `when = host.name == "node2"`)+
		step("upload", "cat *.txt", `upload = "files"`)+
		step("watch", "echo watch", `watch = ["watched"]`))
	expect := func(situation string, want ...string) {
		t.Helper()
		m.Expect(t, 0, "apply")
		for i, node := range l.Nodes {
			if got := strings.Join(strings.Fields(node.Read("ran")), " "); got != want[i] {
				t.Errorf("%s: %s ran %q, want %q", situation, node.Name, got, want[i])
			}
			lab.Must(t, os.RemoveAll(node.Path("ran")))
		}
	}
	m.Write(t, "files/a.txt", "a\n")
	m.Write(t, "files/b.txt", "b\n")
	m.Write(t, "watched", "1")
	expect("at first", "once a b watch", "once when a b watch")

	m.Write(t, "files/a.txt", "a\n")
	m.Write(t, "files/.git/HEAD", "moved")
	expect("the same content", "", "")

	m.Write(t, "files/a.txt", "A\n")
	lab.Must(t, os.Remove(m.Path("files/b.txt")))
	expect("a changed upload", "A", "A")

	m.Write(t, "watched", "2")
	expect("a changed watched file", "watch", "watch")

	state := l.State()
	state.Serial = 1
	state.Machines[1].ID = "i-replaced"
	lab.Must(t, l.Nodes[0].Rekey())
	m.WriteState(t, state)
	expect("a replaced machine", "once A watch", "when A watch")
}

func TestParallelLimit(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 3})
	m := newStepRig(t, l, fmt.Sprintf(`
step "alone" {
  type     = "bash"
  hosts    = "nodes"
  parallel = 1
  content  = "mkdir busy && sleep 0.5 && rmdir busy"
  options {
    cwd      = %[1]q
    attempts = 1
  }
}
step "together" {
  type    = "bash"
  hosts   = "nodes"
  content = "echo >>arrived; until [ $(wc -l <arrived) = 3 ]; do sleep 0.1; done"
  options {
    cwd      = %[1]q
    attempts = 1
  }
}`, t.TempDir()))
	m.Expect(t, 0, "apply")
}

func TestRebootStep(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	// The lab's hosts share a kernel, so this one reads its boot id from a file.
	lab.Must(t, os.WriteFile(node.Path("bin/cat"), []byte("#!/bin/sh\ncase $1 in */boot_id) set -- ~/boot ;; esac\nexec /bin/cat \"$@\"\n"), 0o755))
	lab.Must(t, os.WriteFile(node.Path("boot"), []byte("first"), 0o644))
	m := newStepRig(t, l, `
step "reboot" {
  type    = "reboot"
  hosts   = "nodes"
  command = "echo asked >>~/asked"
}
`+bashStep("after", "cat boot"))
	apply := m.Background(t, "apply")
	lab.Eventually(t, "the command", func() bool { return node.Read("asked") != "" })
	node.PowerOff()
	node.AwaitDials(t, 2)
	lab.Must(t, os.WriteFile(node.Path("boot"), []byte("second"), 0o644))
	lab.Must(t, node.Start())
	if ran := apply.Wait(); ran.Code != 0 || node.Read("asked") != "asked\n" {
		t.Fatalf("exit code %d, and the command wrote %q", ran.Code, node.Read("asked"))
	}
	if got := m.Expect(t, 0, "result", "after").Stdout; got != "second\n" {
		t.Errorf("the next step ran in the boot %q", got)
	}
}
