package run

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// store is where a recorder writes.
type store interface {
	PrepareRun(run *plan.Run) (save func() error)
	SaveResults(step *results.Step) error
	SaveRecord(record *plan.Record, changed ...*results.Step) error
}

// runLog takes a run's lines.
type runLog interface {
	Append(origin journal.Origin, lines ...string) error
	Had(stream string) int
	Close() error
}

// recorder lets the tasks of a run change it from many goroutines, and saves it.
type recorder struct {
	store   store
	log     runLog
	observe progress.Observer
	secrets *redact.Secrets
	// abort stops the run when the journal cannot be written.
	abort context.CancelCauseFunc

	// mu guards the fields from run to edits.
	mu      sync.Mutex
	run     *plan.Run
	results results.Set
	unsaved map[string]bool
	// loss is why the run must not go on, if the state has given cause.
	loss  string
	edits int

	// saving lets one write to disk carry the edits of every task that waits.
	saving sync.Mutex
	saved  int
}

func newRecorder(options Options, run *plan.Run, abort context.CancelCauseFunc) (*recorder, error) {
	stored, err := options.Journal.Results()
	if err != nil {
		return nil, err
	}
	return &recorder{
		observe: options.Observe, secrets: options.Secrets, abort: abort, run: run, results: stored, unsaved: map[string]bool{},
	}, nil
}

// openRecorder gives a recorder that writes to the journal.
func openRecorder(options Options, run *plan.Run, abort context.CancelCauseFunc) (*recorder, error) {
	r, err := newRecorder(options, run, abort)
	if err != nil {
		return nil, err
	}
	r.store = options.Journal
	r.log, err = options.Journal.OpenLog(run.ID)
	return r, err
}

func (r *recorder) close() { r.log.Close() }

// edit changes the run in memory.
func (r *recorder) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// save returns once all edits made so far are durable.
func (r *recorder) save() error {
	r.mu.Lock()
	r.edits++
	mine := r.edits
	r.mu.Unlock()

	r.saving.Lock()
	defer r.saving.Unlock()
	if r.saved >= mine {
		return nil
	}
	r.mu.Lock()
	covered := r.edits
	saveRun := r.store.PrepareRun(r.run)
	var changed []*results.Step
	for name := range r.unsaved {
		changed = append(changed, r.results[name].Clone())
	}
	clear(r.unsaved)
	r.mu.Unlock()

	// A result must be on disk before the run says that its task has passed.
	for _, step := range changed {
		if err := r.store.SaveResults(step); err != nil {
			return r.abortOn(err)
		}
	}
	if err := saveRun(); err != nil {
		return r.abortOn(err)
	}
	r.saved = covered
	return nil
}

// editRecord changes and saves the record. No task may be at work.
func (r *recorder) editRecord(record *plan.Record, change func(*plan.Record)) error {
	return r.abortOn(r.store.SaveRecord(record, r.results.Follow(record, change)...))
}

func (r *recorder) abortOn(err error) error {
	if err != nil {
		r.abort(err)
	}
	return err
}

// keepResult stores what a task has left.
//
// A step that is not sensitive may still print a secret. One from the state must
// not reach the journal, so such a result is whole only in memory, for this run.
// Any other secret makes the result sensitive in turn.
func (r *recorder) keepResult(stage *config.Stage, target string, left provision.Result) {
	if !stage.StoreResult && left.Structured == nil {
		return
	}
	result := results.Result{Stdout: left.Stdout, Structured: left.Structured, Time: time.Now()}
	texts := append(redact.TextsOf(left.Structured), left.Stdout)
	tainted := slices.ContainsFunc(texts, r.secrets.All.Finds)
	if stage.Sensitive {
		r.secrets.All.Add(texts)
	} else if slices.ContainsFunc(texts, r.secrets.State.Finds) {
		whole := result
		result = results.Result{Stdout: r.secrets.All.Hide(left.Stdout), Time: whole.Time, Withheld: true, Whole: &whole}
		r.remark(stage.Name, target, "its result repeats a secret from the state, so later runs cannot use it; sensitive = true would keep it")
	}
	r.edit(func() {
		r.results.Put(stage, target, result, tainted)
		r.unsaved[stage.Name] = true
	})
}

func (r *recorder) resultsFor(inv *inventory.Inventory) config.Results {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.results.ForScope(inv)
}

// drop takes hosts out of the run, and returns those that were still in it.
func (r *recorder) drop(hosts []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := plan.SetOf(r.run.Dropped)
	fresh := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return before[host] })
	r.run.Dropped = append(r.run.Dropped, fresh...)
	return fresh
}

func (r *recorder) dropped() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.run.Dropped)
}

// stopFor keeps the run from starting any more work.
func (r *recorder) stopFor(loss string) { r.edit(func() { r.loss = loss }) }

func (r *recorder) stopReason() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.loss
}

// write adds lines of muster's own to the log.
func (r *recorder) write(step, host, text string) {
	// A failure has stopped the run by way of abort.
	_ = r.append(journal.Origin{Step: step, Host: host}, strings.Split(r.secrets.All.Hide(text), "\n"))
}

// remark is write for what the operator should also see now.
func (r *recorder) remark(step, host, text string) {
	r.write(step, host, text)
	r.observe(progress.Event{Kind: progress.Notice, Step: step, Host: host, Text: r.secrets.All.Hide(text)})
}

func (r *recorder) append(origin journal.Origin, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return r.abortOn(r.log.Append(origin, lines...))
}
