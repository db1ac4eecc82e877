package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// HostRun is one run, as far as it concerned one host.
type HostRun struct {
	ID      string     `json:"id"`
	Events  []string   `json:"events"`
	Result  string     `json:"result"`
	Started time.Time  `json:"started"`
	Steps   []HostStep `json:"steps"`
}

// HostStep is what a step did on one host.
type HostStep struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Result string `json:"result"`
	// Message names the task that failed, and says why.
	Message string `json:"message,omitempty"`
	// Command is set for `muster exec`.
	Command string `json:"command,omitempty"`
	// Tasks and Changed are set for a playbook.
	Tasks   *TaskCounts `json:"tasks,omitempty"`
	Changed []string    `json:"changed,omitempty"`
}

// History lists the runs in the journal that touched a host of that name, the newest
// first. A check counts only where it failed.
func (r *Reconciler) History(host string) ([]HostRun, error) {
	runs, err := r.engine.Runs()
	if err != nil {
		return nil, err
	}
	history := []HostRun{}
	for _, run := range runs {
		entry := HostRun{ID: run.ID, Events: append([]string{}, run.Events...), Result: run.Result, Started: run.Started}
		for _, step := range run.Steps {
			entry.Steps = append(entry.Steps, stepOn(step, host)...)
		}
		if len(entry.Steps) > 0 {
			history = append(history, entry)
		}
	}
	record, err := r.engine.Journal.Record()
	if err == nil && len(history) == 0 && record.ByName()[host] == nil {
		err = fmt.Errorf("the host %q was %w in the journal; `muster hosts` lists the hosts", inventory.Printable(host), ErrNotFound)
	}
	return history, err
}

func stepOn(step *plan.RunStep, host string) (views []HostStep) {
	for _, task := range step.Tasks {
		if task.Inherited || task.Result == plan.Queued || step.IsCheck() && task.Result != plan.Failed {
			continue
		}
		view := HostStep{Name: step.Name(), Type: step.Type, Result: task.Result, Message: task.Message}
		if step.Type == plan.Exec {
			view.Command = step.Work.Reason
		}
		view.Tasks = viewCounts(task, host)
		view.Changed = task.Tallies.ChangedTasks(host)
		results := task.HostResults()
		at := slices.IndexFunc(results, func(result plan.HostResult) bool { return result.Name == host })
		// A playbook that is running, or whose events are lost, has reported on nobody.
		unreported := task.Result != plan.Passed && !task.Unstarted && len(task.Tallies.Hosts) == 0
		switch {
		case at >= 0:
			view.Result = results[at].Result
			view.Message = results[at].Message
		case view.Tasks == nil && (!unreported || !slices.Contains(task.Hosts, host)):
			continue
		}
		views = append(views, view)
	}
	return views
}
