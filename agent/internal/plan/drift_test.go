package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/provision/ansible"
)

func TestOnlyAHostThatWasLookedAtIsTakenForMended(t *testing.T) {
	first := time.Unix(100, 0)
	changes := func(hosts ...string) []ansible.TaskForecast {
		return []ansible.TaskForecast{{Task: "motd", Hosts: hosts}}
	}
	report := DriftReport{}.After(&Diff{Time: first, Steps: []StepDiff{{Name: "site", Changes: changes("a", "b")}}})
	for name, c := range map[string]struct {
		step StepDiff
		want []string
		grew bool
	}{
		"mended":           {StepDiff{Judged: []string{"a", "b"}}, nil, false},
		"the same":         {StepDiff{Judged: []string{"a", "b"}, Changes: changes("a", "b")}, []string{"a", "b"}, false},
		"another":          {StepDiff{Judged: []string{"a", "b", "c"}, Changes: changes("c")}, []string{"c"}, true},
		"unreachable":      {StepDiff{Judged: []string{"a"}, Failed: []Note{{Host: "b"}}}, []string{"b"}, false},
		"no play finished": {StepDiff{Problem: "syntax"}, []string{"a", "b"}, false},
		"gone":             {StepDiff{Judged: []string{"a"}}, nil, false},
	} {
		c.step.Name = "site"
		next := report.After(&Diff{Time: first.Add(time.Hour), Steps: []StepDiff{c.step}})
		if !slices.Equal(next.Hosts(), c.want) || next.Grew.After(first) != c.grew {
			t.Errorf("%s: %+v", name, next)
		}
	}

	stopped := []Note{{Host: "b", Reason: "it is stopped"}}
	next := report.After(&Diff{Skipped: stopped, Steps: []StepDiff{{Name: "site", Judged: []string{"a"}}}})
	if !slices.Equal(next.Hosts(), []string{"b"}) || !slices.Equal(next.Unchecked, stopped) {
		t.Errorf("stopped: %+v", next)
	}
}
