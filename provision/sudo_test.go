package provision_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

// sudoerMachine logs in as an ordinary user who may use sudo, as on a cloud
// image. The user and the sudoers file exist only in the host's mount namespace.
func sudoerMachine(t *testing.T) *machine {
	lab.NeedRoot(t)
	lab.Program(t, "sudo")
	l := lab.New(t, lab.Options{Nodes: -1})
	host := l.Bastion
	const uid = 61234
	for name, content := range map[string]string{
		"passwd":  read("/etc/passwd") + fmt.Sprintf("operator1:*:%d:%[1]d::%s:/bin/sh\n", uid, host.Home),
		"sudoers": "Defaults !fqdn, !syslog, !pam_acct_mgmt, !pam_session, !pam_setcred\noperator1 ALL=(ALL:ALL) NOPASSWD: ALL\n",
	} {
		private := filepath.Join(l.Dir, name)
		lab.Must(t, os.WriteFile(private, []byte(content), 0o444))
		host.Mounts += "mount --bind " + private + " /etc/" + name + "\n"
	}
	lab.Must(t, errors.Join(os.Chmod(l.Dir, 0o755), os.Chmod(l.KeyFile+".pub", 0o644), os.Chown(host.Home, uid, uid), host.Restart()))
	login := target(l, host.Address)
	login.User = "operator1"
	return &machine{Executor: newPool(t, l, ssh.Options{}).Executor(login), home: host.Home}
}

func TestAnotherUser(t *testing.T) {
	t.Parallel()
	m := sudoerMachine(t)
	run := func(t *testing.T, step provision.Step) (provision.Result, error) {
		step.StoreResult = true
		return provision.Run(t.Context(), m, t.Name(), step, provision.Tracker{})
	}
	for want, job := range map[string]provision.Job{
		"operator1 61234": {User: "operator1"},
		"root 0":          {User: "0"},
		"nobody 1":        {User: "nobody", Group: "daemon"},
		"operator1 1":     {Group: "daemon"},
	} {
		t.Run(want, func(t *testing.T) {
			job.Interpreter, job.Script, job.Env = "bash", `read -r; echo "$(id -un) $(id -g)$V"`, map[string]string{"V": "'\n$(x)"}
			if result, err := run(t, provision.Step{Job: job}); result.Stdout != want+job.Env["V"] {
				t.Errorf("got %q, %v", result.Stdout, err)
			}
		})
	}
	t.Run("unknown names", func(t *testing.T) {
		for name, job := range map[string]provision.Job{"no-such-user": {User: "no-such-user"}, "no-such-group": {Group: "no-such-group"}} {
			_, err := run(t, provision.Step{Job: job})
			wantError(t, err, "unknown", name)
		}
	})
	t.Run("works in a private upload folder", func(t *testing.T) {
		source := t.TempDir()
		write(t, filepath.Join(source, "file"), "uploaded")
		lab.Must(t, provision.Sync(t.Context(), m, source, "private/upload"))
		if result, err := run(t, provision.Step{Job: provision.Job{Script: "cat file", User: "nobody", Dir: "private/upload"}}); result.Stdout != "uploaded" {
			t.Errorf("got %q, %v", result.Stdout, err)
		}
	})
	t.Run("a structured result that only root can read", func(t *testing.T) {
		result, err := run(t, provision.Step{StructuredResultFile: "r.json", Job: provision.Job{Script: "umask 077; echo true >r.json", User: "root"}})
		if result.Structured != true {
			t.Errorf("got %+v, %v", result, err)
		}
	})
	for name, job := range map[string]provision.Job{
		"stops a job of root's":            {User: "root", Script: stubborn},
		"stops what the job ran with sudo": {Script: "sudo --preserve-env=MARK sh -c " + provision.Quote(stubborn)},
	} {
		t.Run(name, func(t *testing.T) {
			mark := newMark()
			job.Env, job.StopTimeout = map[string]string{"MARK": mark}, 200*time.Millisecond
			m.start(t, job)
			lab.Eventually(t, "the children", func() bool { return len(lab.ProcessesWith("MARK="+mark)) >= 5 })
			assertHidden(t, mark, m.home)
			lab.Must(t, m.Cancel(t.Context(), t.Name()))
			m.assertGone(t, mark)
		})
	}
}
