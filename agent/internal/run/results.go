package run

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// keepResult stores what a task has left. It may hold the secrets that are lost,
// in forms that can no longer be recognised, so it is then sensitive.
//
// A step that is not sensitive may still print a secret. One from the state must
// not reach the journal, so such a result is whole only in memory, for this run.
// Any other secret makes the result sensitive in turn.
func (r *recorder) keepResult(stage *config.Stage, target string, left provision.Result, lost []string) {
	if !stage.StoreResult && left.Structured == nil {
		return
	}
	result := results.Result{Stdout: left.Stdout, Structured: left.Structured, Time: time.Now()}
	texts := result.Texts()
	tainted := !stage.Sensitive && (len(lost) > 0 || slices.ContainsFunc(texts, r.secrets.All.Finds))
	holdsLost := func(text string) bool { return r.secrets.Holds(text, lost) }
	switch {
	case stage.Sensitive:
		r.secrets.All.Add(texts)
	case slices.ContainsFunc(texts, holdsLost):
		r.secrets.All.Add(texts)
		result = result.Withhold(inventory.Masked)
		r.remark(stage.Name, target, "its result repeats that secret, so later runs cannot use it")
	case tainted && slices.ContainsFunc(texts, r.secrets.State.Finds):
		result = result.Withhold(r.secrets.All.Hide(left.Stdout))
		r.remark(stage.Name, target, "its result repeats a secret from the state, so later runs cannot use it; sensitive = true would keep it")
	}
	r.edit(func() {
		r.results.Put(stage, target, result, tainted)
		r.unsaved[stage.Name] = append(r.unsaved[stage.Name], target)
	})
}

func (r *recorder) resultsFor(inv *inventory.Inventory) config.Results {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.results.ForScope(inv)
}

// takeUnsavedResults needs the recorder's lock.
func (r *recorder) takeUnsavedResults() []*results.Step {
	var fresh []*results.Step
	for name, targets := range r.unsaved {
		fresh = append(fresh, r.results[name].Only(targets))
		if r.forgets {
			r.results[name].Forget(targets)
		}
	}
	clear(r.unsaved)
	return fresh
}

// dropReplacedResults is for when a step has ended. Old results are left in its file
// until they outnumber the present ones, but an old secret is not.
func (r *recorder) dropReplacedResults(name string) error {
	step := r.results[name]
	if step == nil || step.Replaced == 0 || !step.Secret() && step.Replaced <= len(step.ByTarget) {
		return nil
	}
	step.Replaced = 0
	return r.abortOn(r.store.DropReplacedResults(name))
}
