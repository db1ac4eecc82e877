package agent

import (
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// keep stores a task's result.
//
// A step that is not sensitive may still print a secret. One from the state must
// not reach the journal, so such a result is whole only in memory, for this run.
// Any other makes the result sensitive in turn.
func (l *ledger) keep(stage *config.Stage, place string, left provision.Result) {
	if !stage.StoreResult && left.Structured == nil {
		return
	}
	result := journal.Result{Stdout: left.Stdout, Structured: left.Structured, Time: time.Now()}
	texts := append(textsOf(left.Structured), left.Stdout)
	tainted := slices.ContainsFunc(texts, l.mask.finds)
	if stage.Sensitive {
		l.mask.add(texts)
	} else if slices.ContainsFunc(texts, l.stateSecrets.finds) {
		whole := result
		result = journal.Result{Stdout: l.mask.hide(left.Stdout), Time: whole.Time, Withheld: true, Whole: &whole}
		l.remark(stage.Name, place, "its result repeats a secret from the state, so later runs cannot use it; sensitive = true would keep it")
	}
	l.edit(func() {
		step := l.results[stage.Name]
		if step == nil {
			step = &journal.Results{Step: stage.Name, Hosts: map[string]journal.Result{}}
			l.results[stage.Name] = step
		}
		if place != nowhere {
			delete(step.Hosts, nowhere) // from before the step had hosts
		}
		step.Hosts[place] = result
		// Other hosts' results keep whatever secret they had.
		step.Tainted = tainted || step.Secret() && len(step.Hosts) > 1
		step.Sensitive = stage.Sensitive
		l.unsaved[stage.Name] = true
	})
}

// refile makes results follow their machines through a change to the record: a
// renamed host keeps its results, and a replacement inherits none. It returns
// the results that it has changed.
func refile(results map[string]*journal.Results, record *plan.Record, change func()) (changed []*journal.Results) {
	before := record.ByName()
	change()
	now := map[*plan.Member]string{}
	for _, member := range record.Members {
		now[member] = member.Host.Name
	}
	for _, step := range results {
		refiled, moved := map[string]journal.Result{}, false
		for place, result := range step.Hosts {
			name, kept := now[before[place]]
			if before[place] == nil {
				name, kept = place, true
			}
			if kept {
				refiled[name] = result
			}
			moved = moved || !kept || name != place
		}
		if step.Hosts = refiled; moved {
			changed = append(changed, step)
		}
	}
	return changed
}

// editRecord changes the record, and the results with it.
func (r *Reconciler) editRecord(change func(*plan.Record)) error {
	record, err := r.journal.EditRecord()
	if err != nil {
		return err
	}
	results, err := r.journal.Results()
	if err != nil {
		return err
	}
	return r.saveRecord(record, refile(results, record, func() { change(record) }))
}

func (r *Reconciler) saveRecord(record *plan.Record, results []*journal.Results) error {
	for _, step := range results {
		if err := r.journal.SaveResults(step); err != nil {
			return err
		}
	}
	return r.journal.SaveRecord(record)
}

func (l *ledger) scopeResults(inv *inventory.Inventory) (results config.Results) {
	l.edit(func() { results = scopeResults(l.results, inv) })
	return results
}

// scopeResults gives stored results the shape that expressions see.
func scopeResults(stored map[string]*journal.Results, inv *inventory.Inventory) config.Results {
	results := config.Results{}
	for name, step := range stored {
		convert := func(result journal.Result) (config.StepResult, bool) {
			if result.Whole != nil {
				result = *result.Whole
			}
			converted := config.StepResult{Result: result.Stdout, Structured: result.Structured}
			if step.Secret() {
				converted.Result, converted.Structured = inventory.Secret{Value: result.Stdout}, inventory.Secret{Value: result.Structured}
			}
			return converted, !result.Withheld
		}
		leading, found := leadingResult(step, inv)
		entry, usable := convert(leading)
		if !found || !usable {
			continue
		}
		entry.Hosts = map[string]config.StepResult{}
		for host, result := range step.Hosts {
			if converted, usable := convert(result); usable && host != nowhere {
				entry.Hosts[host] = converted
			}
		}
		results[name] = entry
	}
	return results
}

// leadingResult is a step's result when no host is named: its only one, else
// that of its first host in inventory order.
func leadingResult(step *journal.Results, inv *inventory.Inventory) (journal.Result, bool) {
	for _, name := range slices.Concat([]string{""}, hostNames(inv.Hosts)) {
		if result, ok := step.Hosts[name]; ok {
			return result, true
		}
	}
	var latest journal.Result
	for _, result := range step.Hosts {
		if result.Time.After(latest.Time) {
			latest = result
		}
	}
	return latest, len(step.Hosts) > 0
}
