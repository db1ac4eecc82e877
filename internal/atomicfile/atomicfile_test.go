package atomicfile_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/test/lab"
)

func TestAFileIsReplacedOnlyWhenItChanges(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "hosts.ini")
	link := filepath.Join(dir, "link.ini")
	lab.Must(t, os.WriteFile(file, []byte("old"), 0o600))
	lab.Must(t, os.Chmod(file, 0o640))
	lab.Must(t, os.Symlink("hosts.ini", link))

	for _, step := range []struct {
		content           string
		private, replaced bool
		mode              os.FileMode
	}{
		{content: "old", mode: 0o640},
		{content: "new", replaced: true, mode: 0o640},
		{content: "new", private: true, mode: 0o600},
		{content: "newer", private: true, replaced: true, mode: 0o600},
	} {
		before, err := os.Stat(file)
		lab.Must(t, err)
		lab.Must(t, atomicfile.WriteIfChanged(link, []byte(step.content), step.private))
		after, err := os.Stat(file)
		lab.Must(t, err)
		content, err := os.ReadFile(file)
		lab.Must(t, err)
		if string(content) != step.content || os.SameFile(before, after) == step.replaced || after.Mode().Perm() != step.mode {
			t.Errorf("%+v: the file has %q and the mode %v; same file: %t", step, content, after.Mode(), os.SameFile(before, after))
		}
	}
}

func TestRewriteKeepsTheModeAndTheGroup(t *testing.T) {
	file := filepath.Join(t.TempDir(), "muster.hcl")
	lab.Must(t, os.WriteFile(file, []byte("old"), 0o600))
	lab.Must(t, os.Chmod(file, 0o662))
	// Only root may give a file any group.
	group := os.Getgid()
	if os.Getuid() == 0 {
		group = 4242
	}
	lab.Must(t, os.Chown(file, -1, group))
	lab.Must(t, atomicfile.Rewrite(file, []byte("new")))
	after, err := os.Stat(file)
	lab.Must(t, err)
	if got := int(after.Sys().(*syscall.Stat_t).Gid); after.Mode().Perm() != 0o662 || got != group {
		t.Errorf("the file has the mode %v and the group %d", after.Mode(), got)
	}
}
