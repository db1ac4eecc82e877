package journal

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

// Request is a word left by a command for whichever process does the work. Each
// is an empty file, so leaving one needs neither the Lock nor disk space.
type Request string

// The requests that take no argument.
const (
	Pause Request = "pause"
	Retry Request = "retry"
)

const approvalPrefix = "approve-"

// Approval is the approval of one hold.
func Approval(id string) Request { return Request(approvalPrefix + id) }

// Cancellation asks for a run to stop.
func Cancellation(run *Run) Request { return Request("cancel-" + run.Token) }

// Ask leaves a request.
func (j *Journal) Ask(request Request) error {
	return writeFile(j.path("requests", string(request)), nil)
}

// Asked reports whether the request stands.
func (j *Journal) Asked(request Request) bool {
	_, err := os.Stat(j.path("requests", string(request)))
	return err == nil
}

// Withdraw removes a request, if it stands.
func (j *Journal) Withdraw(request Request) error {
	path := j.path("requests", string(request))
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writeError(path, err)
	}
	return nil
}

// Requests lists those that stand, in order.
func (j *Journal) Requests() []Request {
	entries, _ := os.ReadDir(j.path("requests"))
	var requests []Request
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			requests = append(requests, Request(entry.Name()))
		}
	}
	return requests
}

// Approvals lists the IDs of the holds that have been approved.
func (j *Journal) Approvals() []string {
	var ids []string
	for _, request := range j.Requests() {
		if id, ok := strings.CutPrefix(string(request), approvalPrefix); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// Changed is when a request was last left or withdrawn, or the record saved.
func (j *Journal) Changed() time.Time {
	var latest time.Time
	for _, name := range []string{"requests", recordFile} {
		if file, err := os.Stat(j.path(name)); err == nil && file.ModTime().After(latest) {
			latest = file.ModTime()
		}
	}
	return latest
}
