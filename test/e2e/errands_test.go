package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func TestRunTouchesItsHostsAloneSurvivesAKillAndLeavesAnAddDue(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 3})
	m := newStepRig(t, l, `
step "join" {
  type    = "bash"
  hosts   = "muster_added:&nodes"
  content = "echo joined >>~/notes"
}
step "restart" {
  on       = ["manual"]
  type     = "ansible"
  hosts    = "nodes"
  upload   = "project"
  playbook = "restart.yml"
}`)
	m.Write(t, "project/restart.yml", `
- hosts: nodes
  gather_facts: false
  tasks:
    - {shell: "echo {{ why }} >>$HOME/notes; until [ -e $HOME/go ]; do sleep 0.1; done", tags: restart}
    - {shell: "echo untagged >>$HOME/notes"}`)
	m.Write(t, "project/other.yml", `[{hosts: nodes, gather_facts: false, tasks: [{shell: "echo other >>$HOME/notes"}]}]`)
	state := l.State()
	all := state.Machines
	state.Machines = all[:3]
	m.WriteState(t, state)
	m.Expect(t, 0, "apply")
	state.Machines = all
	m.WriteState(t, state)
	m.Expect(t, 0, "pause", "--until", "1h", "--reason", "works")
	applied := l.Bastion.Read("muster/muster/default/inventory.ini")

	args := []string{"run", "restart", "--limit", "node2", "--tags", "restart", "-e", "why=one-secret"}
	running := m.Background(t, args...)
	lab.Eventually(t, "the playbook", func() bool { return strings.Contains(l.Nodes[1].Read("notes"), "one-secret") })
	running.Stop(syscall.SIGKILL)
	lab.Must(t, os.WriteFile(l.Nodes[1].Path("go"), nil, 0o600))
	lab.Contains(t, m.Expect(t, 0, args...).Output(), "run 2 (manual): reattached", "run 2 passed")
	m.Expect(t, 0, "run", "project/other.yml", "-l", "node1")

	notes := []string{l.Nodes[0].Read("notes"), l.Nodes[1].Read("notes"), l.Nodes[2].Read("notes")}
	if want := []string{"joined\nother\n", "joined\none-secret\n", ""}; !slices.Equal(notes, want) {
		t.Errorf("the hosts have %q, want %q", notes, want)
	}
	if l.Bastion.Read("muster/muster/default/inventory.ini") != applied {
		t.Error("the applied inventory has changed")
	}
	expectInNoFile(t, []string{m.Path(".muster"), l.Bastion.Path("muster")}, "one-secret")
	lab.Contains(t, m.Expect(t, 0, "status").Stdout, "paused", "(works)")
	lab.Contains(t, m.Expect(t, 0, "plan").Stdout, "+ node3", "1 to add")
	m.Expect(t, 2, "run", "restart", "--limit", "")
}

func TestExecPassesArgumentsUnchangedAndNamesTheHostsThatDiffer(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 4})
	m := newStepRig(t, l, bashStep("slow", "touch started; until [ -e go ]; do sleep 0.1; done", `environment_variables = { A = sensitive("hunter22") }`))
	// A run has the lock throughout.
	m.Background(t, "apply")
	lab.Eventually(t, "the run", func() bool { return slices.ContainsFunc(l.Nodes, hasStarted) })
	defer m.Expect(t, 0, "cancel")

	awkward := []string{"", "a b", "$HOME", "`id`", "it's", `"\`, "*", "-x", "--", "two\nlines", "ü;|&", "hunter22"}
	ran := m.Expect(t, 0, append([]string{"exec", "node1", "--json", "--", "printf", "[%s]"}, awkward...)...)
	answer := decodeJSON[agent.Execution](t, ran.Stdout).Hosts[0]
	if want := "[" + strings.Join(awkward[:11], "][") + "][(sensitive)]"; answer.Output != want {
		t.Errorf("the host saw %q, want %q", answer.Output, want)
	}

	lab.Must(t, os.WriteFile(l.Nodes[1].Path("odd"), []byte("odd one\n"), 0o600))
	l.Nodes[3].Stop()
	shown := m.Expect(t, 1, "exec", "nodes", "--", "sh", "-c", "cat odd 2>/dev/null && exit 3; echo usual").Output()
	lab.Contains(t, shown, "node1, node3\n    | usual\n", "node2: exit code 3\n    | odd one\n", "node4: not started", "2 passed, 2 failed", "did not pass on node2, node4")
	lab.Must(t, l.Nodes[3].Start())
	lab.Contains(t, m.Expect(t, 0, "logs", "x2", "--host", "node2").Stdout, "odd one")
	lab.Contains(t, m.Expect(t, 0, "history", "node2").Stdout, "run x2 (exec) failed", "exit code 3")
	expectInNoFile(t, []string{m.Path(".muster/muster/default/journal")}, "hunter22")
	m.Expect(t, 2, "exec", "all", "uptime")
}

func TestExecDoesNotPassOnALoginThatRunsSomethingElse(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	l.Nodes[0].Config = []string{"ForceCommand true"}
	lab.Must(t, l.Nodes[0].Restart())
	m := newStepRig(t, l, bashStep("unused", "true"))
	lab.Contains(t, m.Expect(t, 1, "exec", "node1", "--", "true").Output(), "node1: not started", "no POSIX shell")
}

func hasStarted(host *lab.Host) bool {
	_, err := os.Stat(host.Path("started"))
	return err == nil
}

func TestShellReachesHostsThroughTheBastionAndLeavesNoKey(t *testing.T) {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 2, Isolated: true})
	m := lab.NewMuster(t, l)
	m.WriteState(t, l.State())
	key, err := os.ReadFile(l.KeyFile)
	lab.Must(t, err)
	temp := t.TempDir()
	m.Env = append(m.Env, "THE_KEY="+string(key), "TMPDIR="+temp)
	m.Write(t, "muster.hcl", fmt.Sprintf(`
ssh {
  user = %q
  port = %d
  key  = env("THE_KEY")
}
bastion {}
inventory { vars_dir = "vars" }
ansible { vault_password = "open sesame" }`, l.User, l.Port))
	m.Write(t, "vars/group_vars/all.yml", "word: from-the-vault\n")
	m.Expect(t, 0, "shell", "--", "ansible-vault", "encrypt", "vars/group_vars/all.yml")

	pinged := m.Expect(t, 0, "shell", "--", "ansible", "all", "-m", "ping", "-a", "data={{word}}").Stdout
	if strings.Count(pinged, `"ping": "from-the-vault"`) != 3 {
		t.Errorf("not all three hosts answered:\n%s", pinged)
	}
	lab.Contains(t, m.Expect(t, 7, "shell", "ssh", "node2", "echo $LAB_HOST; exit 7").Stdout, "node2")
	m.Expect(t, 0, "shell", "--", "scp", "muster.hcl", "node1:copied")
	lab.Contains(t, l.Nodes[0].Read("copied"), "bastion {}")

	lab.Must(t, l.Nodes[1].Rekey())
	lab.Contains(t, m.Expect(t, 255, "shell", "ssh", "node2", "true").Stderr, "Host key verification failed")

	waiting := m.Background(t, "shell", "--", "sh", "-c", `echo ready; exec >&- 2>&-; while [ -e "$ANSIBLE_CONFIG" ]; do sleep 0.1; done`)
	lab.Eventually(t, "the command", func() bool { return strings.Contains(waiting.Output(), "ready") })
	waiting.Stop(syscall.SIGKILL)
	lab.Eventually(t, "the folder's removal", func() bool {
		left, _ := filepath.Glob(filepath.Join(temp, "muster-*"))
		return len(left) == 0
	})
	expectInNoFile(t, []string{m.Path(".muster"), l.Home, temp, l.Bastion.Path("")}, strings.Split(string(key), "\n")[2], "open sesame")
}
