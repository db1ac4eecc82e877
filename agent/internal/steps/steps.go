// Package steps has one Kind for each type of step. A Kind knows how its jobs are
// made and judged. It does not know how a machine is reached.
package steps

import (
	"context"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/ansible"
)

// Kind is one type of step.
type Kind interface {
	// Shared reports whether one job on the controller serves all the hosts of a
	// batch. Otherwise each target gets a job of its own.
	Shared() bool
	// Run takes a task to its end, through all its tries. Called again with the
	// saved Progress, in any process, it follows the job and does not repeat it.
	// Its errors are those of provision.Run, and ErrHostsFailed. Whatever fails
	// before the first try is provision.ErrNotStarted.
	Run(ctx context.Context, at Machine, task Task) (Outcome, error)
	// Release removes what the task left on the machine. The task cannot be picked
	// up afterwards.
	Release(ctx context.Context, at Machine, task Task) error
}

// Of returns the Kind of a type that package config has accepted.
func Of(stepType string) Kind {
	switch stepType {
	case config.Ansible:
		return playbook{}
	case config.Reboot:
		return reboot{}
	case config.Bash, config.Python:
		return script{}
	}
	panic("steps: no Kind for the type " + stepType)
}

// IsShared is Kind.Shared for a step, and false for a check.
func IsShared(stage *config.Stage) bool { return !stage.IsCheck && Of(stage.Type).Shared() }

// Task is an evaluated step on one machine.
type Task struct {
	// ID is unique to the run, the step, and the target or batch.
	ID   string
	Step *config.Step
	// Host is the machine. Nil means the controller, or with Localhost the machine
	// where muster runs.
	Host      *inventory.Host
	Localhost bool
	// Runner, if set, names the one whose pod takes the controller's place.
	Runner string
	// IsSlice is set if other tasks have the rest of the batch.
	IsSlice bool
	// TakesAdded is set for a slice of a step that has no limit. Its Limit then does
	// not keep out the hosts that its playbook adds.
	TakesAdded bool
	// Limit names the hosts of a shared task; nil means no limit. Exclude names
	// hosts that it leaves out in either case.
	Limit, Exclude []string
	// Parallel is how many hosts a shared task works on at once; zero leaves it open.
	Parallel int
	Tracker  provision.Tracker
	// Compare, if set, runs a playbook in check mode, as ansible.Playbook describes.
	Compare func(before, after string) string
	// Remark, if set, adds a line of muster's own to the log.
	Remark func(text string)
	// Notice is Remark for what the operator should also see now.
	Notice func(text string)
}

// Outcome is what a task leaves. A shared task sets Passed and Failed, also when
// it returns an error; a host that it never touched is in neither.
type Outcome struct {
	provision.Result
	Passed []string
	// Failed says where and why each host stopped.
	Failed map[string]string
	// Pace says where a playbook's time went.
	Pace     ansible.Pace
	Tallies  ansible.Tallies
	Forecast ansible.Forecast
}

// Machine is where a task's jobs run.
type Machine interface {
	// Jobs starts and follows them.
	Jobs() provision.Executor
	// RunsMuster reports whether this is the machine where muster itself runs.
	RunsMuster() bool
	// Environment lays the step's own variables over muster's.
	Environment(ctx context.Context, step *config.Step) (map[string]string, error)
	// WorkingDir is the step's, or the fallback if it names none.
	WorkingDir(step *config.Step, fallback string) string
	// Upload sends the step's folder, if it has one.
	Upload(ctx context.Context, step *config.Step) error
	// Playbook gives the files of a task that runs Ansible. It touches nothing.
	Playbook(task Task) PlaybookFiles
}

// discardJobs removes the folders of all of a task's tries.
func discardJobs(ctx context.Context, at Machine, task Task) error {
	return provision.Discard(ctx, at.Jobs(), task.ID, task.Step.Attempts)
}
