package ansible_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

// held leaves the login's helper idle, and root's with a task that waits to be released.
const held = `
- hosts: one
  gather_facts: false
  tasks:
    - ping:
    - name: Held
      shell: echo once >>/srv/held; read line </srv/release; exit 3
      become: true
      environment: {TOKEN: hunter2}
`

// impatient notices a silent link soon, and would try a task again after it.
const impatient = `[defaults]
timeout = 60
[ssh_connection]
ssh_args = -o ServerAliveInterval=2 -o ServerAliveCountMax=3
retries = 3
`

func TestNoHelperOutlivesItsPlaybook(t *testing.T) {
	t.Parallel()
	const job = "held"
	killAnsible := func(t *testing.T, r *hostsRig) {
		keepers := r.processes(keeperMark)
		lab.Must(t, syscall.Kill(parentOf(t, keepers[0]), syscall.SIGKILL))
	}
	endings := map[string]struct {
		end  func(*testing.T, *hostsRig)
		says string
	}{
		"failure":      {func(t *testing.T, r *hostsRig) { r.release(t) }, "exit code 3"},
		"cancel":       {func(t *testing.T, r *hostsRig) { lab.Must(t, r.ex.Cancel(t.Context(), job)) }, "stopped with exit code"},
		"SIGKILL":      {killAnsible, "stopped with exit code 137"},
		"cut link":     {func(_ *testing.T, r *hostsRig) { r.link.Cut(); r.link.Restore() }, `unreachable at task "Held"`},
		"stalled link": {func(_ *testing.T, r *hostsRig) { r.link.Stall() }, `unreachable at task "Held"`},
	}
	for version, prefix := range versions(t) {
		for name, ending := range endings {
			t.Run(version+"/"+name, func(t *testing.T) {
				t.Parallel()
				r := newHostsRig(t, prefix, held, 1)
				r.write(t, "ansible.cfg", impatient)
				project, err := r.Inspect(t.Context(), r.ex)
				lab.Must(t, err)
				lab.Must(t, r.Install(t.Context(), r.ex, project))
				lab.Must(t, r.ex.Start(t.Context(), job, provision.Job{
					Interpreter: "sh", Script: r.Script(), Dir: r.Dir, Env: r.Env, StopTimeout: 30 * time.Second,
				}))
				lab.Eventually(t, "the task's start", func() bool { return r.onHost("/srv/held") != "" })
				r.expectPrivacy(t)

				ending.end(t, r)
				exit, err := r.ex.Attach(t.Context(), job, 0, &r.output)
				lab.Must(t, err)
				_, err = r.Judge(t.Context(), r.ex, exit.Code, nil)
				lab.Contains(t, fmt.Sprint(err), ending.says)
				r.link.Restore()
				if name != "failure" {
					// The module goes on, as it would without a helper, and is all that is left.
					lab.Eventually(t, "the helpers' end", func() bool { return len(r.processes(helperMark)) == 1 })
					r.release(t)
				}
				r.expectNothingLeft(t)
				if got := r.onHost("/srv/held"); got != "once\n" {
					t.Errorf("the task wrote %q", got)
				}
			})
		}
	}
}

// release goes through a process of the host, since an overlay has a FIFO of its own.
func (r *hostsRig) release(t *testing.T) {
	waiting := r.processes("read line")
	if len(waiting) == 0 {
		t.Fatal("no task is waiting")
	}
	lab.Must(t, os.WriteFile(fmt.Sprintf("/proc/%d/root/srv/release", waiting[0]), []byte("\n"), 0))
}

// expectPrivacy checks that the accelerator's processes show no secret, and hold
// only pipes and sockets that have no name by which another user could open them.
func (r *hostsRig) expectPrivacy(t *testing.T) {
	if showing := r.processes("hunter2"); len(showing) > 0 {
		t.Errorf("the processes %v show a task's environment", showing)
	}
	keepers := r.processes(keeperMark)
	helpers := r.processes(helperMark)
	if len(keepers) != 1 || len(helpers) < 4 {
		t.Fatalf("the keepers are %v and the helpers %v", keepers, helpers)
	}
	sockets, err := os.ReadFile("/proc/net/unix")
	lab.Must(t, err)
	unnamed := map[string]bool{}
	for line := range strings.Lines(string(sockets)) {
		if fields := strings.Fields(line); len(fields) == 7 {
			unnamed["socket:["+fields[6]+"]"] = true
		}
	}
	for _, pid := range append(helpers, keepers...) {
		// sudo holds the kernel's audit socket.
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "sudo\n" {
			continue
		}
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, fd := range fds {
			target, err := os.Readlink(fd)
			if err != nil {
				continue
			}
			info, err := os.Stat(fd)
			reachable := err == nil && info.Mode()&(os.ModeSocket|os.ModeNamedPipe) != 0
			if reachable && !unnamed[target] && !strings.HasPrefix(target, "pipe:") {
				t.Errorf("%s is %s", fd, target)
			}
		}
	}
}

func parentOf(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	lab.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "PPid:")
	var parent int
	_, err = fmt.Sscan(rest, &parent)
	lab.Must(t, err)
	return parent
}
