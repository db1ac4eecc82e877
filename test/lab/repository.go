package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Repository is a real git repository, on the branch main.
type Repository struct {
	Dir  string
	t    testing.TB
	home string
}

// NewRepository has no commit yet. Those of one test lie side by side.
func NewRepository(t testing.TB) *Repository {
	r := &Repository{Dir: t.TempDir(), t: t, home: t.TempDir()}
	r.Git("init", "--initial-branch=main")
	return r
}

// Git runs it there, and returns what it has printed.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	git := exec.Command(Program(r.t, "git"), append([]string{"-c", "user.name=lab", "-c", "user.email=lab@example.com"}, args...)...)
	git.Dir = r.Dir
	git.Env = Env(r.home)
	output, err := git.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit writes one file, commits all that has changed, and returns the commit.
func (r *Repository) Commit(name, content string) string {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	Must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(r.t, os.WriteFile(path, []byte(content), 0o644))
	r.Git("add", "--all")
	r.Git("commit", "--message", "Change "+name)
	return r.Git("rev-parse", "HEAD")
}
