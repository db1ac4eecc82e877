package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestTheGitHubWorkflowsPassActionlint(t *testing.T) {
	actionlint := lab.Program(t, "actionlint")
	workflows := 0
	for _, block := range fences(t, "yaml") {
		if filepath.Base(block.page) != "ci.md" || !strings.Contains(block.text, "runs-on:") {
			continue
		}
		workflows++
		// The verdict must not depend on which other linters the machine has.
		cmd := exec.Command(actionlint, "-shellcheck=", "-pyflakes=", "-")
		cmd.Stdin = strings.NewReader(strings.Repeat("\n", block.line) + block.text)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", block, err, output)
		}
	}
	if workflows < 2 {
		t.Errorf("found %d workflows, and not one for pull requests and one to apply", workflows)
	}
}
