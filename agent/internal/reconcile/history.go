package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/results"
	"github.com/muster/muster/inventory"
)

// FindRun returns one run, or with an empty id the latest.
func (e *Engine) FindRun(id string) (*plan.Run, error) {
	if id == "" {
		return e.latestRun()
	}
	if journal.IsCommand(id) {
		if command, err := e.Journal.Commands().Run(id); command != nil || err != nil {
			return command, err
		}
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

// latestRun is a command only while nothing else has run.
func (e *Engine) latestRun() (*plan.Run, error) {
	latest, err := e.Journal.Latest()
	if latest != nil || err != nil {
		return latest, err
	}
	ids, err := e.Journal.Commands().IDs()
	if len(ids) == 0 {
		return nil, cmp.Or(err, notFound("nothing has run yet"))
	}
	return e.FindRun(ids[0])
}

// Runs lists the runs and the commands that the journal keeps, the newest first.
func (e *Engine) Runs() ([]*plan.Run, error) {
	runs, err := readRuns(e.Journal.RunIDs, e.Journal.Run)
	if err != nil {
		return nil, err
	}
	commands, err := readRuns(e.Journal.Commands().IDs, e.Journal.Commands().Run)
	// Each list keeps its own order, whatever the clock has done.
	for _, command := range commands {
		at := slices.IndexFunc(runs, func(run *plan.Run) bool { return run.Started.Before(command.Started) })
		if at < 0 {
			at = len(runs)
		}
		runs = slices.Insert(runs, at, command)
	}
	return runs, err
}

func readRuns(list func() ([]string, error), read func(string) (*plan.Run, error)) ([]*plan.Run, error) {
	ids, err := list()
	var runs []*plan.Run
	for _, id := range ids {
		run, err := read(id)
		if err != nil {
			return nil, err
		}
		if run != nil {
			runs = append(runs, run)
		}
	}
	return runs, err
}

// ReadLog is journal.Journal.ReadLog for a run or a command.
func (e *Engine) ReadLog(id string, offset int64) ([]journal.Line, int64, error) {
	if journal.IsCommand(id) {
		return e.Journal.Commands().ReadLog(id, offset)
	}
	return e.Journal.ReadLog(id, offset)
}

// TailOffset is journal.Journal.TailOffset for a run or a command.
func (e *Engine) TailOffset(id string, bytes int64, wanted func(journal.Origin) bool) (int64, error) {
	if journal.IsCommand(id) {
		return e.Journal.Commands().TailOffset(id, bytes, wanted)
	}
	return e.Journal.TailOffset(id, bytes, wanted)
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
