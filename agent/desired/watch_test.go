package desired_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory/source"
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
	write(t, path, stateOf("final"))
	release()
	seen.await(t, "s:final")
	if slices.Contains(seen.list(), "s:intermediate") {
		t.Errorf("a state from the middle of the apply got through: %q", seen.list())
	}
}

// backend is a remote state on made-up time.
type backend struct {
	mu      sync.Mutex
	state   []byte
	problem error
	fetches []time.Time
}

func (b *backend) Traits() source.Traits {
	return source.Traits{Location: "the backend", ShowsLock: true}
}
func (b *backend) Workspace() string { return "default" }

func (b *backend) Fetch(_ context.Context, previous source.Revision) (io.ReadCloser, source.Revision, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fetches = append(b.fetches, time.Now())
	revision := source.Revision{ID: string(b.state)}
	if b.problem != nil {
		return nil, source.Revision{}, b.problem
	}
	if revision == previous {
		return nil, revision, source.ErrUnchanged
	}
	return io.NopCloser(bytes.NewReader(b.state)), revision, nil
}

// serves sets the answer, and gives the times of the fetches in the next hour.
func (b *backend) serves(state []byte, problem error) []time.Time {
	b.mu.Lock()
	b.state = state
	b.problem = problem
	b.fetches = nil
	b.mu.Unlock()
	time.Sleep(time.Hour)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fetches
}

var errLocked = &source.BusyError{Reason: "it is locked", Locked: true}

func watchBackend(t *testing.T, settings ...string) (*desired.Reader, *backend, *answers) {
	r := open(t, t.TempDir(), block("s", settings...), desired.Options{})
	b := &backend{problem: errLocked}
	r.ReadFrom(b)
	return r, b, watch(t, r)
}

func (a *answers) are(t *testing.T, wanted ...string) {
	t.Helper()
	if got := a.list(); !slices.EqualFunc(got, wanted, strings.Contains) {
		t.Fatalf("the answers were %q, want %q", got, wanted)
	}
}

func TestWatchShowsNoStateFromUnderALock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, b, seen := watchBackend(t)
		b.serves(stateOf("intermediate"), errLocked)
		b.serves(stateOf("final"), nil)
		seen.are(t, "locked", "s:final")
	})
}

func TestWatchBacksOffInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 10 * time.Second
		_, b, seen := watchBackend(t, `interval = "10s"`)
		synctest.Wait()
		b.serves(stateOf("a"), nil)
		tries := b.serves(stateOf("a"), errors.New("502"))
		if pause := tries[5].Sub(tries[4]); pause < 8*interval || pause > 16*interval {
			t.Errorf("after several failures the pause is %s", pause)
		}
		b.serves(stateOf("a"), nil)
		seen.are(t, "locked", "s:a", "502", "s:a")
	})
}

func TestPokeOnlyLooksWhenAskedAndUntilItHasAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, b, seen := watchBackend(t, `trigger = "poke"`)
		staysQuiet := func(problem error) {
			t.Helper()
			if fetches := b.serves(stateOf("a"), problem); len(fetches) > 0 {
				t.Fatal("the source was polled")
			}
		}
		staysQuiet(errLocked)

		r.Poke()
		b.serves(nil, errLocked)
		b.serves(stateOf("a"), nil)
		staysQuiet(nil)

		// A poke is answered although nothing has changed.
		r.Poke()
		synctest.Wait()
		seen.are(t, "locked", "s:a", "s:a")
	})
}
