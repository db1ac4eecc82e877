package main

import (
	"testing"

	"github.com/muster/muster/agent"
)

func TestAScriptThatIsDueCountsAsAChange(t *testing.T) {
	for name, c := range map[string]struct {
		diff agent.Diff
		want bool
	}{
		"nothing":               {agent.Diff{}, false},
		"a task":                {agent.Diff{Changes: []agent.TaskDiff{{}}, Partial: true}, true},
		"a script":              {agent.Diff{Unpreviewed: []string{"join"}}, true},
		"a script not asked of": {agent.Diff{Unpreviewed: []string{"join"}, Partial: true}, false},
	} {
		if got := wouldChange(&c.diff); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
