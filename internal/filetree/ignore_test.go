package filetree_test

import (
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/filetree"
	"github.com/muster/muster/test/lab"
)

func read(t *testing.T, rules filetree.Rules, root string) filetree.Tree {
	t.Helper()
	tree, err := rules.Read(root)
	must(t, err)
	return tree
}

func names(tree filetree.Tree) []string { return slices.Sorted(maps.Keys(tree.Listing())) }

func TestPatternsMeanWhatTheyMeanToGit(t *testing.T) {
	if testing.Short() {
		t.Skip("needs git")
	}
	git := lab.Program(t, "git")
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	must(t, exec.Command(git, "init", "-q").Run())
	var files []string
	for _, folder := range []string{"up", "up/a", "up/a/b", "up/b", "up/b/a/c", "up/doc s"} {
		for _, name := range []string{"x", "c.yml", "C.YML", "x.log", "#1", "!x", "sp ", "[x]", "é"} {
			files = append(files, folder+"/"+name)
			write(t, folder+"/"+name, "")
		}
	}
	pool := []string{
		"x", "/x", "x/", "a", "a/", "/a", "a/b", "a/*", "a/**", "**/c", "**/a/c", "b/**/x", "*/x", "*.log", "*.y?l", "*", "**", "?",
		"up/a", "up/*/x", "[a-c].yml", "[!a-b].*", "[[:upper:]].*", `\#1`, "#1", `\!x`, `sp\ `, "x  ", `\[x]`, "doc s", "é", "*/", "x\r", "# note",
	}
	random := rand.New(rand.NewPCG(1, 2))
	mixed := 0
	for range 150 {
		var described string
		for _, folder := range []string{".", "up", "up/a"} {
			var content string
			for range random.IntN(4) {
				content += []string{"", "", "!"}[random.IntN(3)] + pool[random.IntN(len(pool))] + "\n"
			}
			write(t, folder+"/.gitignore", content)
			write(t, folder+"/.musterignore", content)
			described += folder + ":\n" + content
		}
		check := exec.Command(git, "check-ignore", "--stdin", "-z")
		check.Stdin = strings.NewReader("up\x00" + strings.Join(files, "\x00"))
		output, err := check.Output()
		if check.ProcessState.ExitCode() > 1 {
			t.Fatal(err)
		}
		ignored := strings.Split(string(output), "\x00")
		rules := filetree.Rules{Dir: "."}
		kept := read(t, rules, "up")
		warned := rules.GitIgnored("up", read(t, filetree.Rules{All: true}, "up"))
		for _, file := range files {
			name := strings.TrimPrefix(file, "up/")
			_, isKept := kept[name]
			excluded, err := rules.Excludes(file)
			must(t, err)
			want := slices.Contains(ignored, file)
			// A root that is itself ignored is read all the same.
			if isKept == want && ignored[0] != "up" || excluded != want || slices.Contains(warned, name) != want {
				t.Fatalf("git ignores %q: %v; kept: %v, excluded: %v, warned of: %v\n%s", file, want, isKept, excluded, slices.Contains(warned, name), described)
			}
		}
		if len(ignored) > 1 && len(ignored) < len(files) {
			mixed++
		}
	}
	if mixed < 50 {
		t.Errorf("only %d rounds had both kept and ignored files", mixed)
	}
}

func TestWhichPatternsWin(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"up/a.md", "up/tmp/b", "up/sub/c.md", "up/sub/tmp/d", "build/e", "build/f.md", "shared/g.md", "shared/h"} {
		write(t, name, "")
	}
	must(t, os.Symlink("../shared", "up/roles"))
	write(t, ".musterignore", "\ufeffbuild/\r\n*.md\r\n")
	write(t, "up/sub/.musterignore", "!c.md")
	for _, c := range []struct {
		root  string
		rules filetree.Rules
		want  string
	}{
		{"up", filetree.Rules{}, "a.md roles/g.md roles/h sub/c.md sub/tmp/d tmp/b"},
		{"up", filetree.Rules{Dir: "."}, "roles/h sub/c.md sub/tmp/d tmp/b"},
		{"up", filetree.Rules{Dir: ".", Ignore: []string{"/tmp", "roles/", "c.md", "!a.md"}}, "a.md sub/tmp/d"},
		{"build", filetree.Rules{Dir: ".", Ignore: []string{"f*"}}, "e"},
		{"up/a.md", filetree.Rules{Dir: ".", Ignore: []string{"*"}}, "."},
	} {
		if got := strings.Join(names(read(t, c.rules, c.root)), " "); got != c.want {
			t.Errorf("%s with %+v has %q, want %q", c.root, c.rules, got, c.want)
		}
	}
	for match, want := range map[string]bool{"up/tmp/b": false, "up/sub/tmp": true, "up/x~": true, "state": true, "state/x": true, ".git": true, "../x~": true, "../x": false} {
		got, err := filetree.Rules{Dir: ".", Skip: []string{"state"}, Ignore: []string{"up/sub/tmp/"}}.Excludes(match)
		if got != want || err != nil {
			t.Errorf("%s is excluded: %v, %v", match, got, err)
		}
	}
}

func TestEditorsFilesAreNoChange(t *testing.T) {
	project(t)
	rules := filetree.Rules{Ignore: []string{"!*"}}
	before := read(t, rules, "root").Digest()
	stamp, err := rules.Stamp("root")
	must(t, err)
	for _, name := range []string{".site.yml.swo", "site.yml~", "#site.yml#", "bin/.run.kate-swp", "roles/.tasks.yml.swp", "site.yml___jb_tmp___", ".musterignore"} {
		write(t, "root/"+name, "# text")
	}
	must(t, os.Symlink("me@laptop.123", "root/.#site.yml"))
	if after, err := rules.Stamp("root"); after != stamp || read(t, rules, "root").Digest() != before {
		t.Errorf("the tree changed: %q, %v", names(read(t, rules, "root")), err)
	}
	for _, name := range []string{"movie.swf", "site.yml.bak", "odd~/file"} {
		write(t, "root/"+name, "")
		if _, kept := read(t, rules, "root")[name]; !kept {
			t.Errorf("%s was left out", name)
		}
	}
}

func TestFaultyPatternIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	const faulty = "[[:letter:]]"
	write(t, "up/.musterignore", "a\n"+faulty)
	if _, err := (filetree.Rules{}).Read("up"); err == nil || !strings.Contains(err.Error(), path.Join("up", ".musterignore:2")) {
		t.Errorf("got %v", err)
	}
	if filetree.CheckPattern(faulty) == nil || filetree.CheckPattern("*.md") != nil {
		t.Error("CheckPattern is wrong")
	}
}

func TestGitIgnoredOutsideARepository(t *testing.T) {
	project(t)
	t.Setenv("HOME", t.TempDir())
	must(t, os.RemoveAll("root/.git"))
	write(t, ".gitignore", ".vault_pass\n*.swp")
	write(t, "root/.vault_pass", "")
	rules := filetree.Rules{Dir: "."}
	if got := rules.GitIgnored("root", read(t, rules, "root")); !slices.Equal(got, []string{".vault_pass"}) {
		t.Errorf("got %q", got)
	}
}

func TestListingNamesWhatChanged(t *testing.T) {
	project(t)
	before := read(t, filetree.Rules{}, "root").Listing()
	write(t, "shared/tasks.yml", "edited")
	write(t, "root/empty/new", "")
	must(t, os.Chmod("root/bin/run", 0o644))
	must(t, os.Chmod("root/site.yml", 0o600))
	must(t, os.Remove("root/inside"))
	want := filetree.Changes{Added: []string{"empty/new"}, Edited: []string{"bin/run", "roles/tasks.yml"}, Removed: []string{"inside"}}
	if got := read(t, filetree.Rules{}, "root").Listing().Since(before); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
