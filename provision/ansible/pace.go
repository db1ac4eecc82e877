package ansible

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/prose"
)

// longPlaybook is the time above which the slowest tasks are worth naming.
const longPlaybook = time.Minute

// Pace says where a run's time went. Its text is safe to print.
type Pace struct {
	// Took is zero if Ansible did not get as far as its recap.
	Took time.Duration `json:"took,omitempty"`
	// Slowest has the few tasks that took longest on any one host, slowest first.
	Slowest []TaskTime `json:"slowest,omitempty"`
	// Fallbacks counts, by reason, the tasks that an accelerated run left to
	// Ansible's ordinary path. A task counts once for each host.
	Fallbacks map[string]int `json:"fallbacks,omitempty"`
	// UnknownVersion is Ansible's, if that kept the whole run from being accelerated.
	UnknownVersion string `json:"unknown_version,omitempty"`
}

// TaskTime is the longest that a task took on any host.
type TaskTime struct {
	Task string        `json:"task"`
	Took time.Duration `json:"took"`
}

// Plus gives the pace of two runs, one after the other, as of a step's batches.
func (p Pace) Plus(next Pace) Pace {
	sum := Pace{
		Took:           p.Took + next.Took,
		Fallbacks:      map[string]int{},
		UnknownVersion: cmp.Or(p.UnknownVersion, next.UnknownVersion),
	}
	longest := map[string]time.Duration{}
	for _, part := range []Pace{p, next} {
		for reason, count := range part.Fallbacks {
			sum.Fallbacks[reason] += count
		}
		for _, task := range part.Slowest {
			longest[task.Task] = max(longest[task.Task], task.Took)
		}
	}
	sum.Slowest = slowest(longest)
	return sum
}

// Beside gives the pace of two runs at the same time, as of a batch's slices.
func (p Pace) Beside(other Pace) Pace {
	both := p.Plus(other)
	both.Took = max(p.Took, other.Took)
	return both
}

// Notes are lines for the end of a run. A quick run with no fallback has none.
func (p Pace) Notes() []string {
	var notes []string
	if p.UnknownVersion != "" {
		notes = append(notes, "no task was accelerated: that needs ansible-core 2.14 to 2.20, and this is "+p.UnknownVersion)
	}
	for _, reason := range slices.Sorted(maps.Keys(p.Fallbacks)) {
		notes = append(notes, prose.Count(p.Fallbacks[reason], "task")+" took the ordinary path: "+reason)
	}
	if p.Took <= longPlaybook || len(p.Slowest) == 0 {
		return notes
	}
	notes = append(notes, fmt.Sprintf("the playbook took %s; its slowest tasks:", p.Took.Round(time.Second)))
	for _, task := range p.Slowest {
		notes = append(notes, fmt.Sprintf("%8s  %s", task.Took.Round(100*time.Millisecond), task.Task))
	}
	return notes
}

// paceRecord gathers a Pace from events.
type paceRecord struct {
	pace    Pace
	longest map[string]time.Duration
}

func (r *paceRecord) add(next event) {
	if r.longest == nil {
		r.longest = map[string]time.Duration{}
		r.pace.Fallbacks = map[string]int{}
	}
	took := time.Duration(next.Seconds * float64(time.Second))
	switch {
	case next.Event == "fallback":
		r.pace.Fallbacks[oneLine(next.Message)]++
	case next.Event == "unknown_version":
		r.pace.UnknownVersion = oneLine(next.Message)
	case next.Event == "stats":
		r.pace.Took = took
	case took > 0:
		task := oneLine(next.Task)
		r.longest[task] = max(r.longest[task], took)
	}
}

func (r *paceRecord) summary() Pace {
	pace := r.pace
	pace.Slowest = slowest(r.longest)
	return pace
}

func slowest(longest map[string]time.Duration) []TaskTime {
	var tasks []TaskTime
	for task, took := range longest {
		tasks = append(tasks, TaskTime{task, took})
	}
	slices.SortFunc(tasks, func(a, b TaskTime) int {
		return cmp.Or(cmp.Compare(b.Took, a.Took), cmp.Compare(a.Task, b.Task))
	})
	return tasks[:min(len(tasks), shown)]
}
