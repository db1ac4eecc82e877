package hosts

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

const visit = `{raw: 'echo x >>$HOME/visits'}`

// expectLoggedOut waits for less long than a ControlPersist master would idle.
func expectLoggedOut(t *testing.T, host *lab.Host) {
	t.Helper()
	endpoint := netip.MustParseAddrPort(host.Endpoint())
	local := fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(endpoint.Addr().AsSlice()), endpoint.Port())
	established := regexp.MustCompile(`: ` + local + ` \S+ 01 `)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		sockets, err := os.ReadFile("/proc/net/tcp")
		if err != nil {
			lab.Unavailable(t, "this system has no /proc/net/tcp")
		}
		if !established.Match(sockets) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("a connection has outlived the playbook")
		}
	}
}

func TestACancelledPlaybookLeavesNoConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, config.NoBastion)
	task := r.playbook("play", `[`+visit+`, {raw: sleep 600}]`)
	task.Step.StopTimeout = time.Minute
	s := r.open()
	ctx, cancel := context.WithCancelCause(t.Context())
	ended := make(chan error)
	go func() {
		_, err := s.Run(ctx, task)
		ended <- err
	}()
	lab.Eventually(t, "the first task", func() bool { return r.lab.Nodes[0].Read("visits") != "" })
	cancel(provision.ErrCancelled)
	if err := <-ended; !errors.Is(err, provision.ErrCancelled) {
		t.Errorf("got %v", err)
	}
	expectLoggedOut(t, r.lab.Nodes[0])
}

func TestAPlaybookIsPickedUpByAnotherProcess(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, config.OnBastion)
	r.access.Bastion.CopyCredentials = true
	node := r.lab.Nodes[0]
	task := r.playbook("play", `[`+visit+`, {raw: 'until [ -e $HOME/go ]; do sleep 0.1; done'}, {meta: reset_connection}, {raw: id}]`)
	var saved provision.Progress
	task.Tracker.Save = func(progress provision.Progress) error { saved = progress; return nil }

	first := r.open()
	ctx, crash := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := first.Run(ctx, task)
		ended <- err
	}()
	lab.Eventually(t, "the first task", func() bool { return node.Read("visits") != "" })
	crash()
	<-ended
	first.Close()

	second := r.open()
	lab.Must(t, os.WriteFile(node.Path("go"), nil, 0o600))
	task.Tracker.Progress = saved
	outcome, err := second.Run(t.Context(), task)
	if err != nil || !slices.Equal(outcome.Passed, []string{"node1"}) || node.Read("visits") != "x\n" {
		t.Fatalf("got %+v, %v and the visits %q\n%s", outcome, err, node.Read("visits"), &r.output)
	}
	expectLoggedOut(t, node)
	lab.Must(t, second.Finish(t.Context(), false))
	if _, err := os.Stat(r.lab.Bastion.Path("muster/muster/default/" + runDir)); err == nil {
		t.Error("the run's files are still there")
	}
}

func TestADeadHostFailsAloneAndIsReachedByTheNextTry(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, config.ThroughBastion)
	r.access.SSH.Wait = 100 * time.Millisecond
	r.lab.Nodes[1].Stop()
	s := r.open()
	outcome, err := s.Run(t.Context(), r.playbook("once", "["+visit+"]"))
	if !errors.Is(err, steps.ErrHostsFailed) || !slices.Equal(outcome.Passed, []string{"node1"}) {
		t.Fatalf("got %+v, %v\n%s", outcome, err, &r.output)
	}
	lab.Contains(t, outcome.Failed["node2"], "unreachable", "refused")

	task := r.playbook("twice", "["+visit+"]")
	task.Limit, task.Step.Attempts = []string{"node2"}, 2
	task.Tracker.Save = func(progress provision.Progress) error {
		if progress.Attempt == 2 {
			return r.lab.Nodes[1].Start()
		}
		return nil
	}
	r.stdout(t.Context(), s, task)
	if got := r.lab.Nodes[0].Read("visits") + r.lab.Nodes[1].Read("visits"); got != "x\nx\n" {
		t.Errorf("the visits are %q", got)
	}
}

func TestAnsibleTrustsWhatMusterHasPinned(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, config.NoBastion)
	r.write("ansible.cfg", "[defaults]\nhost_key_checking = False\n[ssh_connection]\nssh_args = -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null\n")
	node, s := r.lab.Nodes[0], r.open()
	lab.Must(t, s.Verify(t.Context(), r.inv.Hosts))

	// The key changes just after muster has seen it, so that only Ansible can notice.
	task := r.playbook("late", "["+visit+"]")
	task.Step.Env = map[string]string{"ANSIBLE_HOST_KEY_CHECKING": "False"}
	task.Tracker.Save = func(progress provision.Progress) error {
		if progress.Launched {
			return nil
		}
		return node.Rekey()
	}
	outcome, _ := s.Run(t.Context(), task)
	lab.Contains(t, outcome.Failed["node1"], "Host key verification failed")

	var changed *ssh.KeyChangedError
	if _, err := r.open().Run(t.Context(), r.playbook("changed", "["+visit+"]")); !errors.As(err, &changed) || !errors.Is(err, provision.ErrNotStarted) {
		t.Errorf("got %v", err)
	}
	if node.Logins() > 0 {
		t.Fatal("the host was logged in to")
	}
	r.inv.Hosts[1].Incarnation = "replaced"
	r.stdout(t.Context(), r.open(), r.playbook("replaced", "["+visit+"]"))
}

func TestAHostsOwnLoginWinsAndOtherProtocolsAreNeverDialled(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, config.NoBastion)
	wrongKey := r.write("wrong", "")
	_, err := lab.WriteKey(wrongKey)
	lab.Must(t, err)
	r.access.SSH.Login = config.Login{User: "nobody-at-all", Port: 1, KeyFile: wrongKey}
	r.inv.Groups[0].Vars = inventory.Vars{"ansible_port": json.Number(fmt.Sprint(r.lab.Port))}
	r.inv.Hosts[0].Skip = true
	r.inv.Hosts[1].Vars = inventory.Vars{"ansible_ssh_private_key_file": r.lab.KeyFile}
	r.options.Pipeline.Rules.VarsDir = r.options.Pipeline.Dir
	r.write("group_vars/all.yml", "ansible_user: "+r.lab.User)
	r.write("host_vars/node2.yml", "ansible_connection: winrm")
	s := r.open()

	lab.Must(t, s.Verify(t.Context(), r.inv.Hosts))
	r.stdout(t.Context(), s, r.playbook("play", `[{raw: 'echo x >>$HOME/visits', when: inventory_hostname == 'node1'}]`))
	task := script("script", "cat $HOME/visits")
	task.Host = r.inv.Hosts[1]
	if got := r.stdout(t.Context(), s, task); got != "x" {
		t.Errorf("got %q", got)
	}
	task.Host = r.inv.Hosts[2]
	if _, err := s.Run(t.Context(), task); err == nil || !strings.Contains(err.Error(), "node2 has ansible_connection=winrm") {
		t.Errorf("got %v", err)
	}
	if log := r.lab.Nodes[1].Log(); strings.Count(log, "\n") != 1 {
		t.Errorf("the Windows host was dialled:\n%s", log)
	}
}

func TestABastionListedByAnotherAddressIsTrustedThere(t *testing.T) {
	t.Parallel()
	r := newRig(t, -1, config.OnBastion)
	public, err := r.lab.Link(r.lab.Bastion)
	lab.Must(t, err)
	r.access.Bastion.Address, r.inv.Groups[0].Hosts = public.Address, []string{"bastion"}
	r.access.Bastion.Port, r.access.SSH.Port = r.lab.Port, 1
	r.stdout(t.Context(), r.open(), r.playbook("play", "["+visit+"]"))
	lab.Contains(t, r.lab.Bastion.Read("visits"), "x")
}
