package filetree_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/filetree"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(content), 0o644))
}

// project makes the folder "root", with every kind of entry, and "shared" beside it.
func project(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"root/site.yml", "root/bin/run", "root/.site.yml.swp", "root/.git/config", "shared/tasks.yml"} {
		write(t, name, name)
	}
	must(t, os.Chmod("root/bin/run", 0o755))
	must(t, os.Mkdir("root/empty", 0o755))
	must(t, os.Symlink("site.yml", "root/inside"))
	must(t, os.Symlink("../shared", "root/roles"))
	must(t, os.Symlink("/no/such/file", "root/dangling"))
}

func digestAndStamp(t *testing.T, skip ...string) (digest, stamp string) {
	t.Helper()
	stamp, err := filetree.Rules{Skip: skip, All: true}.Stamp("root")
	must(t, err)
	digest, err = filetree.Digest("root", skip...)
	must(t, err)
	return digest, stamp
}

// The values come from provision.Digest of the first release.
func TestDigestsThatJournalsHold(t *testing.T) {
	project(t)
	for name, want := range map[string]string{
		"root":        "444b7716b21f2c4993883ba9b9c44528e32f3ef46f35f5034a9d7898ad4351bb",
		"root/inside": "1b309583d89bed2a3411dc807a0e6db5c5e75d18cd090ad44525159c5bbe630d",
		"root/roles":  "f1590bc2e44e68f0f3c6b96ec025b3df829801a8680d48284dac3f483169439e",
	} {
		if got, err := filetree.Digest(name, "state"); got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestStampChangesWithTheDigest(t *testing.T) {
	for what, change := range map[string]func(*testing.T){
		"an edit behind a link": func(t *testing.T) { write(t, "shared/tasks.yml", "SHARED/TASKS.YML") },
		"a file behind a link":  func(t *testing.T) { write(t, "shared/new.yml", "") },
		"a removed file":        func(t *testing.T) { must(t, os.Remove("root/bin/run")) },
		"the executable bit":    func(t *testing.T) { must(t, os.Chmod("root/bin/run", 0o644)) },
		"a link's target": func(t *testing.T) {
			must(t, os.Remove("root/inside"))
			must(t, os.Symlink("bin/run", "root/inside"))
		},
		"an edit that keeps size and time": func(t *testing.T) {
			before, err := os.Stat("root/site.yml")
			must(t, err)
			write(t, "root/site.yml", "ROOT/SITE.YML")
			must(t, os.Chtimes("root/site.yml", before.ModTime(), before.ModTime()))
		},
	} {
		t.Run(what, func(t *testing.T) {
			project(t)
			oldDigest, oldStamp := digestAndStamp(t)
			change(t)
			if digest, stamp := digestAndStamp(t); digest == oldDigest || stamp == oldStamp {
				t.Errorf("the digest changed: %v; the stamp changed: %v", digest != oldDigest, stamp != oldStamp)
			}
		})
	}
}

func TestSkippedFolderIsNoChange(t *testing.T) {
	for what, c := range map[string]struct{ skip, folder, link, target string }{
		"in the tree":            {skip: "root/var/state", folder: "root/var/state"},
		"behind a linked folder": {skip: "shared/state", folder: "shared/state"},
		"named by a link":        {skip: "alias", folder: "root/state", link: "alias", target: "root/state"},
		"linked from the tree":   {skip: "state", folder: "state", link: "root/alias", target: "../state"},
		"a link into it":         {skip: "state", folder: "state", link: "root/alias", target: "../state/journal/run"},
	} {
		t.Run(what, func(t *testing.T) {
			project(t)
			if c.link != "" {
				must(t, os.Symlink(c.target, c.link))
			}
			oldDigest, oldStamp := digestAndStamp(t, c.skip)
			write(t, c.folder+"/journal/run", "1")
			if digest, stamp := digestAndStamp(t, c.skip); digest != oldDigest || stamp != oldStamp {
				t.Errorf("the digest changed: %v; the stamp changed: %v", digest != oldDigest, stamp != oldStamp)
			}
			if digest, _ := digestAndStamp(t); digest == oldDigest {
				t.Error("the folder is not in the tree even without skip")
			}
		})
	}
}

func TestRootInSkippedFolder(t *testing.T) {
	project(t)
	want, _ := digestAndStamp(t)
	if got, _ := digestAndStamp(t, "."); got != want {
		t.Error("a root inside the skipped folder was not read whole")
	}
	if _, err := filetree.Digest("root", "root"); err == nil || !strings.Contains(err.Error(), "state directory") {
		t.Errorf("the skipped folder as the root gave %v", err)
	}
}
