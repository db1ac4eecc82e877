package desired_test

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/test/lab"
)

// answers is what a daemon would learn from Settled each time Watch calls it.
type answers struct {
	mu  sync.Mutex
	all []string
}

func watch(t *testing.T, r *desired.Reader) *answers {
	ctx, cancel := context.WithCancel(context.Background())
	a := &answers{}
	var watching sync.WaitGroup
	watching.Go(func() {
		r.Watch(ctx, func() {
			answer := summary(r.Settled(ctx))
			a.mu.Lock()
			defer a.mu.Unlock()
			a.all = append(a.all, answer)
		})
	})
	t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	return a
}

func (a *answers) list() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.all)
}

func (a *answers) await(t *testing.T, part string) {
	t.Helper()
	lab.Eventually(t, part, func() bool {
		all := a.list()
		return len(all) > 0 && strings.Contains(all[len(all)-1], part)
	})
}

func TestWatchFollowsALocalApplyWithoutPolling(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate.d", "pre", "terraform.tfstate")
	seen := watch(t, open(t, dir, block("s", `workspace = "pre"`, `interval = "24h"`), desired.Options{}))
	seen.await(t, "there is no state")

	write(t, path, stateOf("first"))
	seen.await(t, "s:first")
	release := lab.LockState(t, path, nil)
	seen.await(t, "locked")
	write(t, path, stateOf("intermediate"))
	time.Sleep(600 * time.Millisecond) // longer than the quiet period
	write(t, path, stateOf("final"))
	release()
	seen.await(t, "s:final")
	if slices.Contains(seen.list(), "s:intermediate") {
		t.Errorf("a state from the middle of the apply got through: %q", seen.list())
	}
}

func TestWatchBacksOffInAnOutage(t *testing.T) {
	t.Parallel()
	const interval = 20 * time.Millisecond
	s := newServer(t, stateOf("a"))
	seen := watch(t, open(t, t.TempDir(), block("s", s.from, `interval = "20ms"`, "settle = 0"), desired.Options{}))
	seen.await(t, "s:a")
	s.set(http.StatusBadGateway, nil)
	seen.await(t, "502")
	start := len(s.requests())
	lab.Eventually(t, "more tries", func() bool { return len(s.requests()) >= start+5 })
	if tries := s.requests()[start:]; tries[4].Sub(tries[3]) < 8*interval {
		t.Errorf("after several failures the pause is only %s", tries[4].Sub(tries[3]))
	}
	s.set(http.StatusOK, stateOf("a"))
	seen.await(t, "s:a")
	if len(seen.list()) != 3 {
		t.Errorf("want one call for each new answer, got %q", seen.list())
	}
}

func TestPokeOnlyLooksWhenAskedAndUntilItHasAnAnswer(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	s.set(http.StatusLocked, nil)
	r := open(t, t.TempDir(), block("s", s.from, `interval = "5ms"`, `trigger = "poke"`), desired.Options{})
	seen := watch(t, r)
	staysQuiet := func() {
		t.Helper()
		before := len(s.requests())
		if time.Sleep(200 * time.Millisecond); len(s.requests()) != before {
			t.Fatal("the source was polled")
		}
	}
	staysQuiet()

	r.Poke()
	seen.await(t, "locked")
	s.set(http.StatusOK, stateOf("a"))
	seen.await(t, "s:a")
	time.Sleep(100 * time.Millisecond)
	staysQuiet()

	calls := len(seen.list())
	r.Poke()
	lab.Eventually(t, "a poke to be answered though nothing changed", func() bool { return len(seen.list()) > calls })
}
