package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/plan"
)

// Request is left by a command for whichever process does the work, and stands
// until that has carried it out. Each is a file that may be empty, so leaving one needs
// no Lock, and a pause or a cancellation needs no disk space.
type Request string

// The requests that take no argument.
const (
	Pause Request = "pause"
	Retry Request = "retry"
	// StopChecks is the cancellation of checks that are awaited outside any run.
	StopChecks Request = "cancel-checks"
)

const (
	approvalPrefix    = "approve-"
	replacementPrefix = "replaced-"
	pokePrefix        = "poke-"
	skipPrefix        = "skip-"
)

// Approval is the approval of one hold.
func Approval(id string) Request { return Request(approvalPrefix + id) }

// Replacement says that the machine of a host, given by its identity, was made again.
func Replacement(identity string) Request {
	return Request(fmt.Sprintf("%s%x", replacementPrefix, sha256.Sum256([]byte(identity))))
}

// Cancellation asks for a run to stop.
func Cancellation(run *plan.Run) Request { return Request("cancel-" + run.Token) }

// Skip asks that the retry of a failed run go on without one of its steps or checks.
// It lapses when the step is edited.
func Skip(failed *plan.Run, step *plan.RunStep) Request {
	return Request(skipPrefix + failed.Token + "-" + step.Type + "-" + step.Name() + "-" + step.Work.Digest)
}

// Skips lists those that stand.
func (j *Journal) Skips() []Request { return j.requestsOf(skipPrefix) }

// Ask leaves a request.
func (j *Journal) Ask(request Request) error { return j.AskBy(request, "") }

// AskBy is Ask in someone's name.
func (j *Journal) AskBy(request Request, name string) error {
	return writeFile(j.path("requests", string(request)), []byte(name))
}

// Asker is the name that AskBy was given, if that request stands.
func (j *Journal) Asker(request Request) string {
	name, _ := os.ReadFile(j.path("requests", string(request)))
	return string(name)
}

// Asked reports whether the request stands.
func (j *Journal) Asked(request Request) bool {
	_, err := os.Stat(j.path("requests", string(request)))
	return err == nil
}

// Withdraw removes those of the requests that stand.
func (j *Journal) Withdraw(requests ...Request) error {
	for _, request := range requests {
		if err := j.remove("requests", string(request)); err != nil {
			return err
		}
	}
	return nil
}

// WithdrawApprovals removes the approvals of some holds.
func (j *Journal) WithdrawApprovals(ids ...string) error {
	for _, id := range ids {
		if err := j.Withdraw(Approval(id)); err != nil {
			return err
		}
	}
	return nil
}

// Poke asks for a look at the state. Each poke has a name of its own, so that
// withdrawing those that a look has answered leaves any that came during it.
func (j *Journal) Poke() error {
	earlier := j.Pokes()
	if err := j.Ask(Request(pokePrefix + rand.Text())); err != nil {
		return err
	}
	return j.Withdraw(earlier...)
}

// Pokes lists those that stand.
func (j *Journal) Pokes() []Request { return j.requestsOf(pokePrefix) }

// Replacements lists those that stand.
func (j *Journal) Replacements() []Request { return j.requestsOf(replacementPrefix) }

func (j *Journal) requestsOf(prefix string) []Request {
	return slices.DeleteFunc(j.Requests(), func(request Request) bool { return !strings.HasPrefix(string(request), prefix) })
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

// Watcher tells when a request has been left or withdrawn, or the record saved.
// It is cheap enough to ask twice a second for each of a hundred pipelines.
type Watcher struct {
	journal  *Journal
	times    [2]time.Time
	requests []Request
	// recent is set after a change. A file system's clock moves in steps, so another
	// change soon after may leave the times as they are.
	recent int
}

// coarseLooks is for how many calls after a change the requests are compared by name.
const coarseLooks = 5

// Watch starts from the journal as it is now.
func (j *Journal) Watch() *Watcher {
	w := &Watcher{journal: j}
	w.Changed()
	return w
}

// Changed reports whether anything has since the last call.
func (w *Watcher) Changed() bool {
	var times [2]time.Time
	for i, name := range []string{"requests", recordFile} {
		if file, err := os.Stat(w.journal.path(name)); err == nil {
			times[i] = file.ModTime()
		}
	}
	changed := !times[0].Equal(w.times[0]) || !times[1].Equal(w.times[1])
	w.times = times
	if changed {
		w.recent = coarseLooks
	}
	if w.recent == 0 {
		return false
	}
	w.recent--
	before := w.requests
	w.requests = w.journal.Requests()
	return changed || !slices.Equal(before, w.requests)
}

// AwaitsWork reports whether a request stands that calls for a look at the state.
func (j *Journal) AwaitsWork() bool {
	return slices.ContainsFunc(j.Requests(), func(request Request) bool { return request != Pause && request != pauseShared })
}
