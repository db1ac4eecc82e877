package journal

import (
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/agent/internal/plan"
)

// These files decide no more than when something is looked at again, and the bastion
// has no copy of them. Each has a lock of its own, so writing one needs no Lock.
const (
	schedulesFile = "schedules.json"
	driftFile     = "drift.json"
	diffFile      = "diff.json"
)

// editShared saves a document if change reports that it changed it.
func (j *Journal) editShared(name, lockName string, doc document, change func() bool) error {
	unlock, err := j.take(lockName, waitForLock)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := read(j.path(name), doc); err != nil || !change() {
		return err
	}
	return write(j.path(name), doc)
}

func waitForLock(lock *flock.Flock) (bool, error) { return true, lock.Lock() }

// Appointment is where one schedule stands.
type Appointment struct {
	// Schedule is the text that Since counts for.
	Schedule string `json:"schedule"`
	// Since is the latest start, or else when the schedule was first seen.
	Since time.Time `json:"since"`
	// Run and Result are of the latest start. Problem is why it has not started, although it is due.
	Run     string `json:"run,omitempty"`
	Result  string `json:"result,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Appointments are by the name of the step. DriftAppointment is the drift block's.
type Appointments map[string]Appointment

// DriftAppointment is no step's name.
const DriftAppointment = "(drift)"

type schedulesDocument struct {
	Header
	Appointments Appointments `json:"schedules"`
}

// Appointments returns those that a service has seen.
func (j *Journal) Appointments() (Appointments, error) {
	var doc schedulesDocument
	_, err := read(j.path(schedulesFile), &doc)
	return doc.Appointments, err
}

// EditAppointments saves them if change reports that it changed them.
func (j *Journal) EditAppointments(change func(Appointments) bool) error {
	var doc schedulesDocument
	return j.editShared(schedulesFile, "schedules.lock", &doc, func() bool {
		if doc.Appointments == nil {
			doc.Appointments = Appointments{}
		}
		return change(doc.Appointments)
	})
}

// DropAppointments is for a pipeline that has no schedule.
func (j *Journal) DropAppointments() error { return j.remove(schedulesFile) }

type driftDocument struct {
	Header
	plan.DriftReport
}

// Drift returns the report, which is zero before the first look.
func (j *Journal) Drift() (plan.DriftReport, error) {
	var doc driftDocument
	_, err := read(j.path(driftFile), &doc)
	return doc.DriftReport, err
}

// EditDrift saves the report if change reports that it changed it.
func (j *Journal) EditDrift(change func(*plan.DriftReport) bool) error {
	var doc driftDocument
	return j.editShared(driftFile, "drift.lock", &doc, func() bool { return change(&doc.DriftReport) })
}

type diffDocument struct {
	Header
	Diff *plan.Diff `json:"diff"`
}

// largestDiff bounds the lines of files that are kept, since every status carries them.
const largestDiff = 1 << 20

// SaveDiff keeps the diff of a change that is due, in place of any other.
func (j *Journal) SaveDiff(diff *plan.Diff) error {
	return write(j.path(diffFile), &diffDocument{Diff: diff.Abridged(largestDiff)})
}

// Diff returns what SaveDiff kept, or nil.
func (j *Journal) Diff() (*plan.Diff, error) {
	var doc diffDocument
	_, err := read(j.path(diffFile), &doc)
	return doc.Diff, err
}

// DropDiff is for when the change has been applied.
func (j *Journal) DropDiff() error { return j.remove(diffFile) }
