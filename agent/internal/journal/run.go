package journal

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// The files of a run's folder.
const (
	runFile     = "run.json"
	desiredFile = "desired.json"
	accessFile  = "access.json"
	// varsFile may hold secrets, so it lasts only while the run is open, and the bastion has no copy.
	varsFile = "vars.json"
)

// Begin opens a run: it gives the run its ID and token, and records it with its
// sealed inventory.
func (j *Journal) Begin(run *plan.Run, desired *plan.Desired, now time.Time) error {
	id, err := j.nextID()
	if err != nil {
		return err
	}
	run.ID = strconv.Itoa(id)
	run.Token = NewToken(now)
	run.Result = plan.Running
	run.Started = now
	run.Code = desired.Code
	// A folder counts as a run only once it has run.json, so that comes last.
	if err := write(j.path("runs", run.ID, desiredFile), storeDesired(desired)); err != nil {
		return err
	}
	return j.SaveRun(run)
}

// NewToken gives a name for a run on the hosts.
func NewToken(now time.Time) string {
	return now.UTC().Format("20060102T150405") + "-" + strings.ToLower(rand.Text()[:6])
}

func (j *Journal) nextID() (int, error) {
	ids, err := j.RunIDs()
	if err != nil {
		return 0, err
	}
	var sync syncDocument
	if _, err := read(j.path(syncFile), &sync); err != nil {
		return 0, err
	}
	last := 0
	if len(ids) > 0 {
		last, _ = strconv.Atoi(ids[0])
	}
	return max(last, sync.LastRun) + 1, nil
}

// SaveRun replaces the run's record.
func (j *Journal) SaveRun(run *plan.Run) error {
	if !run.IsOpen() && len(run.Overrides.Vars) > 0 {
		if err := j.remove("runs", run.ID, varsFile); err != nil {
			return err
		}
	}
	return write(j.path("runs", run.ID, runFile), storeRun(run))
}

type varsDocument struct {
	Header
	Vars map[string]string `json:"vars"`
}

// SaveVars keeps the values of an open run's -e, if it has any.
func (j *Journal) SaveVars(id string, vars map[string]string) error {
	if len(vars) == 0 {
		return nil
	}
	return write(j.path("runs", id, varsFile), &varsDocument{Vars: vars})
}

// Vars returns what SaveVars kept, or nil.
func (j *Journal) Vars(id string) (map[string]string, error) {
	var doc varsDocument
	_, err := read(j.path("runs", id, varsFile), &doc)
	return doc.Vars, err
}

// Desired returns what a run was started for.
func (j *Journal) Desired(id string) (*plan.Desired, error) {
	var doc desiredDocument
	path := j.path("runs", id, desiredFile)
	found, err := read(path, &doc)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, &Error{path, fs.ErrNotExist, "restore it from a backup"}
	}
	return doc.load(), nil
}

type accessDocument struct {
	Header
	Access json.RawMessage `json:"access"`
}

// SaveAccess keeps with a run how its hosts are reached, which is JSON and must
// hold no secret. It lets `cancel` do without the state and the configuration.
func (j *Journal) SaveAccess(id string, access []byte) error {
	return write(j.path("runs", id, accessFile), &accessDocument{Access: access})
}

// Access returns what SaveAccess kept, or nil.
func (j *Journal) Access(id string) ([]byte, error) {
	var doc accessDocument
	_, err := read(j.path("runs", id, accessFile), &doc)
	return doc.Access, err
}

// RunIDs lists the runs, the newest first.
func (j *Journal) RunIDs() ([]string, error) {
	entries, err := os.ReadDir(j.path("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, readError(j.path("runs"), err)
	}
	var ids []string
	for _, entry := range entries {
		if _, err := os.Stat(j.path("runs", entry.Name(), runFile)); err == nil && validID(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return inventory.NaturalCompare(b, a) })
	return ids, nil
}

func validID(id string) bool {
	_, err := strconv.ParseUint(id, 10, 31)
	return err == nil
}

// Run returns one run, or nil.
func (j *Journal) Run(id string) (*plan.Run, error) {
	if !validID(id) {
		return nil, nil
	}
	var doc runDocument
	path := j.path("runs", id, runFile)
	if found, err := read(path, &doc); !found || err != nil {
		return nil, err
	}
	if doc.ID != id {
		return nil, damaged(path, errors.New("its id is not the name of its folder"))
	}
	return doc.load(), nil
}

// Latest returns the newest run, or nil.
func (j *Journal) Latest() (*plan.Run, error) {
	return j.latest(func(*plan.Run) bool { return true })
}

// OpenRun returns the run that has begun and not ended, or nil.
func (j *Journal) OpenRun() (*plan.Run, error) {
	run, err := j.Latest()
	if !run.IsOpen() {
		return nil, err
	}
	return run, nil
}

func (j *Journal) latest(wanted func(*plan.Run) bool) (*plan.Run, error) {
	ids, err := j.RunIDs()
	for _, id := range ids {
		run, err := j.Run(id)
		if err != nil || run != nil && wanted(run) {
			return run, err
		}
	}
	return nil, err
}

// LatestChange returns the newest ChangeRun, or nil.
func (j *Journal) LatestChange() (*plan.Run, error) {
	return j.latest(func(run *plan.Run) bool { return run.Kind == plan.ChangeRun })
}

// LatestPassed returns the newest run in which a step has passed, or nil. An errand
// does not count, since it needs nothing to have been applied.
func (j *Journal) LatestPassed() *plan.Run {
	// Verify has reported a run that cannot be read.
	run, _ := j.latest(func(run *plan.Run) bool {
		return !run.IsErrand() && (run.Result == plan.Passed || run.HasStep(plan.Passed))
	})
	return run
}

// Predecessor returns the newest other run of that kind that came to an outcome, or nil.
// An errand's is one of the same step, on no host that this one has left out.
func (j *Journal) Predecessor(of *plan.Run) *plan.Run {
	// One that cannot be read has nothing to tell.
	run, _ := j.latest(func(run *plan.Run) bool {
		isAlike := run.Kind == of.Kind && (!of.IsErrand() || of.Covers(run))
		return isAlike && run.ID != of.ID && run.Result != plan.Cancelled
	})
	return run
}
