package journal

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

// commandPrefix starts the ID of a command, which is numbered apart from the runs.
const commandPrefix = "x"

// Commands records what `muster exec` has done. Several may be at work at once, and
// beside a run, so they have a folder of their own that no decision rests on.
type Commands struct{ store *Journal }

// Commands touches nothing.
func (j *Journal) Commands() Commands { return Commands{&Journal{dir: j.path("commands")}} }

// IsCommand reports whether an ID is a command's.
func IsCommand(id string) bool { return strings.HasPrefix(id, commandPrefix) }

// Command is one that is under way.
type Command struct {
	*Log
	store   *Journal
	number  string
	release func()
}

// Begin gives the run its ID and records it.
func (c Commands) Begin(run *plan.Run, now time.Time) (*Command, error) {
	unlock, err := c.store.take("lock", waitForLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	next, err := c.store.nextID()
	if err != nil {
		return nil, err
	}
	command := &Command{store: c.store, number: strconv.Itoa(next)}
	run.ID = commandPrefix + command.number
	run.Result = plan.Running
	run.Started = now
	if command.release, err = c.store.take(lockOf(command.number), waitForLock); err != nil {
		return nil, err
	}
	if err = command.save(run); err == nil {
		command.Log, err = c.store.OpenLog(command.number)
	}
	if err != nil {
		command.release()
		return nil, err
	}
	return command, nil
}

func lockOf(number string) string { return filepath.Join("runs", number, "lock") }

func (c *Command) save(run *plan.Run) error {
	numbered := *run
	numbered.ID = c.number
	return c.store.SaveRun(&numbered)
}

// End records how the run has ended, and removes the oldest.
func (c *Command) End(run *plan.Run, keep Retention) error {
	defer c.release()
	if err := c.Close(); err != nil {
		return err
	}
	if err := c.save(run); err != nil {
		return err
	}
	unlock, err := c.store.take("lock", waitForLock)
	if err != nil {
		return err
	}
	defer unlock()
	return c.store.Prune(keep, run.Ended)
}

// IDs lists them, the newest first.
func (c Commands) IDs() ([]string, error) {
	ids, err := c.store.RunIDs()
	for i := range ids {
		ids[i] = commandPrefix + ids[i]
	}
	return ids, err
}

// Run returns one, or nil. If its muster was killed, its outcome is unknown.
func (c Commands) Run(id string) (*plan.Run, error) {
	number := strings.TrimPrefix(id, commandPrefix)
	// Asked first, because a command is saved before it lets go.
	atWork := validID(number) && c.store.isTaken(lockOf(number))
	run, err := c.store.Run(number)
	if run == nil {
		return nil, err
	}
	run.ID = id
	if !run.IsOpen() || atWork {
		return run, nil
	}
	run.Result = plan.Unknown
	run.Error = "muster was ended before the command was"
	for _, step := range run.Steps {
		step.Result = plan.Unknown
		for _, task := range step.Tasks {
			task.Result = plan.Unknown
		}
	}
	return run, nil
}

// ReadLog is Journal.ReadLog for a command.
func (c Commands) ReadLog(id string, offset int64) ([]Line, int64, error) {
	return c.store.ReadLog(strings.TrimPrefix(id, commandPrefix), offset)
}

// TailOffset is Journal.TailOffset for a command.
func (c Commands) TailOffset(id string, bytes int64, wanted func(Origin) bool) (int64, error) {
	return c.store.TailOffset(strings.TrimPrefix(id, commandPrefix), bytes, wanted)
}
