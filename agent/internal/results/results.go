// Package results holds what steps have left for later steps: their last good
// output on each target. Results outlive runs.
package results

import (
	"maps"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// Set is every step's results, by the step's name.
type Set map[string]*Step

// Step is one step's results.
type Step struct {
	Name      string
	Sensitive bool
	// Tainted is set when a step that is not sensitive has printed a secret.
	Tainted  bool
	ByTarget map[string]Result
}

// Result is what a step left on one target.
type Result struct {
	Stdout     string
	Structured any
	Time       time.Time
	// Withheld is set when Stdout has a secret of the state's masked. Only the run
	// that made the result has the Whole of it.
	Withheld bool
	Whole    *Result
}

// Secret reports whether the results must be hidden.
func (s *Step) Secret() bool { return s.Sensitive || s.Tainted }

// Clone returns a copy that later changes to s do not reach.
func (s *Step) Clone() *Step {
	clone := *s
	clone.ByTarget = maps.Clone(s.ByTarget)
	return &clone
}

// Put stores one result of a step. With tainted, the result holds a secret.
func (set Set) Put(stage *config.Stage, target string, result Result, tainted bool) {
	step := set[stage.Name]
	if step == nil {
		step = &Step{Name: stage.Name, ByTarget: map[string]Result{}}
		set[stage.Name] = step
	}
	if target != plan.Controller {
		delete(step.ByTarget, plan.Controller) // from before the step had hosts
	}
	step.ByTarget[target] = result
	// Other hosts' results keep whatever secret they had.
	step.Tainted = tainted || step.Secret() && len(step.ByTarget) > 1
	step.Sensitive = stage.Sensitive
}

// Leading is the step's result when no host is named: its only one, else that of
// its first host in inventory order, else the latest.
func (s *Step) Leading(inv *inventory.Inventory) (result Result, found bool) {
	if result, found := s.ByTarget[plan.Controller]; found {
		return result, true
	}
	for _, host := range inv.Hosts {
		if result, found := s.ByTarget[host.Name]; found {
			return result, true
		}
	}
	for _, other := range s.ByTarget {
		if other.Time.After(result.Time) {
			result = other
		}
	}
	return result, len(s.ByTarget) > 0
}

// ForScope gives the results the shape that expressions see.
func (set Set) ForScope(inv *inventory.Inventory) config.Results {
	visible := config.Results{}
	for name, step := range set {
		leading, found := step.Leading(inv)
		entry, usable := step.forScope(leading)
		if !found || !usable {
			continue
		}
		entry.Hosts = map[string]config.StepResult{}
		for target, result := range step.ByTarget {
			if onHost, usable := step.forScope(result); usable && target != plan.Controller {
				entry.Hosts[target] = onHost
			}
		}
		visible[name] = entry
	}
	return visible
}

func (s *Step) forScope(result Result) (visible config.StepResult, usable bool) {
	if result.Whole != nil {
		result = *result.Whole
	}
	visible = config.StepResult{Result: result.Stdout, Structured: result.Structured}
	if s.Secret() {
		visible.Result = inventory.Secret{Value: result.Stdout}
		visible.Structured = inventory.Secret{Value: result.Structured}
	}
	return visible, !result.Withheld
}

// Follow makes results follow their machines through a change to the record: a
// renamed host keeps its results, and a replacement inherits none. It returns
// the steps whose results it has changed.
func (set Set) Follow(record *plan.Record, change func(*plan.Record)) (changed []*Step) {
	before := record.ByName()
	change(record)
	nameNow := map[*plan.Member]string{}
	for _, member := range record.Members {
		nameNow[member] = member.Host.Name
	}
	for _, step := range set {
		followed := map[string]Result{}
		moved := false
		for target, result := range step.ByTarget {
			member := before[target]
			if member == nil {
				followed[target] = result
				continue
			}
			name, kept := nameNow[member]
			if kept {
				followed[name] = result
			}
			moved = moved || name != target
		}
		step.ByTarget = followed
		if moved {
			changed = append(changed, step)
		}
	}
	return changed
}
