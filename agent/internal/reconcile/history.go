package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
)

// FindRun returns one run, or with an empty id the latest.
func (e *Engine) FindRun(id string) (*plan.Run, error) {
	if id == "" {
		latest, err := e.Journal.Latest()
		if latest == nil && err == nil {
			return nil, notFound("nothing has run yet")
		}
		return latest, err
	}
	run, err := e.Journal.Run(id)
	if run == nil && err == nil {
		run, err = e.Journal.Successor(id)
	}
	if run == nil && err == nil {
		return nil, notFound(fmt.Sprintf("the journal has no run %q; `muster status` names the latest", inventory.Printable(id)))
	}
	return run, err
}

// FindResult returns a step's last good result on a host. With no host it is what
// step.NAME.result is: the only one, or the first host's.
func (e *Engine) FindResult(name, host string) (result results.Result, secret bool, err error) {
	stored, err := e.Journal.Results()
	if err != nil {
		return result, false, err
	}
	record, err := e.Journal.Record()
	if err != nil {
		return result, false, err
	}
	step := stored[name]
	if step == nil && e.pipeline.Step(name) == nil {
		return result, false, notFound(fmt.Sprintf("there is no step %q in %s", name, e.pipeline.Name))
	}
	if step == nil || len(step.ByTarget) == 0 {
		return result, false, notFound(fmt.Sprintf("step %q has no result: it has not passed yet, or has store_result = false", name))
	}
	result, found := step.ByTarget[host]
	if host == "" {
		result, found = step.Leading(record.Inventory())
	}
	if found {
		return result, step.Secret(), nil
	}
	others := slices.SortedFunc(maps.Keys(step.ByTarget), inventory.NaturalCompare)
	if others[0] == plan.Controller {
		return result, false, notFound(fmt.Sprintf("step %q runs on no host; leave the host out", name))
	}
	return result, false, notFound(fmt.Sprintf("step %q has no result on %q, only on %s", name, host, plan.Summarise(others)))
}
