package journal

import (
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

// Retention is how many finished runs are kept, for how long, and in how many
// bytes. An Age of zero sets no limit.
type Retention struct {
	Runs  int
	Age   time.Duration
	Bytes int64
}

// Prune removes the oldest runs that are beyond any of the limits. The latest run
// and the latest change always stay, since a retry needs them, and so do the runs
// whose work that change has taken over.
func (j *Journal) Prune(keep Retention, now time.Time) error {
	ids, err := j.RunIDs()
	if err != nil || len(ids) == 0 {
		return err
	}
	change, err := j.LatestChange()
	if err != nil {
		return err
	}
	needed := ids[:1]
	if change != nil {
		needed = slices.Concat(needed, []string{change.ID}, change.Resumes)
	}
	var bytes int64
	for i, id := range ids {
		bytes += j.runSize(id)
		file, err := os.Stat(j.path("runs", id, runFile))
		young := err == nil && (keep.Age == 0 || now.Sub(file.ModTime()) <= keep.Age)
		if slices.Contains(needed, id) || i < keep.Runs && young && bytes <= keep.Bytes {
			continue
		}
		if err := j.removeRun(id); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) runSize(id string) (bytes int64) {
	entries, _ := os.ReadDir(j.path("runs", id))
	for _, entry := range entries {
		if file, err := entry.Info(); err == nil {
			bytes += file.Size()
		}
	}
	return bytes
}

func (j *Journal) removeRun(id string) error {
	if err := os.RemoveAll(j.path("runs", id)); err != nil {
		return writeError(j.path("runs", id), err)
	}
	return nil
}

// End saves a run that has ended. If it only repeats the failure of the run before,
// it takes that one's place, so that retries do not push out the runs that did work.
func (j *Journal) End(run *plan.Run) error {
	number, _ := strconv.Atoi(run.ID)
	var before *plan.Run
	if run.FailedIdle() {
		// One that cannot be read is not known to be the same.
		before, _ = j.Run(strconv.Itoa(number - 1))
	}
	if !run.Repeats(before) {
		return j.SaveRun(run)
	}
	run.Folded = before.Folded + 1
	if err := j.SaveRun(run); err != nil {
		return err
	}
	return j.removeRun(before.ID)
}

// Successor gives the run into which that one has been folded, or nil.
func (j *Journal) Successor(id string) (*plan.Run, error) {
	ids, err := j.RunIDs()
	if err != nil || !validID(id) {
		return nil, err
	}
	folded, _ := strconv.Atoi(id)
	for _, later := range slices.Backward(ids) {
		number, _ := strconv.Atoi(later)
		if number <= folded {
			continue
		}
		run, err := j.Run(later)
		if run == nil || number-run.Folded > folded {
			return nil, err
		}
		return run, nil
	}
	return nil, nil
}
