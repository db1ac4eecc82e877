package run

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/agent/internal/results"
)

// store is where a recorder writes.
type store interface {
	PrepareEdits(run *plan.Run, edits journal.Edits) (save func() error)
	AddResults(some *results.Step) error
	DropReplacedResults(step string) error
	SavePasses(record *plan.Record, passes plan.Passes) error
	SaveMoved(record *plan.Record, moves results.Moves) error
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
	// forgets is set when no stage can see a result, so that none need stay in memory.
	forgets bool

	// mu guards the fields from run to edits.
	mu      sync.Mutex
	run     *plan.Run
	results results.Set
	// changed and unsaved are what the next save has to write: parts of the run, and
	// by step the targets that have a new result.
	changed journal.Edits
	unsaved map[string][]string
	// loss is why the run must not go on, if the state has given cause.
	loss  string
	edits int

	// turn guards speaker, the slice whose output came last.
	turn    sync.Mutex
	speaker *stream

	// saving lets one write to disk carry the edits of every task that waits.
	saving sync.Mutex
	saved  int
	// broken is why a save has failed. No later one can make up for what it held.
	broken error
}

func newRecorder(options Options, run *plan.Run, abort context.CancelCauseFunc) *recorder {
	usesResults := func(stage *config.Stage) bool { return stage.UsesResults }
	return &recorder{
		forgets: !slices.ContainsFunc(options.Pipeline.Stages, usesResults),
		observe: options.Observe, secrets: options.Secrets, abort: abort, run: run, results: options.Results, unsaved: map[string][]string{},
	}
}

// openRecorder gives a recorder that writes to the journal.
func openRecorder(options Options, run *plan.Run, abort context.CancelCauseFunc) (*recorder, error) {
	r := newRecorder(options, run, abort)
	r.store = options.Journal
	var err error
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

// editTask is edit for a change to one task, which the next save then writes.
func (r *recorder) editTask(at journal.TaskAt, change func()) {
	r.edit(func() {
		change()
		r.changed.Tasks = append(r.changed.Tasks, at)
	})
}

// noteStep makes the next save write a step with all its tasks.
func (r *recorder) noteStep(index int) {
	r.edit(func() { r.changed.Steps = append(r.changed.Steps, index) })
}

// notePending makes the next save write what a host owes.
func (r *recorder) notePending(host string) {
	r.edit(func() { r.changed.Pending = append(r.changed.Pending, host) })
}

// save returns once all edits made so far are durable.
func (r *recorder) save() error {
	r.mu.Lock()
	r.edits++
	mine := r.edits
	r.mu.Unlock()

	r.saving.Lock()
	defer r.saving.Unlock()
	if r.saved >= mine || r.broken != nil {
		return r.broken
	}
	var covered int
	var saveRun func() error
	var fresh []*results.Step
	r.edit(func() {
		covered = r.edits
		saveRun = r.store.PrepareEdits(r.run, r.changed)
		r.changed = journal.Edits{}
		fresh = r.takeUnsavedResults()
	})

	// A result must be on disk before the run says that its task has passed.
	for _, step := range fresh {
		if r.broken = r.store.AddResults(step); r.broken != nil {
			return r.abortOn(r.broken)
		}
	}
	r.broken = saveRun()
	r.saved = covered
	return r.abortOn(r.broken)
}

// editRecord changes and saves the record. No task may be at work.
func (r *recorder) editRecord(record *plan.Record, change func(*plan.Record)) error {
	moves := results.MovesOf(record, change)
	r.results.Follow(moves)
	return r.abortOn(r.store.SaveMoved(record, moves))
}

// notePasses is editRecord for what one step has done.
func (r *recorder) notePasses(record *plan.Record, passes plan.Passes) error {
	record.Note(passes)
	return r.abortOn(r.store.SavePasses(record, passes))
}

func (r *recorder) abortOn(err error) error {
	if err != nil {
		r.abort(err)
	}
	return err
}

// drop takes hosts out of the run, and returns those that were still in it.
func (r *recorder) drop(hosts []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := plan.SetOf(r.run.Dropped)
	fresh := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return before[host] })
	r.run.Dropped = append(r.run.Dropped, fresh...)
	r.changed.Dropped = r.changed.Dropped || len(fresh) > 0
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
