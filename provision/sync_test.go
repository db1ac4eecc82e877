package provision_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/local"
	"github.com/muster/muster/test/lab"
)

// putWatcher notes which of the operator's files are sent.
type putWatcher struct {
	provision.Executor
	mu   sync.Mutex
	sent []string
}

func (w *putWatcher) Put(ctx context.Context, name string, content io.Reader, mode fs.FileMode) error {
	if relative, inside := strings.CutPrefix(name, "up/load/"); inside {
		w.mu.Lock()
		w.sent = append(w.sent, relative)
		w.mu.Unlock()
	}
	return w.Executor.Put(ctx, name, content, mode)
}

func TestSync(t *testing.T) {
	t.Parallel()
	_, host, m := sshMachine(t)
	source := filepath.Join(t.TempDir(), "source")
	here := func(name string) string { return filepath.Join(source, name) }
	there := func(name string) string { return host.Path("up/load/" + name) }
	expectSent := func(want ...string) {
		t.Helper()
		watcher := &putWatcher{Executor: m}
		lab.Must(t, provision.Sync(t.Context(), watcher, source, "up/load"))
		if slices.Sort(watcher.sent); !slices.Equal(watcher.sent, want) {
			t.Errorf("sent %q, want %q", watcher.sent, want)
		}
	}
	const odd = "-it's $(odd) *"
	for _, name := range []string{odd, "a", "old/b", "mixed/c", ".git/config", "terraform.tfstate", "../outside"} {
		write(t, here(name), name)
	}
	lab.Must(t, os.Symlink("a", here("link")))
	lab.Must(t, os.Symlink("../outside", here("out")))
	expectSent(odd, "a", "mixed/c", "old/b", "out")
	if target, _ := os.Readlink(there("link")); target != "a" || read(there("out")) != "../outside" {
		t.Errorf("the links became %q and %q", target, read(there("out")))
	}
	write(t, here("a"), "a")
	halfSent := there("old/" + draft.Name())
	write(t, halfSent, "half")
	expectSent()
	if exists(halfSent) {
		t.Error("a file that was half sent is still there")
	}

	write(t, there("mixed/generated"), "the step's own")
	write(t, there(odd), "changed on the host")
	lab.Must(t, os.RemoveAll(here("mixed")))
	lab.Must(t, os.RemoveAll(here("old")))
	write(t, here("old"), "now a file")
	lab.Must(t, os.Chmod(here("a"), 0o600))
	expectSent(odd, "a", "old")
	if exists(there("mixed/c")) || !exists(there("mixed/generated")) || read(there("old")) != "now a file" || read(there(odd)) != odd {
		t.Error("the wrong files were deleted or kept")
	}
	if info, err := os.Stat(there("a")); err != nil || info.Mode() != 0o600 {
		t.Errorf("a is %v, %v", info, err)
	}
	lab.Must(t, os.RemoveAll(there("")))
	expectSent(odd, "a", "old", "out")
	wantError(t, provision.Sync(t.Context(), m, here("missing"), "up/load"), "missing", "no such file")
}

func TestDigest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "roles", "a")
	write(t, file, "1")
	last, err := provision.Digest(dir)
	lab.Must(t, err)
	for _, c := range []struct {
		what    string
		change  func() error
		matters bool
	}{
		{"the same content again", func() error { return os.WriteFile(file, []byte("1"), 0) }, false},
		{"another umask", func() error { return os.Chmod(file, 0o775) }, false},
		{"a .git file", func() error { return os.WriteFile(filepath.Join(dir, ".git"), nil, 0o644) }, false},
		{"content", func() error { return os.WriteFile(file, []byte("2"), 0) }, true},
		{"the executable bit", func() error { return os.Chmod(file, 0o644) }, true},
		{"a name", func() error { return os.Rename(file, file+"b") }, true},
	} {
		lab.Must(t, c.change())
		now, err := provision.Digest(dir)
		if err != nil || (now != last) != c.matters {
			t.Errorf("%s changes the digest: %v, %v", c.what, now != last, err)
		}
		last = now
	}
	lab.Must(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	_, err = provision.Digest(dir)
	wantError(t, err, "loop is a link to a folder that holds it")
}

func TestSyncWithLeavesFilesOut(t *testing.T) {
	lab.Slow(t, "needs a shell")
	t.Parallel()
	source := t.TempDir()
	home := t.TempDir()
	machine := local.New("jobs", home)
	write(t, filepath.Join(source, "site.yml"), "play")
	write(t, filepath.Join(source, "state/secret"), "secret")
	lab.Must(t, provision.Sync(t.Context(), machine, source, "up"))
	if !exists(filepath.Join(home, "up/state/secret")) {
		t.Fatal("a folder that is not skipped was not sent")
	}
	for _, name := range []string{".site.yml.swp", "notes.md", ".vault_pass"} {
		write(t, filepath.Join(source, name), "")
	}
	write(t, filepath.Join(source, ".musterignore"), ".vault_pass")
	options := provision.SyncOptions{Skip: []string{filepath.Join(source, "state")}, Ignore: []string{"*.md"}}
	lab.Must(t, provision.SyncWith(t.Context(), machine, source, "up", options))
	if left, err := os.ReadDir(filepath.Join(home, "up")); len(left) != 1 || left[0].Name() != "site.yml" {
		t.Errorf("the host has %v, %v; want only site.yml", left, err)
	}
}
