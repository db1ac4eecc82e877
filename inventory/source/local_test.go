package source_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

func TestLiveLockIsToldFromStaleRecord(t *testing.T) {
	t.Parallel()
	dir := tree(t, map[string]string{"terraform.tfstate": "first"})
	path, record := filepath.Join(dir, "terraform.tfstate"), fixture(t, "local/lock.info.json")
	link := filepath.Join(t.TempDir(), "link")
	lab.Must(t, os.Symlink(path, link))
	s := open(t, source.Spec{From: dir})

	release := lab.LockState(t, path, []byte(record))
	wantLocked(t, s, source.Revision{}, "apply by root@vm", "4813bc8d")
	wantLocked(t, open(t, source.Spec{From: link}), source.Revision{}, "apply by root@vm")
	release()

	release = lab.LockState(t, path, []byte(`{"Operation": "Operat`))
	wantLocked(t, s, source.Revision{})
	release()

	release = lab.LockState(t, path, []byte(strings.Replace(record, "TypeApply", "TypePlan", 1)))
	if revision := wantState(t, s, source.Revision{}, "first"); revision.Warning != "" {
		t.Errorf("a plan gave the warning %q", revision.Warning)
	}
	release()

	write(t, filepath.Join(dir, ".terraform.tfstate.lock.info"), record)
	lab.Contains(t, wantState(t, s, source.Revision{}, "first").Warning, "killed", "root@vm")
}

func TestEveryRewriteInPlaceIsANewRevision(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "state")
	s := open(t, source.Spec{From: path})
	var revision source.Revision
	for i := range 30 {
		text := fmt.Sprintf("serial %02d", i)
		write(t, path, text)
		lab.Must(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		revision = wantState(t, s, revision, text)
	}
}

func TestWriteDuringReadIsReportedByClose(t *testing.T) {
	t.Parallel()
	path := filepath.Join(tree(t, map[string]string{"state": "before"}), "state")
	body, _, err := open(t, source.Spec{From: path}).Fetch(t.Context(), source.Revision{})
	lab.Must(t, err)
	write(t, path, "behind")
	_, err = io.ReadAll(body)
	lab.Must(t, err)
	if busy, is := errors.AsType[*source.BusyError](body.Close()); !is || busy.Locked {
		t.Fatalf("Close gave %v, want busy and not locked", busy)
	}
}

func TestStreamsAreReadOnce(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	lab.Must(t, syscall.Mkfifo(pipe, 0o600))
	go os.WriteFile(pipe, []byte("piped"), 0) //nolint:errcheck // the reader sees a failure
	for _, spec := range []source.Spec{{From: pipe}, {From: "-", Stdin: strings.NewReader("piped")}} {
		s := open(t, spec)
		wantAnswer(t, s, wantState(t, s, source.Revision{}, "piped"), source.ErrUnchanged)
	}
}

func TestNotifierFollowsAFileThroughItsDirectories(t *testing.T) {
	t.Parallel()
	var notifier source.Notifier
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate.d", "pre", "terraform.tfstate")
	files, other := notifier.Subscribe(), notifier.Subscribe()
	defer files.Close()
	other.Follow(filepath.Join(dir, "other.tfstate"))

	for _, change := range []struct {
		name string
		make func() error
	}{
		{"directories appear", func() error { return os.MkdirAll(filepath.Dir(path), 0o755) }},
		{"file appears", func() error { return os.WriteFile(path, nil, 0o600) }},
		{"lock record appears", func() error {
			return os.WriteFile(filepath.Join(filepath.Dir(path), ".terraform.tfstate.lock.info"), nil, 0o600)
		}},
		{"directories go", func() error { return os.RemoveAll(filepath.Join(dir, "terraform.tfstate.d")) }},
		{"directories come back", func() error { return os.MkdirAll(filepath.Dir(path), 0o755) }},
	} {
		for quiet := false; !quiet; {
			select {
			case <-files.Events():
			case <-time.After(50 * time.Millisecond):
				quiet = true
			}
		}
		if !files.Follow(path) {
			t.Fatal("the file cannot be followed")
		}
		lab.Must(t, change.make())
		select {
		case <-files.Events():
		case <-time.After(time.Minute):
			t.Fatalf("no event when the %s", change.name)
		}
	}
	if len(other.Events()) > 0 {
		t.Error("another file's subscription was woken")
	}
	other.Close()
}
