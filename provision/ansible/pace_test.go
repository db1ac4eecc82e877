package ansible

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNotesOnARunsPace(t *testing.T) {
	const tasks = `{"event": "ok", "host": "a", "task": "Quick", "seconds": 0.5}
{"event": "ok", "host": "a", "task": "Install\u001b", "seconds": 41.26}
{"event": "failed", "host": "b", "task": "Install\u001b", "seconds": 3}
`
	for name, c := range map[string]struct {
		events string
		want   []string
	}{
		"a quick run": {tasks + `{"event": "stats", "seconds": 60}`, nil},
		"a long run": {tasks + `{"event": "stats", "seconds": 61}`,
			[]string{"the playbook took 1m1s; its slowest tasks:", `   41.3s  Install\x1b`, "   500ms  Quick"}},
		"fallbacks": {`{"event": "fallback", "message": "b"}{"event": "fallback", "message": "a"}{"event": "fallback", "message": "b"}`,
			[]string{"1 task took the ordinary path: a", "2 tasks took the ordinary path: b"}},
		"an unknown version": {`{"event": "unknown_version", "message": "2.9.27"}`,
			[]string{"no task was accelerated: that needs ansible-core 2.14 to 2.20, and this is 2.9.27"}},
	} {
		run, err := readHistory(strings.NewReader(c.events), nil)
		if got := run.pace.summary().Notes(); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestPacesOfBatchesAddUp(t *testing.T) {
	first := Pace{Took: 40 * time.Second, Slowest: []TaskTime{{"A", time.Second}}, Fallbacks: map[string]int{"raw": 1}}
	second := Pace{Took: 30 * time.Second, Slowest: []TaskTime{{"A", 2 * time.Second}}, Fallbacks: map[string]int{"raw": 2}}
	want := []string{"3 tasks took the ordinary path: raw", "the playbook took 1m10s; its slowest tasks:", "      2s  A"}
	if got := first.Plus(second).Notes(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
