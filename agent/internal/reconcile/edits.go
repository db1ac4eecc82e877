package reconcile

import (
	"context"
	"strings"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/filetree"
)

// listings hashes each file's hash again with the journal's key, since a file may
// hold nothing but a weak password.
func (e *evaluation) listings() journal.Listings {
	keyed := journal.Listings{}
	for step, listing := range e.files.listings {
		keyed[step] = filetree.Listing{}
		for name, hash := range listing {
			keyed[step][name] = e.key.Hash([]byte(hash))
		}
	}
	return keyed
}

// saveListings only warns, because they decide nothing.
func (op *operation) saveListings(moment journal.Moment) {
	if err := op.engine.Journal.SaveListings(moment, op.eval.listings()); err != nil {
		op.engine.observe.Warn(err.Error())
	}
}

// noteAppliedFiles is for when the steps have no edit left to act on.
func (op *operation) noteAppliedFiles(context.Context) error {
	op.saveListings(journal.WhenApplied)
	return nil
}

// nameEdits adds to each step's reason the files that it runs again for.
func (e *Engine) nameEdits(change *plan.Run, eval *evaluation) {
	now := eval.listings()
	applied := e.Journal.Listings(journal.WhenApplied)
	for _, step := range change.Steps {
		var before filetree.Listing
		if strings.Contains(step.Work.Reason, plan.RepeatsCreate) {
			before = e.Journal.Listings(journal.WhenAttempted)[step.Name()]
		} else if step.Work.Is(plan.Update) {
			before = applied[step.Name()]
		}
		if before != nil {
			step.Work.Reason += describeEdits(now[step.Name()].Since(before))
		}
	}
}

func describeEdits(changes filetree.Changes) string {
	describe := func(what string, names []string) string {
		if len(names) == 0 {
			return ""
		}
		return "; " + what + ": " + plan.Summarise(names)
	}
	return describe("edited", changes.Edited) + describe("new files", changes.Added) + describe("deleted", changes.Removed)
}
