package source_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// TestMain hides the user's own settings from the SDKs, which read the
// process's environment whatever a Spec says.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"AWS_", "PG", "TF_", "TFE_"} {
			if strings.HasPrefix(name, prefix) {
				os.Unsetenv(name)
			}
		}
	}
	os.Setenv("HOME", "/nonexistent")
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	os.Exit(m.Run())
}

// open gives spec an environment of its own, with these further variables.
func open(t *testing.T, spec source.Spec, env ...string) *source.Source {
	t.Helper()
	spec.Env = append(lab.Env(t.TempDir()), env...)
	opened, err := source.Open(spec)
	lab.Must(t, err)
	return opened
}

func fetch(t *testing.T, s *source.Source, previous source.Revision) (string, source.Revision, error) {
	body, revision, err := s.Fetch(t.Context(), previous)
	if err != nil {
		return "", revision, err
	}
	text, err := io.ReadAll(body)
	return string(text), revision, errors.Join(err, body.Close())
}

// wantState ends the test unless the fetch gives a state, and checks that it has these parts.
func wantState(t *testing.T, s *source.Source, previous source.Revision, parts ...string) source.Revision {
	t.Helper()
	text, revision, err := fetch(t, s, previous)
	lab.Must(t, err)
	lab.Contains(t, text, parts...)
	return revision
}

func wantAnswer(t *testing.T, s *source.Source, previous source.Revision, want error, parts ...string) {
	t.Helper()
	text, _, err := fetch(t, s, previous)
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %q\n%s", err, want, text)
	}
	lab.Contains(t, err.Error(), parts...)
}

func wantLocked(t *testing.T, s *source.Source, previous source.Revision, parts ...string) {
	t.Helper()
	_, _, err := fetch(t, s, previous)
	if busy, is := errors.AsType[*source.BusyError](err); !is || !busy.Locked {
		t.Fatalf("got %v, want a lock", err)
	}
	lab.Contains(t, err.Error(), parts...)
}

// wantFailure wants an error that is no answer about the state, and that holds no secret.
func wantFailure(t *testing.T, s *source.Source, previous source.Revision, parts ...string) {
	t.Helper()
	_, _, err := fetch(t, s, previous)
	if _, busy := errors.AsType[*source.BusyError](err); err == nil || busy || errors.Is(err, source.ErrNoState) || errors.Is(err, source.ErrUnchanged) {
		t.Fatalf("got %v, want a failure", err)
	}
	shown := s.Traits().Location + ": " + err.Error()
	t.Log(shown)
	lab.Contains(t, shown, parts...)
	for _, secret := range []string{lab.WrongSecret, "lab-secret", lab.HCPToken, lab.HCPSignature} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q shows in: %s", secret, shown)
		}
	}
}

// tree makes a directory with these files. One that starts with #! is a program.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		write(t, filepath.Join(dir, name), content)
	}
	return dir
}

func write(t *testing.T, path, content string) {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
		// A child that another test forks meanwhile would hold the file open for writing.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	lab.Must(t, os.WriteFile(path, []byte(content), mode))
}

func fixture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(lab.Fixture(name))
	lab.Must(t, err)
	return string(content)
}
