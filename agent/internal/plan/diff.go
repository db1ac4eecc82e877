package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
)

// Diff is what playbooks found in check mode. Its texts are masked.
type Diff struct {
	Time time.Time `json:"time"`
	// Events are those of the change that it shows. There are none if it shows the hosts as they are.
	Events []string `json:"events,omitempty"`
	// Holds are the IDs under which that change may be held.
	Holds []string `json:"holds,omitempty"`
	// Partial is set when steps or hosts of that change were left out.
	Partial bool       `json:"partial,omitempty"`
	Steps   []StepDiff `json:"steps"`
	// Skipped are the hosts that a look for drift has left alone.
	Skipped []Note `json:"-"`
	// Unpreviewed names the steps of that change that have no check mode.
	Unpreviewed []string `json:"unpreviewed,omitempty"`
}

// StepDiff is one step's part of a Diff.
type StepDiff struct {
	Name string `json:"name"`
	// Judged are the hosts that saw the playbook to its end, and Failed those that failed in it.
	Judged []string `json:"judged,omitempty"`
	Failed []Note   `json:"failed,omitempty"`
	// Problem is a failure that is no single host's, and Skipped why the step had no hosts.
	Problem string `json:"problem,omitempty"`
	Skipped string `json:"skipped,omitempty"`

	Changes  []ansible.TaskForecast `json:"changes,omitempty"`
	Unjudged []ansible.TaskForecast `json:"unjudged,omitempty"`
	Ran      []ansible.TaskForecast `json:"ran,omitempty"`
}

// ChangedTasks names, by host, the tasks that would change it.
func (s StepDiff) ChangedTasks() map[string][]string {
	tasks := map[string][]string{}
	for _, change := range s.Changes {
		for _, host := range change.Hosts {
			tasks[host] = append(tasks[host], change.Task)
		}
	}
	return tasks
}

// Unchanged names the hosts that the whole playbook would leave as they are.
func (s StepDiff) Unchanged() []string {
	changed := s.ChangedTasks()
	return slices.DeleteFunc(slices.Clone(s.Judged), func(host string) bool { return changed[host] != nil })
}

// Abridged leaves out the lines of files, from where they would pass so many bytes in all.
func (d *Diff) Abridged(room int) *Diff {
	short := *d
	short.Steps = slices.Clone(d.Steps)
	for i := range short.Steps {
		changes := slices.Clone(short.Steps[i].Changes)
		short.Steps[i].Changes = changes
		for c := range changes {
			changes[c].Files = slices.Clone(changes[c].Files)
			for f, file := range changes[c].Files {
				if room -= len(file.Diff) + len(file.Note); room < 0 {
					changes[c].Files[f] = ansible.FileDiff{Path: file.Path, Note: "too much to keep; `muster diff` shows the lines"}
				}
			}
		}
	}
	return &short
}

func sortedHosts[T any](byHost map[string]T) []string {
	return slices.SortedFunc(maps.Keys(byHost), inventory.NaturalCompare)
}
