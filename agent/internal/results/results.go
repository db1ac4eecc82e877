// Package results holds what steps have left for later steps: their last good
// output on each target. Results outlive runs.
package results

import (
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/secret"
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
	// Replaced counts the results that later ones have taken the place of, since the step was last saved whole.
	Replaced int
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

// Texts lists all that the result says.
func (r Result) Texts() []string { return secret.AllTexts([]any{r.Stdout, r.Structured}) }

// Withhold gives a result of which only shown is stored.
func (r Result) Withhold(shown string) Result {
	return Result{Stdout: shown, Time: r.Time, Withheld: true, Whole: &r}
}

// Secret reports whether the results must be hidden.
func (s *Step) Secret() bool { return s.Sensitive || s.Tainted }

// Only gives a copy that has the results of some targets.
func (s *Step) Only(targets []string) *Step {
	some := *s
	some.ByTarget = map[string]Result{}
	for _, target := range targets {
		if result, found := s.ByTarget[target]; found {
			some.ByTarget[target] = result
		}
	}
	return &some
}

// Forget keeps of some targets' results only that they have one.
func (s *Step) Forget(targets []string) {
	for target := range s.Only(targets).ByTarget {
		s.ByTarget[target] = Result{}
	}
}

// Keep makes the result the target's.
func (s *Step) Keep(target string, result Result) {
	before := len(s.ByTarget)
	if target != plan.Controller {
		delete(s.ByTarget, plan.Controller) // from before the step had hosts
	}
	s.ByTarget[target] = result
	s.Replaced += before + 1 - len(s.ByTarget)
}

// Put stores one result of a step. With tainted, the result holds a secret.
func (set Set) Put(stage *config.Stage, target string, result Result, tainted bool) {
	step := set[stage.Name]
	if step == nil {
		step = &Step{Name: stage.Name, ByTarget: map[string]Result{}}
		set[stage.Name] = step
	}
	step.Keep(target, result)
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

// Moves gives the new name of each host that has one, and "" for one that is gone or replaced.
type Moves map[string]string

// MovesOf makes a change to the record, and tells what it did to the hosts' names.
func MovesOf(record *plan.Record, change func(*plan.Record)) Moves {
	before := record.ByName()
	change(record)
	nameNow := map[*plan.Member]string{}
	for _, member := range record.Members {
		nameNow[member] = member.Host.Name
	}
	moves := Moves{}
	for name, member := range before {
		if nameNow[member] != name {
			moves[name] = nameNow[member]
		}
	}
	return moves
}

// Follow makes results follow their machines: a renamed host keeps its results, and
// a replacement inherits none. It returns the steps whose results it has changed.
func (set Set) Follow(moves Moves) (changed []*Step) {
	for _, step := range set {
		followed := map[string]Result{}
		anyMoved := false
		for target, result := range step.ByTarget {
			name, moved := moves[target]
			switch {
			case !moved:
				followed[target] = result
			case name != "":
				followed[name] = result
			}
			anyMoved = anyMoved || moved
		}
		step.ByTarget = followed
		if anyMoved {
			changed = append(changed, step)
		}
	}
	return changed
}
