package ssh_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/provision/ssh"
	"github.com/muster/muster/test/lab"
)

func claims(host *lab.Host) []string {
	found, _ := filepath.Glob(host.Path("lock/*"))
	return found
}

func TestOneHolderAtATime(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	var holders atomic.Int32
	var contenders sync.WaitGroup
	var release func()
	for i := range 3 {
		contenders.Go(func() {
			unlock, err := newPool(t, l, ssh.Options{}).Executor(target(l, l.Bastion)).Lock(t.Context(), "lock", fmt.Sprint("runner ", i))
			if err == nil && holders.Add(1) == 1 {
				release = unlock
			} else if !errors.As(err, new(*ssh.LockedError)) {
				t.Errorf("contender %d: %v", i, err)
			}
		})
	}
	if contenders.Wait(); holders.Load() != 1 {
		t.Fatalf("%d holders", holders.Load())
	}
	late := newPool(t, l, ssh.Options{})
	_, err := late.Executor(target(l, l.Bastion)).Lock(t.Context(), "lock", "late")
	wantError(t, err, "locked by runner ")
	release()
	_, err = late.Executor(target(l, l.Bastion)).Lock(t.Context(), "lock", "late")
	lab.Must(t, err)
	late.Close()
	lab.Eventually(t, "the lock to lapse with its connection", func() bool { return len(claims(l.Bastion)) == 0 })
}

func TestLockAcrossALostLink(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	link, err := l.Link(l.Bastion)
	lab.Must(t, err)
	to := target(l, l.Bastion)
	to.Address = link.Address
	holder := newPool(t, l, ssh.Options{}).Executor(to)
	_, err = holder.Lock(t.Context(), "lock", "first")
	lab.Must(t, err)
	link.Cut()
	lab.Eventually(t, "the lock to lapse", func() bool { return len(claims(l.Bastion)) == 0 })
	link.Restore()
	lab.Eventually(t, "the lock to be taken again", func() bool { return len(claims(l.Bastion)) == 1 })
	lab.Must(t, holder.Put(t.Context(), "file", strings.NewReader(""), 0o600))

	// A holder that vanishes leaves its connection open, but stops renewing.
	link.Stall()
	lab.Must(t, os.Chtimes(claims(l.Bastion)[0], time.Time{}, time.Now().Add(-time.Hour)))
	_, err = newPool(t, l, ssh.Options{}).Executor(target(l, l.Bastion)).Lock(t.Context(), "lock", "second")
	lab.Must(t, err)
	link.Cut()
	link.Restore()
	lab.Eventually(t, "the first holder to stop writing", func() bool {
		return errors.As(holder.Put(t.Context(), "file", strings.NewReader(""), 0o600), new(*ssh.LockedError))
	})
}

func TestAChoreIsCalledOffByTheNextOne(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	pool := ssh.NewPool(ssh.Options{Home: l.Home})
	defer pool.Close()
	bastion := pool.Executor(ssh.Target{Address: l.Bastion.Address, Port: l.Port, User: l.User, KeyFile: l.KeyFile})
	release, err := bastion.Lock(t.Context(), "lock", "the test")
	lab.Must(t, err)
	// The second takes longer than any first one could, so that it writes last.
	for _, script := range []string{"echo first >>done", "sleep 2; echo second >>done"} {
		lab.Must(t, bastion.Leave(t.Context(), ssh.Chore{Script: script, Lock: "lock", Flag: "run/flag"})) //nolint:staticcheck // it is under test
	}
	release()
	lab.Eventually(t, "the second chore", func() bool { return strings.Contains(l.Bastion.Read("done"), "second") })
	if got := l.Bastion.Read("done"); got != "second\n" {
		t.Errorf("the chores wrote %q", got)
	}
}
