package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// The results of runs, steps and tasks.
const (
	Queued    = "queued"
	Running   = "running"
	Passed    = "passed"
	Failed    = "failed"
	Skipped   = "skipped"
	Cancelled = "cancelled"
	// Unknown is for work that started and whose end cannot be learnt.
	Unknown = "unknown"
)

// A target is where a task runs: a host's name, or one of these two.
const (
	// Controller is the machine where Ansible runs.
	Controller = ""
	// Localhost is the machine where muster runs.
	Localhost = "localhost"
)

// CheckType is the Type of a stage that is a check.
const CheckType = "check"

// RunKind says what a run is for.
type RunKind int

// Only a ChangeRun advances what is applied.
const (
	ChangeRun RunKind = iota
	DrainRun
	RepairRun
	ManualRun
	ScheduledRun
	// DiffRun is in check mode, and is in no journal.
	DiffRun
)

// Run is the intent and the outcome of one run. With the Desired that it was
// started for, it holds all that is needed to carry on after a crash.
type Run struct {
	ID string
	// Token names the run on hosts, where IDs from a lost journal could clash.
	Token   string
	Kind    RunKind
	Events  []string
	Result  string
	Error   string
	Started time.Time
	Ended   time.Time
	Steps   []*RunStep

	// Digest and HostsDigest are those of the plan. Both are empty once the run
	// has been superseded.
	Digest      string
	HostsDigest string
	// Drained hosts are skipped, and Unhealthy ones are what a repair is about.
	Drained   []string
	Unhealthy []string
	// Pending hosts failed and were tolerated.
	Pending map[string]*Pending
	// Dropped hosts vanished from the state during the run.
	Dropped []string
	// Repeatable is set when what failed was a check, or had not started, so
	// that the daemon may try again unasked.
	Repeatable bool
	// TakenOver is set for an open run that was restored from the bastion. That copy
	// may be behind, so any of the run's jobs may have been started already.
	TakenOver bool
	// Approved is set when an operator has let unknown work be started again.
	Approved bool
	// Secrets are the keyed hashes of those that the run's jobs may have been given.
	Secrets []string
	// Resumes has the IDs of the failed runs whose work this one has taken over.
	Resumes []string
	// Folded counts the runs just before that failed in the same way. This one stands for them.
	Folded    int
	Overrides Overrides
	// Code is the one that it began with, or nil.
	Code *Code
	// By is who started it, and is empty for the daemon.
	By        string
	Approvals []Approval
}

// Approval says who let a run go past a hold.
type Approval struct {
	Hold   string    `json:"hold"`
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason,omitempty"`
}

// IsOpen reports whether the run has begun and not ended. The run may be nil.
func (r *Run) IsOpen() bool { return r != nil && r.Result == Running }

// IsUnfinished reports whether the run's change still waits to be applied. The
// run may be nil.
func (r *Run) IsUnfinished() bool { return r != nil && r.Result != Passed && r.Digest != "" }

// Supersede is for an unfinished run whose change no longer stands, because the
// record has moved on without it. It can then neither be resumed nor hold.
func (r *Run) Supersede() {
	r.Digest = ""
	r.HostsDigest = ""
	if r.Result == Unknown {
		r.Result = Failed
	}
}

// DidWork reports whether the run itself has started a job of any step.
func (r *Run) DidWork() bool {
	return slices.ContainsFunc(r.Steps, func(step *RunStep) bool {
		return slices.ContainsFunc(step.Tasks, func(task *Task) bool { return task.Progress.Attempt > 0 })
	})
}

// FailedIdle reports whether the run failed without having started any job. The run may be nil.
func (r *Run) FailedIdle() bool { return r != nil && r.Result == Failed && !r.DidWork() }

// Repeats reports whether two runs were for the same change, did nothing, and failed
// in the same words. The other may be nil.
func (r *Run) Repeats(other *Run) bool {
	return r.FailedIdle() && other.FailedIdle() && r.Kind == other.Kind && r.Digest == other.Digest && r.Error == other.Error
}

// HasStarted reports whether any step has been taken up.
func (r *Run) HasStarted() bool {
	return slices.ContainsFunc(r.Steps, func(step *RunStep) bool { return step.Result != Queued })
}

// HasStep reports whether any step has the result.
func (r *Run) HasStep(result string) bool {
	return slices.ContainsFunc(r.Steps, func(step *RunStep) bool { return step.Result == result })
}

// RunStep is one step or check of a Run.
type RunStep struct {
	Work Work
	// Type is the step's type, or CheckType.
	Type    string
	Result  string
	Message string
	Started time.Time
	Ended   time.Time
	// Tasks are selected, and saved, before the first of them starts.
	Tasks []*Task
	// Tolerance is how many hosts the step may pass without.
	Tolerance int
}

// Name is the step's or the check's.
func (s *RunStep) Name() string { return s.Work.Step }

// IsCheck tells a check from a step.
func (s *RunStep) IsCheck() bool { return s.Type == CheckType }

// HasTask reports whether any task has the result.
func (s *RunStep) HasTask(result string) bool {
	return slices.ContainsFunc(s.Tasks, func(task *Task) bool { return task.Result == result })
}

// Pace says where the time of the step's playbooks went.
func (s *RunStep) Pace() ansible.Pace {
	var earlier, batch ansible.Pace
	for _, task := range s.Tasks {
		if task.Slice <= 1 {
			earlier = earlier.Plus(batch)
			batch = ansible.Pace{}
		}
		batch = batch.Beside(task.Pace)
	}
	return earlier.Plus(batch)
}

// PassedTargets lists where the step has done its job. A shared task that failed
// has done it nowhere: a playbook's later plays never ran.
func (s *RunStep) PassedTargets() []string {
	targets := slices.Clone(s.Work.Done)
	for _, task := range s.Tasks {
		toleratedInPart := task.IsShared() && task.Tolerated
		if task.Result != Passed && !toleratedInPart {
			continue
		}
		for _, target := range task.Targets() {
			if _, failed := task.FailedHosts[target]; !failed {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// Task is a step or check on one target, or one job that several hosts share,
// such as a playbook.
type Task struct {
	// Target is Controller for a shared task.
	Target string
	// Hosts are those that a shared task may touch. With Limited, they are fewer
	// than the inventory has. A slice is Limited only if its step would be with no slices.
	Hosts   []string
	Limited bool
	Batch   int
	// Runner names the one in whose pod the task runs. Slice counts from 1, and is
	// set if the batch is dealt among several tasks.
	Runner string
	Slice  int
	// Place is the cluster and namespace that the runner led to when the task began.
	Place string

	Result   string
	Message  string
	Progress provision.Progress
	// Inherited is set when it was an earlier run that passed.
	Inherited bool
	// Unstarted is set for a failure before any of the work had begun.
	Unstarted bool
	// Tolerable is set for a failure that is some hosts' own.
	Tolerable bool
	// Idle is set for a slice whose hosts no play has matched.
	Idle bool
	// Tolerated is set when the step has gone on despite the task's failure.
	Tolerated bool
	// PassedHosts and FailedHosts are a shared task's outcome on each host.
	PassedHosts []string
	FailedHosts map[string]string
	// Pace says where a playbook's time went.
	Pace ansible.Pace
	// Tallies say what it did on each host.
	Tallies ansible.Tallies
	// Secrets are the keyed hashes of those that its job was given, beyond the run's.
	Secrets []string
}

// IsOpen reports whether the task has yet to end.
func (t *Task) IsOpen() bool { return t.Result == Queued || t.Result == Running }

// IsShared reports whether the task is one job for several hosts.
func (t *Task) IsShared() bool { return t.Hosts != nil }

// Targets lists what the task works on.
func (t *Task) Targets() []string {
	if t.IsShared() {
		return t.Hosts
	}
	return []string{t.Target}
}

// HasWork reports whether any of the tasks is left for this run to do.
func HasWork(tasks []*Task) bool {
	return slices.ContainsFunc(tasks, func(task *Task) bool { return !task.Inherited })
}

// HostsOf names the hosts of some tasks, leaving out what earlier runs did.
func HostsOf(tasks []*Task) []string {
	var hosts []string
	for _, task := range tasks {
		if !task.Inherited {
			hosts = append(hosts, task.Targets()...)
		}
	}
	if AreSliced(tasks) {
		slices.SortFunc(hosts, inventory.NaturalCompare)
	}
	return slices.DeleteFunc(hosts, func(target string) bool { return target == Controller })
}

// AreSliced reports whether hosts have been dealt among the tasks, and so are out of order.
func AreSliced(tasks []*Task) bool {
	return slices.ContainsFunc(tasks, func(task *Task) bool { return task.Slice > 1 })
}

// HostResult is how a task ended on one target.
type HostResult struct{ Name, Result, Message string }

// HostResults spreads a shared task over the hosts that it reported on.
func (t *Task) HostResults() []HostResult {
	var results []HostResult
	for _, name := range t.PassedHosts {
		results = append(results, HostResult{Name: name, Result: Passed})
	}
	for _, name := range slices.SortedFunc(maps.Keys(t.FailedHosts), inventory.NaturalCompare) {
		results = append(results, HostResult{Name: name, Result: Failed, Message: t.FailedHosts[name]})
	}
	for _, name := range t.cutShort() {
		results = append(results, HostResult{Name: name, Result: Cancelled, Message: "the playbook stopped before its end"})
	}
	if t.Slice > 0 && len(results) == 0 && !t.Idle && t.Result != Passed {
		// The other slices have their own outcomes, so this one's must name its hosts.
		for _, name := range t.Hosts {
			results = append(results, HostResult{Name: name, Result: t.Result, Message: t.Message})
		}
		return results
	}
	if t.Idle && t.Result != Failed {
		return nil
	}
	if len(results) == 0 || t.Result != Passed && len(t.FailedHosts) == 0 {
		results = append(results, HostResult{Name: t.Target, Result: t.Result, Message: t.Message})
	}
	return results
}

// cutShort names the hosts that a playbook has worked on, and that neither passed nor failed.
func (t *Task) cutShort() []string {
	if t.Result == Passed || len(t.PassedHosts) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Hosts), func(host string) bool {
		_, worked := t.Tallies.Hosts[host]
		_, failed := t.FailedHosts[host]
		return !worked || failed
	})
}
