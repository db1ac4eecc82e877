package agent

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision/ansible"
)

// Diff is `muster diff --json`: what playbooks found in check mode. Its texts have their
// secrets masked, but may hold escape codes.
type Diff struct {
	Time time.Time `json:"time"`
	// Events are those of the change that it shows. There are none if it shows the hosts as they are.
	Events []string `json:"events"`
	// Partial is set when steps or hosts were chosen.
	Partial bool     `json:"partial"`
	Steps   []string `json:"steps"`
	// Hosts are all that a playbook came to.
	Hosts []HostDiff `json:"hosts"`
	// Changes has a task once for all the hosts that it would change in the same way.
	Changes []TaskDiff `json:"changes"`
	// Unjudged tasks were passed over, or failed, because of check mode.
	Unjudged []TaskDiff `json:"unjudged"`
	// Ran tasks have check_mode: false, so they were carried out.
	Ran      []TaskDiff    `json:"ran"`
	Failures []DiffFailure `json:"failures"`
	// Unpreviewed names the steps of the change that have no check mode.
	Unpreviewed []string `json:"unpreviewed"`
}

// HostDiff counts one host's tasks in a Diff.
type HostDiff struct {
	Name     string `json:"name"`
	Changed  int    `json:"changed"`
	Unjudged int    `json:"unjudged"`
	Ran      int    `json:"ran"`
	// Failed is set when the host's later tasks were not tried.
	Failed bool `json:"failed"`
}

// TaskDiff is one task of a step on some hosts.
type TaskDiff struct {
	Step  string     `json:"step"`
	Task  string     `json:"task"`
	Hosts []string   `json:"hosts"`
	Files []FileDiff `json:"files,omitempty"`
}

// FileDiff is what would become of a file, or of whatever else a module compares.
type FileDiff struct {
	Path string `json:"path"`
	// Diff has the hunks of a unified diff. Note is what is known where there are none.
	Diff string `json:"diff,omitempty"`
	Note string `json:"note,omitempty"`
}

// DiffFailure is a playbook that failed in check mode: on one host, or with no Host as a whole.
type DiffFailure struct {
	Step   string `json:"step"`
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// viewDiff is nil for nil.
func viewDiff(diff *plan.Diff) *Diff {
	if diff == nil {
		return nil
	}
	view := &Diff{
		Time: diff.Time, Events: append([]string{}, diff.Events...), Partial: diff.Partial, Unpreviewed: append([]string{}, diff.Unpreviewed...),
		Steps: []string{}, Hosts: []HostDiff{}, Changes: []TaskDiff{}, Unjudged: []TaskDiff{}, Ran: []TaskDiff{}, Failures: []DiffFailure{},
	}
	hosts := map[string]*HostDiff{}
	host := func(name string) *HostDiff {
		if hosts[name] == nil {
			hosts[name] = &HostDiff{Name: name}
		}
		return hosts[name]
	}
	for _, step := range diff.Steps {
		if step.Skipped != "" {
			continue
		}
		view.Steps = append(view.Steps, step.Name)
		for _, name := range step.Judged {
			host(name)
		}
		view.Changes = append(view.Changes, viewTasks(step.Name, step.Changes, func(name string) { host(name).Changed++ })...)
		view.Unjudged = append(view.Unjudged, viewTasks(step.Name, step.Unjudged, func(name string) { host(name).Unjudged++ })...)
		view.Ran = append(view.Ran, viewTasks(step.Name, step.Ran, func(name string) { host(name).Ran++ })...)
		for _, failure := range step.Failed {
			host(failure.Host).Failed = true
			view.Failures = append(view.Failures, DiffFailure{Step: step.Name, Host: failure.Host, Reason: failure.Reason})
		}
		if step.Problem != "" {
			view.Failures = append(view.Failures, DiffFailure{Step: step.Name, Reason: step.Problem})
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(hosts), inventory.NaturalCompare) {
		view.Hosts = append(view.Hosts, *hosts[name])
	}
	return view
}

func viewTasks(step string, tasks []ansible.TaskForecast, count func(host string)) []TaskDiff {
	var views []TaskDiff
	for _, task := range tasks {
		view := TaskDiff{Step: step, Task: task.Task, Hosts: task.Hosts}
		for _, file := range task.Files {
			view.Files = append(view.Files, FileDiff{Path: file.Path, Diff: file.Diff, Note: file.Note})
		}
		for _, host := range task.Hosts {
			count(host)
		}
		views = append(views, view)
	}
	return views
}
