package agent

import (
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// The phases of a pipeline.
const (
	PhaseIdle    = gate.PhaseIdle
	PhaseWaiting = gate.PhaseWaiting
	PhaseRunning = gate.PhaseRunning
	PhaseFailed  = gate.PhaseFailed
	PhaseHeld    = gate.PhaseHeld
	PhasePaused  = gate.PhasePaused
)

// The results of a run, of a step, and of a step on one host.
const (
	ResultQueued    = plan.Queued
	ResultRunning   = plan.Running
	ResultPassed    = plan.Passed
	ResultFailed    = plan.Failed
	ResultSkipped   = plan.Skipped
	ResultCancelled = plan.Cancelled
	// ResultUnknown is for work that started and whose end cannot be learnt.
	ResultUnknown = plan.Unknown
)

// Status is one entry of `muster status --json`.
type Status struct {
	Name      string `json:"name"`
	Workspace string `json:"workspace"`
	Phase     string `json:"phase"`
	// Reason says why, and what to do about it.
	Reason string `json:"reason"`
	// Work is the phase that a pause hides, and otherwise the Phase.
	Work string `json:"work"`
	// Cause is one word for why the work stands so. While waiting it is unreadable, locked, missing, unsettled,
	// busy, unpoked, not_applied, due, starting, approved, interrupted, window or promotion. While running it is run or checks.
	// When failed it is run, cancelled or error, and when held it is guard.
	Cause string `json:"cause"`
	// Summary says so in a sentence that, unlike Reason, gives no advice about commands.
	Summary string `json:"summary"`
	// Attention is set when something is wrong, or will not go on without a person.
	Attention bool     `json:"attention"`
	Healthy   *bool    `json:"healthy"`
	Applied   *Applied `json:"applied"`
	LastRun   *Run     `json:"last_run"`
	// Held is also set while a change waits for the window or for promotion, in the phase waiting,
	// and during a pause.
	Held *Hold `json:"held"`
	// Pending hosts were tolerated by a step or check and are tried again alone.
	Pending []HostNote `json:"pending"`
	// Skipped hosts are stopped, drained or skipped by the configuration.
	Skipped []HostNote    `json:"skipped"`
	Checks  []CheckHealth `json:"checks"`
	// Served is set while `muster serve` watches the pipeline.
	Served bool `json:"served"`
	// Pause is set while one holds, also if the phase is running.
	Pause     *Pause     `json:"pause"`
	Schedules []Schedule `json:"schedules"`
	// Drift and Window are nil without their blocks.
	Drift        *Drift       `json:"drift"`
	Window       *Window      `json:"window"`
	Repositories []Repository `json:"repositories"`
	// Promotion is nil for a workspace that is in none.
	Promotion *Promotion `json:"promotion"`
}

// Applied describes the state that was last carried out in full.
type Applied struct {
	// Serial and Lineage are the first source's. A document that is not a raw
	// state has neither.
	Serial  *int64    `json:"serial"`
	Lineage string    `json:"lineage"`
	Hosts   int       `json:"hosts"`
	Time    time.Time `json:"time"`
}

// HostNote is a remark on one host.
type HostNote struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// CheckHealth is the latest verdict of one check.
type CheckHealth struct {
	Name    string     `json:"name"`
	Healthy bool       `json:"healthy"`
	Failing []HostNote `json:"failing"`
	// Since is when the verdict last changed.
	Since time.Time `json:"since"`
	// Checked is when the check last ran.
	Checked time.Time `json:"checked,omitzero"`
}

// Hold is a change that waits for approval.
type Hold struct {
	// ID is empty in the preview of a Terraform plan, which cannot be approved.
	ID     string  `json:"id"`
	Guards []Guard `json:"guards"`
	// Changes are the hosts that the change touches.
	Changes []Change `json:"changes,omitempty"`
	// Forced is set when the change is that of `apply --force`. Once it is approved,
	// only that command carries it out.
	Forced bool `json:"forced,omitempty"`
	// Diff is set in a Status once `muster diff` has shown this change.
	Diff *Diff `json:"diff,omitempty"`
}

// Guard is one cause of a hold.
type Guard struct {
	// Name is lineage, serial, missing, tainted, max_removed, role_emptied,
	// majority, cluster, host_key, bastion_ahead, unknown_outcome, unavailable,
	// record_missing, renamed, approve, window or promotion, or in the preview of a
	// Terraform plan unknown_hosts.
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Change is what happens to one host or cluster.
type Change struct {
	// Action is add, update, replace or remove.
	Action   string   `json:"action"`
	Name     string   `json:"name"`
	Resource string   `json:"resource"`
	Address  string   `json:"address"`
	Roles    []string `json:"roles"`
	Cluster  bool     `json:"cluster,omitempty"`
	// Details are lines such as "address: 10.0.0.4 -> 10.0.0.9", secrets masked.
	Details []string `json:"details,omitempty"`
}

// Preview is `muster plan --json`.
type Preview struct {
	Added    []Change      `json:"added"`
	Updated  []Change      `json:"updated"`
	Replaced []Change      `json:"replaced"`
	Removed  []Change      `json:"removed"`
	Steps    []PlannedStep `json:"steps"`
	Held     *Hold         `json:"held"`
	Events   []string      `json:"events"`
	// Checks names the checks that would gate the run.
	Checks   []string   `json:"checks"`
	Skipped  []HostNote `json:"skipped"`
	Warnings []string   `json:"-"`
	// Against is applied, or state when the present state has stood in for an empty journal.
	Against string `json:"against"`
	// Unknown has a sentence for what only the Terraform apply will tell.
	Unknown []string `json:"unknown"`
}

// PlannedStep is a step that would start.
type PlannedStep struct {
	Name   string   `json:"name"`
	Type   string   `json:"type"`
	Events []string `json:"events"`
	// Hosts is empty for a step that runs where Ansible does, or a playbook
	// with no limit.
	Hosts  []string `json:"hosts"`
	Reason string   `json:"reason"`
}

// Run is one entry of the journal.
type Run struct {
	ID      string    `json:"id"`
	Result  string    `json:"result"`
	Events  []string  `json:"events"`
	Steps   []RunStep `json:"steps"`
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Folded counts the runs just before it that did nothing and failed in the same
	// words. It stands for them, and their IDs lead to it.
	Folded int `json:"folded,omitempty"`
	// Commits has, by repository, the one that the run took its files from.
	Commits map[string]string `json:"commits,omitempty"`
	// By is who started it, and is empty for the service.
	By        string     `json:"by,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
}

// Approval says who let a run go past the hold with that ID.
type Approval struct {
	Hold   string    `json:"hold"`
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason,omitempty"`
}

// RunStep is a step or a check within a run.
type RunStep struct {
	Name string `json:"name"`
	// Type is the step's, or "check", or "exec".
	Type   string `json:"type"`
	Result string `json:"result"`
	// Reason is why it is in the run, such as "add: node-3".
	Reason string `json:"reason,omitempty"`
	// Message is why it failed or was skipped.
	Message string    `json:"message,omitempty"`
	Hosts   []RunHost `json:"hosts"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Notes are lines about a playbook: the tasks that were not accelerated, and
	// its slowest tasks if it took over a minute.
	Notes []string `json:"notes,omitempty"`
}

// RunHost is a step on one host. Name is empty for work done where Ansible runs.
type RunHost struct {
	Name    string `json:"name"`
	Result  string `json:"result"`
	Message string `json:"message,omitempty"`
	// Tasks is set for a playbook.
	Tasks *TaskCounts `json:"tasks,omitempty"`
}

// TaskCounts are one host's, as in Ansible's recap: OK includes Changed, and Failed includes unreachable.
type TaskCounts struct {
	OK      int `json:"ok"`
	Changed int `json:"changed"`
	Failed  int `json:"failed"`
}

// LogLine is one line of a run's log, with secrets masked. Text is otherwise as
// the host wrote it, so it may hold escape codes.
type LogLine struct {
	Step string `json:"step"`
	Host string `json:"host"`
	Text string `json:"text"`
	// Note marks a line of muster's own.
	Note bool `json:"note,omitempty"`
}

// HostStatus is a host that a run has touched.
type HostStatus struct {
	Host *inventory.Host
	// State is applied, pending, drained, failed or unfinished. The last two are for a change that
	// has not passed: on this host a step or check failed, or it only waits for the rest.
	State string
	// Healthy is nil for a host that no check probes.
	Healthy *bool
	Reason  string
}
