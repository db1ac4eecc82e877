package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

func awaitFile(t *testing.T, path string) {
	t.Helper()
	lab.Eventually(t, path, func() bool { _, err := os.Stat(path); return err == nil })
}

func TestOutputIsWithheldOnceAJobsSecretIsNoLongerKnown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		value    string
		change   func(*lab.Muster, *lab.State)
		withheld bool
	}{
		"rotated": {"output.token", func(_ *lab.Muster, state *lab.State) { state.Secrets["token"] = "second" }, true},
		"not set": {`env("TOKEN")`, func(m *lab.Muster, _ *lab.State) { m.Env = append(m.Env, "TOKEN=") }, true},
		"joined":  {"output.token", func(_ *lab.Muster, state *lab.State) { state.Secrets["more"] = "another" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Nodes: 1})
			node := l.Nodes[0]
			m := newStepRig(t, l, bashStep("talk", `touch waiting; until [ -e go ]; do sleep 0.1; done; echo "after $T"; [ -e again ] || { touch again; false; }`,
				"attempts = 2", `attempt_pause = "0s"`, "environment_variables = { T = "+c.value+" }"))
			m.Env = append(m.Env, "TOKEN=CANARY-first")
			state := l.State()
			state.Secrets = map[string]any{"token": "CANARY-first"}
			if name == "not set" {
				state.Secrets = nil
			}
			m.WriteState(t, state)
			apply := m.Background(t, "apply")
			awaitFile(t, node.Path("waiting"))
			apply.Stop(syscall.SIGKILL)

			c.change(m, state)
			m.WriteState(t, state)
			lab.Must(t, os.WriteFile(node.Path("go"), nil, 0o600))
			shown := m.Expect(t, 0, "apply").Output()
			log := m.Expect(t, 0, "logs", "1").Output()
			if strings.Contains(log, "withheld: it was started with a secret") != c.withheld || strings.Contains(log, "after (sensitive)") == c.withheld {
				t.Errorf("the log is:\n%s", log)
			}
			if files := filesHolding("CANARY", m.Path(".muster"), l.Bastion.Home); len(files) > 0 || strings.Contains(shown, "CANARY") {
				t.Errorf("the secret is in %v, or was shown:\n%s", files, shown)
			}
		})
	}
}

func TestANewRunnerWithAnotherTokenWithholdsOnlyWhatWasStartedBefore(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	const token = `environment_variables = { T = env("TOKEN") }`
	steps := bashStep("first", "touch waiting; until [ -e go ]; do sleep 0.1; done; echo joined", token) + bashStep("second", "echo plain words", token)
	m := newStepRig(t, l, steps)
	m.Env = append(m.Env, "TOKEN=CANARY-first")
	apply := m.Background(t, "apply")
	awaitFile(t, node.Path("waiting"))
	apply.Stop(syscall.SIGKILL)
	lab.Must(t, os.RemoveAll(m.Path(".muster")))
	lab.Must(t, os.WriteFile(node.Path("go"), nil, 0o600))

	m.Env = append(m.Env, "TOKEN=CANARY-second")
	// The other token is an update too, which is held so that the results stay those of the first run.
	writeSteps(t, m, l, "guard { approve = true }\n"+steps)
	shown := m.Expect(t, 3, "apply").Output()
	if strings.Count(shown, "is withheld") != 1 || strings.Contains(shown, "joined") || !strings.Contains(shown, "plain words") {
		t.Errorf("apply showed:\n%s", shown)
	}
	lab.Contains(t, m.Expect(t, 0, "result", "first").Stdout, "joined")
}

const waitingPlaybook = `
- hosts: nodes
  gather_facts: false
  tasks:
    - raw: "cd; touch waiting; until [ -e go ]; do sleep 0.1; done"
    - raw: "cd; echo {{ word | b64encode }} >>words; [ -e again ] || { touch again; false; }"
`

func TestTheBastionRemovesSecretsOnceNoJobNeedsThem(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 1, BastionWithoutKey: true})
	node := l.Nodes[0]
	m := lab.NewMuster(t, l)
	m.Env = append(m.Env, "WORD=CANARY")
	m.WriteState(t, l.State())
	m.Write(t, "play/site.yml", waitingPlaybook)
	m.Write(t, "muster.hcl", l.SSHBlock()+`
bastion { credentials = "copy" }
ansible { vault_password = env("WORD") }
step "play" {
  type       = "ansible"
  upload     = "play"
  playbook   = "site.yml"
  extra_vars = { word = env("WORD") }
  options {
    attempts      = 2
    attempt_pause = "0s"
  }
}`)
	dir := l.Bastion.Path("muster/muster/default")
	secrets := func() []string { return append(filesHolding("CANARY", dir), filesHolding("PRIVATE KEY", dir)...) }

	apply := m.Background(t, "apply")
	awaitFile(t, node.Path("waiting"))
	apply.Stop(syscall.SIGKILL)
	// Any contact has the bastion look, and it must still wait for the job.
	m.Expect(t, 0, "ssh", node.Name, "--", "sleep", "5")
	if files := secrets(); len(files) != 3 {
		t.Fatalf("while the playbook runs, its secrets are %v", files)
	}
	lab.Must(t, os.WriteFile(node.Path("go"), nil, 0o600))
	lab.Eventually(t, "the bastion to remove the secrets", func() bool { return len(secrets()) == 0 })

	// The first try is still judged, and the second is given all that it needs.
	m.Expect(t, 0, "apply")
	if got := strings.Fields(node.Read("words")); fmt.Sprint(got) != "[Q0FOQVJZ Q0FOQVJZ]" {
		t.Errorf("the tries wrote %v", got)
	}

	// These are what a reboot of the bastion would leave, with no process to remove them.
	uploads, _ := filepath.Glob(dir + "/.uploads/play-*")
	leave := func() {
		lab.Must(t, os.MkdirAll(dir+"/.run", 0o700))
		for _, name := range []string{dir + "/.run/key", uploads[0] + "/.muster-ABCDEFGHIJKLMNOPQRSTUVWXYZ"} {
			lab.Must(t, os.WriteFile(name, []byte("CANARY"), 0o600))
		}
	}
	leave()
	if m.Expect(t, 0, "apply"); len(secrets()) > 0 {
		t.Errorf("an apply with nothing to do left %v", secrets())
	}
	for _, command := range [][]string{{"adopt"}, {"ssh", node.Name, "--", "true"}} {
		leave()
		m.Expect(t, 0, command...)
		lab.Eventually(t, command[0]+" to have the secrets removed", func() bool { return len(secrets()) == 0 })
	}
}
