package desired_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/test/lab"
)

func TestFreshFileIsWaitedOutAndNotRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate")
	write(t, path, stateOf("a"))
	want(t, summary(open(t, dir, block("s"), desired.Options{}).Settled(t.Context())), "s:a")

	written := time.Now()
	write(t, path, stateOf("b"))
	want(t, summary(open(t, dir, block("s", `settle = "1s"`), desired.Options{}).Await(t.Context(), 0, nil)), "s:b")
	if waited := time.Since(written); waited < 980*time.Millisecond {
		t.Errorf("acted %s after the write", waited)
	}

	// A file from a machine whose clock is ahead must not be fresh for ever.
	lab.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
	want(t, summary(open(t, dir, block("s"), desired.Options{}).Await(t.Context(), 0, nil)), "s:b")
}

func TestLongQuietPeriodCountsFromTheLastWrite(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate")
	write(t, path, stateOf("a"))
	patient := block("s", `settle = "1h"`)
	r := open(t, dir, patient, desired.Options{})
	_, err := r.Await(t.Context(), 0, nil)
	if wait := waitError(t, err); wait.Locked || wait.RetryIn < 50*time.Minute {
		t.Errorf("got %+v", wait)
	}
	want(t, summary(r.ReadWithin(t.Context(), 0, nil)), "s:a")
	want(t, summary(r.ReadWithin(t.Context(), time.Millisecond, nil)), "s:a")

	lab.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
	want(t, summary(open(t, dir, patient, desired.Options{}).Settled(t.Context())), "s:a")
	// This reader saw the file change just now, whatever its date says.
	_, err = r.Settled(t.Context())
	lab.Contains(t, waitError(t, err).Reason, "1h0m0s (settle)")
}

func TestWithNoLockToSeeOnlyTheDaemonGuesses(t *testing.T) {
	t.Parallel()
	s := newServer(t, stateOf("a"))
	r := open(t, t.TempDir(), block("s", s.from), desired.Options{})
	_, err := r.Settled(t.Context())
	lab.Contains(t, waitError(t, err).Reason, "30s")
	want(t, summary(r.Await(t.Context(), 0, nil)), "s:a")
	want(t, summary(open(t, t.TempDir(), block("s", s.from, `trigger = "poke"`), desired.Options{}).Settled(t.Context())), "s:a")
}

func TestAwaitGivesUpOnAStateThatKeepsChanging(t *testing.T) {
	t.Parallel()
	s := newServer(t, stateOf("a"))
	r := open(t, t.TempDir(), block("s", s.from, `settle = "2s"`), desired.Options{})
	_, err := r.Await(t.Context(), 0, func(*desired.WaitError) { s.set(http.StatusOK, stateOf("b")) })
	lab.Contains(t, waitError(t, err).Reason, "changing")
}

func TestAwaitOutlastsALock(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate")
	release := lab.LockState(t, path, nil)
	r := open(t, dir, block("s"), desired.Options{})
	for _, limit := range []time.Duration{0, 150 * time.Millisecond} {
		if _, err := r.ReadWithin(t.Context(), limit, nil); !waitError(t, err).Locked {
			t.Errorf("within %s: %v", limit, err)
		}
	}
	want(t, summary(r.Await(t.Context(), time.Minute, func(wait *desired.WaitError) {
		lab.Contains(t, wait.Reason, "locked")
		write(t, path, stateOf("a"))
		release()
	})), "s:a")
}

func TestErroredRunIsShownButNotActedOn(t *testing.T) {
	t.Parallel()
	h := lab.NewHCP(t)
	h.Finish("dev", "errored", stateOf("a"))
	r := open(t, t.TempDir(), "", desired.Options{Sources: []string{h.URL("dev")}, Env: append(h.Env, "TFE_TOKEN="+lab.HCPToken)})
	_, err := r.Await(t.Context(), 0, nil)
	lab.Contains(t, waitError(t, err).Reason, "errored")
	state, err := r.Read(t.Context())
	want(t, summary(state, err), "default:a")
	built, err := state.Build(desired.BuildOptions{})
	lab.Must(t, err)
	lab.Contains(t, built.Warnings[0], "errored")
}
