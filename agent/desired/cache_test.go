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

func TestCache(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cache := filepath.Join(t.TempDir(), "cache")
	s := newServer(t, stateOf("a"))
	list := func(configuration string, env ...string) string {
		r := open(t, dir, configuration, desired.Options{CacheDir: cache, Env: env})
		document, err := r.Cached("", func() ([]byte, error) {
			state, err := r.Read(t.Context())
			return []byte(summary(state, err)), err
		})
		if err != nil {
			return "error: " + err.Error()
		}
		return string(document)
	}
	files := func() []string {
		found, _ := filepath.Glob(filepath.Join(cache, "*"))
		return found
	}
	expire := func() {
		for _, file := range files() {
			lab.Must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-2*time.Hour)))
		}
	}
	plain := block("s", s.from)
	cached := block("s", s.from, `cache = "1h"`)
	forgiving := block("s", s.from, `cache = "1h"`, "cache_on_error = true")

	want(t, list(plain), "s:a")
	if len(files()) > 0 {
		t.Fatal("a cache was written unasked")
	}
	want(t, list(cached), "s:a")
	if info, err := os.Stat(files()[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the cache's mode: %v %v", info.Mode(), err)
	}

	s.set(http.StatusOK, stateOf("b"))
	want(t, list(cached), "s:a")
	want(t, list(cached, "MUSTER_CACHE=0"), "s:b")
	want(t, list(forgiving), "s:b") // another configuration has another entry
	want(t, list(plain, "MUSTER_CACHE=1h"), "s:b")
	lab.Contains(t, list(plain, "MUSTER_CACHE=yes"), "error: MUSTER_CACHE")

	expire()
	s.set(http.StatusLocked, nil)
	want(t, list(cached), "s:a")
	s.set(http.StatusBadGateway, nil)
	lab.Contains(t, list(cached), "error: ", "502")
	want(t, list(forgiving), "s:b")
	s.set(http.StatusOK, stateOf("c"))
	want(t, list(cached), "s:c")
}
