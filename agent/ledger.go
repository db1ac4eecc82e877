package agent

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/inventory"
)

// ledger is a run's entry in the journal while tasks change it from many
// goroutines. A run with no ID is not recorded: it is checks alone.
type ledger struct {
	store   *journal.Journal
	runLog  *journal.Log
	observe func(Event)
	// mask knows every secret, and stateSecrets those that the state holds.
	mask, stateSecrets *masker
	// abort stops the run when the journal cannot be written.
	abort context.CancelCauseFunc

	// mu guards run, results, unsaved and edits.
	mu      sync.Mutex
	run     *journal.Run
	results map[string]*journal.Results
	unsaved map[string]bool
	edits   int

	// saving lets one write to disk carry the edits of every task that waits.
	saving sync.Mutex
	saved  int
}

func (r *Reconciler) openLedger(run *journal.Run, abort context.CancelCauseFunc) (*ledger, error) {
	l := &ledger{
		store: r.journal, observe: r.emit, mask: &masker{}, stateSecrets: &masker{},
		abort: abort, run: run, unsaved: map[string]bool{},
	}
	var err error
	if l.results, err = r.journal.Results(); err != nil {
		return nil, err
	}
	for _, step := range l.results {
		for _, result := range step.Hosts {
			if step.Sensitive {
				l.mask.add(textsOf(result.Stdout), textsOf(result.Structured))
			}
		}
	}
	if run.ID != "" {
		l.runLog, err = r.journal.OpenLog(run.ID)
	}
	return l, err
}

// learn adds the secrets that steps and checks can come by without naming them.
func (l *ledger) learn(s *survey, access *config.Access, inv *inventory.Inventory) {
	l.stateSecrets.add(s.built.Secrets(), clusterSecrets(inv))
	l.mask.add(s.built.Secrets(), clusterSecrets(inv), access.Secrets, secretsOf(inv))
}

func (l *ledger) close() {
	if l.runLog != nil {
		l.runLog.Close()
	}
}

// edit changes the run in memory.
func (l *ledger) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// save returns once all edits made so far are durable.
func (l *ledger) save() error {
	if l.run.ID == "" {
		return nil
	}
	l.mu.Lock()
	l.edits++
	mine := l.edits
	l.mu.Unlock()

	l.saving.Lock()
	defer l.saving.Unlock()
	if l.saved >= mine {
		return nil
	}
	l.mu.Lock()
	covered, saveRun := l.edits, l.store.PrepareRun(l.run)
	var results []journal.Results
	for step := range l.unsaved {
		snapshot := *l.results[step]
		snapshot.Hosts = maps.Clone(snapshot.Hosts)
		results = append(results, snapshot)
	}
	clear(l.unsaved)
	l.mu.Unlock()

	// A result must be on disk before the run says that its task has passed.
	for _, step := range results {
		if err := l.store.SaveResults(&step); err != nil {
			return l.fail(err)
		}
	}
	if err := saveRun(); err != nil {
		return l.fail(err)
	}
	l.saved = covered
	return nil
}

func (l *ledger) fail(err error) error {
	l.abort(err)
	return err
}

// drop reports whether the host had not been dropped before.
func (l *ledger) drop(host string) (fresh bool) {
	l.edit(func() {
		if fresh = !slices.Contains(l.run.Dropped, host); fresh {
			l.run.Dropped = append(l.run.Dropped, host)
		}
	})
	return fresh
}

func (l *ledger) dropped() (hosts []string) {
	l.edit(func() { hosts = slices.Clone(l.run.Dropped) })
	return hosts
}

// write adds lines of muster's own to the log.
func (l *ledger) write(step, host, text string) {
	// A failure has stopped the run by way of abort.
	_ = l.append(journal.Origin{Step: step, Host: host}, strings.Split(l.mask.hide(text), "\n"))
}

// remark is write for what the operator should also see now.
func (l *ledger) remark(step, host, text string) {
	l.write(step, host, text)
	l.observe(Event{Kind: Notice, Step: step, Host: host, Text: l.mask.hide(text)})
}

func (l *ledger) append(origin journal.Origin, lines []string) error {
	if l.runLog == nil || len(lines) == 0 {
		return nil
	}
	if err := l.runLog.Append(origin, lines...); err != nil {
		return l.fail(err)
	}
	return nil
}
