package main

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/cmd/muster/internal/manual"
	"github.com/muster/muster/test/lab"
)

func TestCommandsPageIsCurrent(t *testing.T) {
	path := filepath.Join(lab.Root(), "docs", "commands.md")
	page := manual.CommandsPage(newRootCommand(&app{}))
	if os.Getenv("UPDATE") != "" {
		lab.Must(t, os.WriteFile(path, []byte(page), 0o644))
	}
	if current, _ := os.ReadFile(path); string(current) != page {
		t.Error("docs/commands.md is stale; run UPDATE=1 go test ./cmd/muster -run CommandsPage")
	}
}

func TestEveryCommandHasHelp(t *testing.T) {
	for _, cmd := range manual.Commands(newRootCommand(&app{})) {
		if cmd.Short == "" || cmd.Long == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary, a description or an example", cmd.CommandPath())
		}
	}
}

// fence is a fenced block of the manual.
type fence struct {
	page string
	line int
	text string
}

func (f fence) String() string {
	page, _ := filepath.Rel(lab.Root(), f.page)
	return fmt.Sprintf("%s:%d", page, f.line)
}

func fences(t *testing.T, language string) []fence {
	t.Helper()
	var found []fence
	pattern := regexp.MustCompile("(?ms)^ *```" + language + " *\n(.*?)^ *```")
	for _, page := range append(manualFiles(t, ".md"), filepath.Join(lab.Root(), "README.md")) {
		text, err := os.ReadFile(page)
		if !os.IsNotExist(err) {
			lab.Must(t, err)
		}
		for _, match := range pattern.FindAllSubmatchIndex(text, -1) {
			found = append(found, fence{page, 1 + strings.Count(string(text[:match[0]]), "\n"), string(text[match[2]:match[3]])})
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no %s block", language)
	}
	return found
}

func manualFiles(t *testing.T, extension string) []string {
	t.Helper()
	var paths []string
	lab.Must(t, filepath.WalkDir(filepath.Join(lab.Root(), "docs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == extension && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func validates(path string) error {
	root := newRootCommand(&app{stdout: io.Discard, stderr: io.Discard})
	root.SetArgs([]string{"validate", "-c", path})
	return root.Execute()
}

func TestEveryConfigurationInTheManualIsValid(t *testing.T) {
	for _, path := range manualFiles(t, ".hcl") {
		if err := validates(path); err != nil {
			t.Error(err)
		}
	}
	cookbookBase := ""
	for _, block := range fences(t, "hcl") {
		// Each recipe adds to that page's first block.
		if filepath.Base(block.page) == "cookbook.md" {
			block.text += cookbookBase
			cookbookBase = cmp.Or(cookbookBase, block.text)
		}
		dir := t.TempDir()
		supplyFiles(t, dir, block.text)
		path := filepath.Join(dir, "block.hcl")
		lab.Must(t, os.WriteFile(path, []byte(strings.Repeat("\n", block.line)+block.text), 0o644))
		if err := validates(path); err != nil {
			t.Errorf("%s: %s", block, strings.ReplaceAll(err.Error(), path, "line"))
		}
	}
}

// supplyFiles stands in for the reader's own files that a block names.
func supplyFiles(t *testing.T, dir, text string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`"(shared/\w+\.hcl)"`).FindAllStringSubmatch(text, -1) {
		lab.Must(t, os.MkdirAll(filepath.Join(dir, "shared"), 0o755))
		lab.Must(t, os.WriteFile(filepath.Join(dir, match[1]), nil, 0o644))
	}
	for _, match := range regexp.MustCompile(`\b(vars_dir *= *|template *= *|base *= *|file\()"(\w[\w./-]*)"`).FindAllStringSubmatch(text, -1) {
		path := filepath.Join(dir, match[2])
		if strings.HasPrefix(match[1], "vars_dir") {
			lab.Must(t, os.MkdirAll(filepath.Join(path, "group_vars"), 0o755))
			continue
		}
		lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		lab.Must(t, os.WriteFile(path, []byte("[web]\n"), 0o644))
	}
}

func TestTheCIJobsUseCommandsAndFlagsThatExist(t *testing.T) {
	calls := 0
	for _, block := range fences(t, "yaml") {
		if filepath.Base(block.page) != "ci.md" {
			continue
		}
		if err := yaml.Unmarshal([]byte(block.text), new(any)); err != nil {
			t.Errorf("%s: %v", block, err)
		}
		for _, call := range regexp.MustCompile(`(?m)(?:- |run: |^ +|\| )muster ([^|\n]+)`).FindAllStringSubmatch(block.text, -1) {
			calls++
			cmd, args, err := newRootCommand(&app{}).Find(strings.Fields(call[1]))
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err != nil || !cmd.HasParent() {
				t.Errorf("%s: muster %s: no such command or flag: %v", block, call[1], err)
			}
		}
	}
	if calls == 0 {
		t.Error("the jobs never call muster")
	}
}

func TestTheLibraryPageShowsExamplesThatRun(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join("..", "..", path))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\t", "")
	}
	examples := read("inventory/rules/example_test.go") + read("agent/desired/example_test.go")
	blocks := strings.Split(read("docs/library.md"), "```go\n")[1:]
	if len(blocks) == 0 {
		t.Fatal("the page shows no code")
	}
	for _, block := range blocks {
		if code, _, _ := strings.Cut(block, "```"); !strings.Contains(examples, code) {
			t.Errorf("no Example has this code:\n%s", code)
		}
	}
}
