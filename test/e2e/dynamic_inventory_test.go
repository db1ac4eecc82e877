package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// runBeside runs a program in muster's folder and environment, and wants it to succeed.
func runBeside(t *testing.T, m *lab.Muster, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), lab.Program(t, program), args...)
	cmd.Dir = m.Dir
	cmd.Env = append(m.Env, "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func unreachableFleet() *lab.State {
	return &lab.State{Lineage: "one", Machines: []lab.Machine{
		{Name: "gate", Role: "bastion", Address: "192.0.2.1"},
		{Name: "web-1", Role: "node", Address: "192.0.2.2"},
	}}
}

func TestTheRenderedWaysInReachNodesThroughTheBastion(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 2})
	m := lab.NewMuster(t, l)
	lab.Must(t, l.State().Write(m.Path("infra.tfstate")))
	m.Env = append(m.Env, "MUSTER_SOURCE="+m.Path("infra.tfstate"))

	t.Run("ssh -F", func(t *testing.T) {
		m.Write(t, "lab.hcl", fmt.Sprintf("ssh {\nuser = %q\nport = %d\nkey_file = %q\nknown_hosts = %q\nhost_keys = \"strict\"\n}\n",
			l.User, l.Port, l.KeyFile, l.KnownHosts))
		m.Expect(t, 0, "render", "-c", "lab.hcl", "--format", "ssh-config", "-o", "ssh.cfg")
		before := l.Bastion.Logins()
		lab.Contains(t, runBeside(t, m, "ssh", "-F", "ssh.cfg", "-o", "BatchMode=yes", l.Nodes[1].Name, "echo at-$LAB_HOST"), "at-"+l.Nodes[1].Name)
		lab.Eventually(t, "a login on the bastion", func() bool { return l.Bastion.Logins() > before })
	})

	t.Run("ansible-playbook -i muster", func(t *testing.T) {
		m.Write(t, "own.cfg", fmt.Sprintf("User %s\nPort %d\nIdentityFile %s\nUserKnownHostsFile %s\n", l.User, l.Port, l.KeyFile, l.KnownHosts))
		m.Write(t, "site.yml", "- hosts: nodes\n  gather_facts: false\n  tasks:\n    - raw: echo {{ inventory_hostname }} > $HOME/played\n")
		m.Env = append(m.Env, "ANSIBLE_SSH_ARGS=-F "+m.Path("own.cfg"))
		before := l.Bastion.Logins()
		output := runBeside(t, m, "ansible-playbook", "-i", m.Binary, "site.yml")
		for _, node := range l.Nodes {
			lab.Contains(t, node.Read("played"), node.Name)
		}
		lab.Eventually(t, "a login on the bastion for each node", func() bool { return l.Bastion.Logins() >= before+len(l.Nodes) })
		if strings.Contains(output, "WARNING") || strings.Contains(output, "ERROR") {
			t.Errorf("Ansible complains:\n%s", output)
		}
	})
}

func TestAnsibleCallsListOnceAndFindsTheConfigurationByTheLink(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	state := unreachableFleet()
	state.Machines = append(state.Machines, lab.Machine{Name: "stopped", Role: "node"})
	m.WriteState(t, state)
	configure := func(path, group, from string) {
		lab.Must(t, os.MkdirAll(filepath.Dir(m.Path(path)), 0o700))
		m.Write(t, path, fmt.Sprintf("source \"s\" {\nfrom = %q\n}\ninventory {\ngroup %q { where = true }\n}\n", from, group))
	}
	configure("project/muster.hcl", "from_parent", "../terraform.tfstate")
	configure("project/hidden/.muster.hcl", "from_beside", "../../terraform.tfstate")
	lab.Must(t, os.Mkdir(m.Path("project/plain"), 0o700))
	for _, dir := range []string{"hidden", "plain"} {
		lab.Must(t, os.Symlink(m.Binary, m.Path("project/"+dir+"/muster")))
	}
	m.Write(t, "counted", fmt.Sprintf("#!/bin/sh\necho \"$@\" >> %s\nexec %s \"$@\"\n", m.Path("calls"), m.Binary))
	lab.Must(t, os.Chmod(m.Path("counted"), 0o700))

	for _, program := range []string{"ansible-inventory", "ansible/bin/ansible-inventory"} {
		m.Write(t, "calls", "")
		output := runBeside(t, m, program, "-i", "project/hidden", "-i", "project/plain", "-i", "counted", "--list")
		lab.Contains(t, output, `"from_parent"`, `"from_beside"`, "192.0.2.2")
		if strings.Contains(output, "WARNING") || strings.Contains(output, "ERROR") {
			t.Errorf("%s complains:\n%s", program, output)
		}
		if calls, _ := os.ReadFile(m.Path("calls")); string(calls) != "--list\n" {
			t.Errorf("%s called the script with %q", program, calls)
		}
	}
}

func TestListHasACacheThatHidesErrorsOnlyWhenTold(t *testing.T) {
	t.Parallel()
	var reads atomic.Int32
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reads.Add(1)
		if down.Load() {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		_, _ = w.Write(unreachableFleet().JSON())
	}))
	defer server.Close()
	configure := func(settings string) *lab.Muster {
		down.Store(false)
		m := lab.NewMuster(t, nil)
		m.Env = append(m.Env, "XDG_CACHE_HOME="+m.Path("cache"))
		m.Write(t, "muster.hcl", fmt.Sprintf("source \"s\" {\nfrom = %q\n%s\n}\n", server.URL, settings))
		lab.Contains(t, m.Expect(t, 0, "--list").Stdout, "web-1")
		reads.Store(0)
		down.Store(true)
		return m
	}

	m := configure(`cache = "1h"`)
	lab.Contains(t, m.Expect(t, 0, "--list").Stdout, "web-1")
	if reads.Load() != 0 {
		t.Errorf("a fresh cache let %d requests through", reads.Load())
	}
	for _, settings := range []string{"", `cache = "1ms"`} {
		if ran := configure(settings).Expect(t, 1, "--list"); ran.Stdout != "" {
			t.Errorf("with %q a failure printed %s", settings, ran.Stdout)
		}
	}
	lab.Contains(t, configure("cache = \"1ms\"\ncache_on_error = true").Expect(t, 0, "--list").Stdout, "web-1")
}

func TestListAnswersFromTheAppliedInventoryWhileTheStateIsLocked(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	m.Write(t, "muster.hcl", "source \"s\" {\nfrom = \"terraform.tfstate\"\n}\n")
	m.WriteState(t, unreachableFleet())
	m.Expect(t, 0, "adopt")
	want := m.Expect(t, 0, "--list").Stdout

	// This is how Terraform holds a local state while it applies.
	info, err := os.ReadFile(lab.Fixture("local/lock.info.json"))
	lab.Must(t, err)
	m.Write(t, ".terraform.tfstate.lock.info", string(info))
	file, err := os.OpenFile(m.Path("terraform.tfstate"), os.O_RDWR, 0)
	lab.Must(t, err)
	defer file.Close()
	lab.Must(t, syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))

	m.Expect(t, 3, "render")
	m.Expect(t, 3, "--list", "--state-dir", "nothing-applied")
	if ran := m.Expect(t, 0, "--list"); ran.Stdout != want || ran.Stderr != "" {
		t.Errorf("while locked:\n%s\nwant:\n%s", ran.Output(), want)
	}
}
