package provision_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func TestStepSurvivesEveryLossOfItsLink(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	link, err := l.Link(l.Bastion)
	lab.Must(t, err)
	via := target(l, link.Address)
	ex := newPool(t, l, ssh.Options{Via: &via, KeepAlive: 500 * time.Millisecond}).Executor(target(l, node.Address))

	faults := []struct{ cause, mend func() }{
		{link.Cut, link.Restore},
		{link.Stall, func() {
			// Only the keep-alives can notice.
			time.Sleep(2500 * time.Millisecond)
			link.Restore()
		}},
		{node.Stop, func() { lab.Must(t, node.Start()) }},
		{l.Bastion.Stop, func() { lab.Must(t, l.Bastion.Start()) }},
	}
	var numbers strings.Builder
	for n := range 20000 {
		fmt.Fprintln(&numbers, n+1)
	}
	// The job says a line, waits for the fault, and says more while nobody listens.
	script, want := "echo ran >>count\n", ""
	for i := range faults {
		script += fmt.Sprintf("printf 'before %d\\nhalf '\n%s\nseq 20000\n: >said%[1]d\n", i, awaitFile(node.Path(fmt.Sprint("fault", i))))
		want += fmt.Sprintf("before %d\nhalf %s", i, &numbers)
	}
	var journal record
	done := make(chan error, 1)
	go func() {
		_, err := provision.Run(t.Context(), ex, "install", provision.Step{Attempts: 3, StoreResult: true, Job: provision.Job{Script: script}}, journal.tracker())
		done <- err
	}()
	for i, fault := range faults {
		lab.Eventually(t, "the job's line", func() bool { return strings.HasSuffix(journal.log.String(), fmt.Sprintf("before %d\nhalf ", i)) })
		fault.cause()
		write(t, node.Path(fmt.Sprint("fault", i)), "")
		lab.Eventually(t, "the job to go on", func() bool { return exists(node.Path(fmt.Sprint("said", i))) })
		fault.mend()
	}
	lab.Must(t, <-done)
	if got := journal.log.String(); got != want || node.Read("count") != "ran\n" {
		t.Errorf("the log has %d bytes, want %d; the count is %q", len(got), len(want), node.Read("count"))
	}
	if logins := l.Bastion.Logins(); logins < 4 {
		t.Errorf("%d logins to the bastion: a fault went unnoticed", logins)
	}
	lab.Eventually(t, "the abandoned readers to end", func() bool { return len(node.Processes()) == 0 })
}

// Each save is a moment at which muster can die, with that save on disk or not.
func TestACrashAtAnySaveRepeatsNoAttempt(t *testing.T) {
	t.Parallel()
	_, host, m := sshMachine(t)
	crash := errors.New("crash")
	for moment := range 8 {
		id := fmt.Sprint("step", moment)
		step := provision.Step{Attempts: 2, StoreResult: true, Job: provision.Job{Script: fmt.Sprintf(`echo ran >>%s; echo done; [ "$(wc -l <%[1]s)" -ge 2 ]`, id)}}
		var journal record
		dying := journal.tracker()
		save, saves := dying.Save, 0
		dying.Save = func(progress provision.Progress) error {
			if saves++; saves <= moment/2 {
				return save(progress)
			}
			if moment%2 == 1 {
				_ = save(progress)
			}
			return crash
		}
		if _, err := provision.Run(t.Context(), m, id, step, dying); !errors.Is(err, crash) {
			t.Fatalf("moment %d: %v", moment, err)
		}
		result, err := provision.Run(t.Context(), m, id, step, journal.tracker())
		if err != nil || result.Stdout != "done" || host.Read(id) != "ran\nran\n" {
			t.Errorf("moment %d: %+v, %v, and the job wrote %q", moment, result, err, host.Read(id))
		}
	}
}

func TestWhatIsKnownOfAFailedStep(t *testing.T) {
	t.Parallel()
	_, host, m := sshMachine(t)
	step := provision.Step{Attempts: 3, Patience: time.Millisecond, Job: provision.Job{Script: "echo ran >>count; sleep 600"}}
	expect := func(situation string, from provision.Progress, want, not error) {
		t.Helper()
		journal := record{saved: []provision.Progress{from}}
		if _, err := provision.Run(t.Context(), m, "job", step, journal.tracker()); !errors.Is(err, want) || errors.Is(err, not) {
			t.Errorf("%s: got %v, want %v", situation, err, want)
		}
		if journal.last() != from {
			t.Errorf("%s: the progress became %+v", situation, journal.last())
		}
	}
	intended, launched := provision.Progress{Attempt: 1}, provision.Progress{Attempt: 1, Launched: true}
	expect("launched, and no trace", launched, provision.ErrOutcomeUnknown, provision.ErrNotStarted)

	lab.Must(t, m.Start(t.Context(), "job-1", step.Job))
	lab.Eventually(t, "the job", func() bool { return host.Read("count") != "" })
	host.PowerOff()
	expect("a new step on a dead host", provision.Progress{}, provision.ErrNotStarted, provision.ErrOutcomeUnknown)
	expect("intended, on a dead host", intended, provision.ErrOutcomeUnknown, provision.ErrNotStarted)
	expect("launched, on a dead host", launched, provision.ErrOutcomeUnknown, provision.ErrNotStarted)
	lab.Must(t, host.Start())
	expect("after a power cut", launched, provision.ErrOutcomeUnknown, provision.ErrNotStarted)
	if got := host.Read("count"); got != "ran\n" {
		t.Errorf("the job wrote %q", got)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	_, host, m := sshMachine(t)
	host.Mounts = "mount -t tmpfs -o size=256k tmpfs " + host.Home
	lab.Must(t, host.Restart())
	lab.Must(t, m.Put(t.Context(), "inventory", strings.NewReader("whole"), 0o600))

	wantError(t, m.Put(t.Context(), "inventory", strings.NewReader(strings.Repeat("x", 1<<20)), 0o600), "inventory", "the disk is full")
	fill := provision.Step{StoreResult: true, Job: provision.Job{Script: "head -c 1000000 /dev/zero; exit 0"}}
	_, err := provision.Run(t.Context(), m, "fill", fill, provision.Tracker{})
	wantError(t, err, "could not store its result", "disk full")
	_, err = provision.Run(t.Context(), m, "next", provision.Step{Job: provision.Job{Script: "true"}}, provision.Tracker{})
	wantError(t, err, "the disk is full")
	if !errors.Is(err, provision.ErrNotStarted) {
		t.Errorf("%v is not ErrNotStarted", err)
	}
	_, err = m.Executor.(*ssh.Executor).Lock(t.Context(), "lock", "me")
	wantError(t, err, "No space left")
	if got, err := m.Output(t.Context(), "cat inventory; ls -A .muster/jobs"); string(got) != "wholejob-fill-1\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReboot(t *testing.T) {
	t.Parallel()
	_, host, m := sshMachine(t)
	// The lab's hosts share a kernel, so this one reads its boot id from a file.
	write(t, host.Path("bin/cat"), "#!/bin/sh\ncase $1 in */boot_id) set -- ~/boot ;; esac\nexec /bin/cat \"$@\"\n")
	write(t, host.Path("boot"), "first")
	command := func(script string, timeout time.Duration) provision.Step {
		return provision.Step{Job: provision.Job{Script: script, Timeout: timeout}}
	}
	wantError(t, provision.Reboot(t.Context(), m, "refused", command("echo not allowed; exit 1", time.Hour), provision.Tracker{}), "reboot command failed", "not allowed")
	wantError(t, provision.Reboot(t.Context(), m, "idle", command("true", time.Second), provision.Tracker{}), "did not reboot within 1s")

	var journal record
	step, done := command("echo sent >>count; sleep 600", time.Hour), make(chan error, 1)
	go func() { done <- provision.Reboot(t.Context(), m, "real", step, journal.tracker()) }()
	lab.Eventually(t, "the command", func() bool { return host.Read("count") != "" })
	host.PowerOff()
	host.AwaitDials(t, 3)
	select {
	case err := <-done:
		t.Fatalf("it ended while the host was down: %v", err)
	default:
	}
	write(t, host.Path("boot"), "second")
	lab.Must(t, os.RemoveAll(host.Path(".muster")))
	lab.Must(t, host.Start())
	lab.Must(t, <-done)

	// As if muster had died just after it noted its intent.
	lab.Must(t, provision.Reboot(t.Context(), m, "real", step, provision.Tracker{Progress: journal.saved[0]}))
	if got := host.Read("count"); got != "sent\n" {
		t.Errorf("the command wrote %q", got)
	}
}
