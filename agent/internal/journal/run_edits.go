package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/muster/muster/agent/internal/plan"
)

// TaskAt is a task's place in its run.
type TaskAt struct {
	Step int `json:"step"`
	Task int `json:"task"`
}

// Edits name the parts of an open run that have changed since it was last saved.
type Edits struct {
	// Steps are saved with all their tasks.
	Steps []int
	Tasks []TaskAt
	// Pending names hosts.
	Pending []string
	Dropped bool
}

// runChange is a line that follows the document in run.json.
type runChange struct {
	Steps   map[int]*storedProgress  `json:"steps,omitempty"`
	Tasks   []taskChange             `json:"tasks,omitempty"`
	Pending map[string]*plan.Pending `json:"pending,omitempty"`
	Dropped []string                 `json:"dropped,omitempty"`
}

type taskChange struct {
	TaskAt
	Now *storedTask `json:"now"`
}

// PrepareEdits encodes those parts as they are now, and returns a function that
// appends them to the run's file, so that the run need not hold still while the
// disk works. This process must have saved the run whole before.
func (j *Journal) PrepareEdits(run *plan.Run, edits Edits) (save func() error) {
	line, err := encodeLine(storeEdits(run, edits))
	path := j.path("runs", run.ID, runFile)
	return func() error {
		if err != nil {
			return fmt.Errorf("encode %s: %w", path, err)
		}
		appended, err := appendChanges(path, presentFormat(), writing(line))
		if err == nil && !appended {
			return &Error{path, fs.ErrInvalid, "it was removed or changed during its run; restore it from a backup"}
		}
		return err
	}
}

func storeEdits(run *plan.Run, edits Edits) runChange {
	change := runChange{Steps: map[int]*storedProgress{}, Pending: map[string]*plan.Pending{}}
	for _, step := range edits.Steps {
		if change.Steps[step] == nil {
			change.Steps[step] = new(storeProgress(run.Steps[step]))
		}
	}
	stored := map[TaskAt]bool{}
	for _, at := range edits.Tasks {
		if change.Steps[at.Step] == nil && !stored[at] {
			change.Tasks = append(change.Tasks, taskChange{at, storeTask(run.Steps[at.Step].Tasks[at.Task])})
		}
		stored[at] = true
	}
	for _, host := range edits.Pending {
		change.Pending[host] = run.Pending[host]
	}
	if edits.Dropped {
		change.Dropped = run.Dropped
	}
	return change
}

func (d *runDocument) apply(line []byte) error {
	var change runChange
	if err := decodeChange(line, &change); err != nil {
		return err
	}
	hasStep := func(index int) bool { return 0 <= index && index < len(d.Steps) }
	for index, progress := range change.Steps {
		if !hasStep(index) || progress == nil {
			return errors.New("it is about a step that the run does not have")
		}
		if err := progress.validate(); err != nil {
			return err
		}
		d.Steps[index].storedProgress = *progress
	}
	for _, task := range change.Tasks {
		if !hasStep(task.Step) || task.Task < 0 || task.Task >= len(d.Steps[task.Step].Tasks) || task.Now == nil {
			return errors.New("it is about a task that the run does not have")
		}
		tasks := d.Steps[task.Step].Tasks
		if task.Now.Batch != tasks[task.Task].Batch {
			return errors.New("it moves a task to another batch")
		}
		if err := validateResult(task.Now.Result); err != nil {
			return err
		}
		tasks[task.Task] = task.Now
	}
	if err := validatePending(change.Pending); err != nil {
		return err
	}
	if d.Pending == nil && len(change.Pending) > 0 {
		d.Pending = map[string]*plan.Pending{}
	}
	maps.Copy(d.Pending, change.Pending)
	if change.Dropped != nil {
		d.Dropped = change.Dropped
	}
	return nil
}
