package journal

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// The results of runs, steps and tasks.
const (
	Queued    = "queued"
	Running   = "running"
	Passed    = "passed"
	Failed    = "failed"
	Skipped   = "skipped"
	Cancelled = "cancelled"
	Unknown   = "unknown"
)

const (
	runFile     = "run.json"
	desiredFile = "desired.json"
)

// Run is the intent and the outcome of one run. With its Desired it holds all
// that is needed to carry on after a crash.
type Run struct {
	Header
	ID string `json:"id"`
	// Token names the run on hosts, where IDs from a lost journal could clash.
	Token   string    `json:"token"`
	Events  []string  `json:"events"`
	Result  string    `json:"result"`
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Steps   []*Step   `json:"steps"`

	// Basis is the plan's, and Hosts is its digest of the hosts.
	Basis string `json:"basis,omitempty"`
	Hosts string `json:"hosts,omitempty"`
	// Errand is set for a drain or a repair, which applies no change.
	Errand bool `json:"errand,omitempty"`
	// Drained hosts are skipped, and Unhealthy ones are what a repair is about.
	Drained   []string `json:"drained,omitempty"`
	Unhealthy []string `json:"unhealthy,omitempty"`
	// Pending hosts were tolerated, and Dropped ones vanished from the state.
	Pending map[string]*plan.Pending `json:"pending,omitempty"`
	Dropped []string                 `json:"dropped,omitempty"`
	// Repeatable is set when what failed was a check, or had not started, so
	// that the daemon may try again unasked.
	Repeatable bool `json:"repeatable,omitempty"`
	// Approved is set when an operator has let unknown work be started again.
	Approved bool `json:"approved,omitempty"`
}

// Step is one step or check of a Run.
type Step struct {
	plan.Work
	// Type is the step's type, or CheckType.
	Type    string    `json:"type"`
	Result  string    `json:"result"`
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Tasks are laid out, and saved, before the first of them starts.
	Tasks []*Task `json:"tasks,omitempty"`
	// Tolerance is how many hosts the step may pass without.
	Tolerance int `json:"tolerance,omitempty"`
}

// CheckType is the Type of a Step that is a check.
const CheckType = "check"

// Localhost is the Host of a Task that runs where muster does.
const Localhost = "localhost"

// Task is a script or check on one host, or one run of a playbook.
type Task struct {
	// Host is empty for work done where Ansible runs.
	Host string `json:"host,omitempty"`
	// Hosts are those that a playbook may touch, and with Limited its --limit.
	Hosts   []string `json:"hosts,omitempty"`
	Limited bool     `json:"limited,omitempty"`
	// Inherited is set when it was an earlier run that passed.
	Inherited bool `json:"inherited,omitempty"`
	// Unstarted is set for a failure before any of the work had begun.
	Unstarted bool `json:"unstarted,omitempty"`
	// Tolerable is set for a failure that is some hosts' own.
	Tolerable bool `json:"tolerable,omitempty"`
	// Tolerated is set when the step has gone on despite the task's failure.
	Tolerated bool               `json:"tolerated,omitempty"`
	Batch     int                `json:"batch,omitempty"`
	Result    string             `json:"result"`
	Message   string             `json:"message,omitempty"`
	Progress  provision.Progress `json:"progress,omitzero"`
	// A playbook's outcome on each host.
	PassedHosts []string          `json:"passed_hosts,omitempty"`
	FailedHosts map[string]string `json:"failed_hosts,omitempty"`
}

type desiredDocument struct {
	Header
	Hosts           []*inventory.Host    `json:"hosts"`
	Groups          []*inventory.Group   `json:"groups"`
	Clusters        []*inventory.Cluster `json:"clusters,omitempty"`
	LooseGroupNames bool                 `json:"loose_group_names,omitempty"`
	Absent          []plan.Absent        `json:"absent,omitempty"`
	Sources         []plan.Revision      `json:"sources"`
	Tainted         []string             `json:"tainted,omitempty"`
	Steps           []plan.Step          `json:"steps"`
}

// NewToken makes a Run's Token.
func NewToken(now time.Time) string {
	return now.UTC().Format("20060102T150405") + "-" + strings.ToLower(rand.Text()[:6])
}

// Begin gives the run its ID and records it with its sealed inventory.
func (j *Journal) Begin(run *Run, desired *plan.Desired) error {
	id, err := j.nextID()
	if err != nil {
		return err
	}
	run.ID = strconv.Itoa(id)
	inv := desired.Inventory
	doc := desiredDocument{
		Groups: storedGroups(inv.Groups), Clusters: inv.Clusters, LooseGroupNames: inv.LooseGroupNames,
		Absent: desired.Absent, Sources: desired.Sources, Tainted: desired.Tainted, Steps: desired.Steps,
	}
	for _, host := range inv.Hosts {
		doc.Hosts = append(doc.Hosts, storedHost(host))
	}
	// A folder counts as a run only once it has run.json, so that comes last.
	if err := write(j.path("runs", run.ID, desiredFile), &doc); err != nil {
		return err
	}
	return j.SaveRun(run)
}

func (j *Journal) nextID() (int, error) {
	ids, err := j.RunIDs()
	if err != nil || len(ids) == 0 {
		return 1, err
	}
	last, _ := strconv.Atoi(ids[0])
	return last + 1, nil
}

// SaveRun replaces the run's record.
func (j *Journal) SaveRun(run *Run) error { return write(j.path("runs", run.ID, runFile), run) }

// PrepareRun encodes the run as it is now, and returns a function that saves
// that, so that the run need not hold still while the disk works.
func (j *Journal) PrepareRun(run *Run) func() error {
	content, err := encode(run)
	path := j.path("runs", run.ID, runFile)
	return func() error {
		if err != nil {
			return fmt.Errorf("encode %s: %w", path, err)
		}
		return writeFile(path, content)
	}
}

// Desired returns what a run was started for.
func (j *Journal) Desired(id string) (*plan.Desired, error) {
	var doc desiredDocument
	path := j.path("runs", id, desiredFile)
	if found, err := read(path, &doc); err != nil || !found {
		return nil, cmp.Or[error](err, &Error{path, fs.ErrNotExist, "restore it from a backup"})
	}
	loadVars(doc.Hosts, doc.Groups)
	return &plan.Desired{
		Inventory: &inventory.Inventory{
			Hosts: doc.Hosts, Groups: doc.Groups, Clusters: doc.Clusters, LooseGroupNames: doc.LooseGroupNames,
		},
		Absent: doc.Absent, Sources: doc.Sources, Tainted: doc.Tainted, Steps: doc.Steps,
	}, nil
}

// RunIDs lists the runs, the newest first.
func (j *Journal) RunIDs() ([]string, error) {
	entries, err := os.ReadDir(j.path("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{j.path("runs"), errors.Unwrap(err), "run muster as the user who owns the state directory"}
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
func (j *Journal) Run(id string) (*Run, error) {
	if !validID(id) {
		return nil, nil
	}
	run := &Run{}
	if found, err := read(j.path("runs", id, runFile), run); !found || err != nil {
		return nil, err
	}
	return run, nil
}

// Latest returns the newest run that is wanted, or nil. A nil wanted takes any.
func (j *Journal) Latest(wanted func(*Run) bool) (*Run, error) {
	ids, err := j.RunIDs()
	for _, id := range ids {
		run, err := j.Run(id)
		if err != nil || run != nil && (wanted == nil || wanted(run)) {
			return run, err
		}
	}
	return nil, err
}

// LatestChange returns the newest run that is no errand, or nil.
func (j *Journal) LatestChange() (*Run, error) {
	return j.Latest(func(run *Run) bool { return !run.Errand })
}

// Prune keeps the newest runs, and of those none older than age, unless that is
// zero. The latest run, and the latest change, always stay: a retry needs them.
func (j *Journal) Prune(keep int, age time.Duration, now time.Time) error {
	ids, err := j.RunIDs()
	if err != nil {
		return err
	}
	change, err := j.LatestChange()
	if err != nil {
		return err
	}
	for i, id := range ids {
		file, err := os.Stat(j.path("runs", id, runFile))
		young := err == nil && (age == 0 || now.Sub(file.ModTime()) <= age)
		if i == 0 || change != nil && id == change.ID || i < keep && young {
			continue
		}
		if err := os.RemoveAll(j.path("runs", id)); err != nil {
			return writeError(j.path("runs", id), err)
		}
	}
	return nil
}
