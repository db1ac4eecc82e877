package targets

import (
	"cmp"
	"slices"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
)

// Selection is where a stage runs.
type Selection struct {
	Tasks []*plan.Task
	// Skipped is why there are no tasks.
	Skipped   string
	Tolerance int
	// Missing names the pending hosts that the stage would have concerned.
	Missing []string
	// Conditional is set when `when` cannot be known yet.
	Conditional bool
}

// ConditionIsFalse is the one reason for skipping a step that the operator has asked for.
const ConditionIsFalse = "its condition is false"

// History is what earlier work means for a stage.
type History struct {
	// Record tells where a `once` step has passed, and which hosts earlier runs
	// tolerated. It may be nil.
	Record *plan.Record
	// Passed names the targets where the stage need not be repeated.
	Passed []string
	// Pending hosts have been tolerated in this run.
	Pending map[string]*plan.Pending
	// Sick hosts already fail the gate of a roll.
	Sick []string
	// Among, if not empty, confines a gate to a batch that it overlaps.
	Among []string
}

// Select decides where a stage runs, and in which batches.
func (v *View) Select(stage *config.Stage, past History) (*Selection, error) {
	if v.work.Waived {
		return &Selection{Skipped: "an operator chose to go on without it"}, nil
	}
	runs, known, err := stage.When(v.Scope, nil)
	if err != nil {
		return nil, err
	}
	if known && !runs {
		return &Selection{Skipped: ConditionIsFalse}, nil
	}
	targets, hasPattern, err := v.match(stage)
	if err != nil {
		return nil, err
	}
	selection := &Selection{Tolerance: stage.Tolerate.Of(len(targets)), Skipped: "no host of this run matches"}
	if len(targets) == 0 {
		return selection, nil
	}
	if overlap := within(targets, past.Among); len(overlap) > 0 {
		targets = overlap
	}
	targets = without(targets, v.Excluded(stage))
	reachable := len(targets)
	if !stage.Tolerate.IsZero() && past.Record != nil {
		// Hosts that were tolerated before still are, however few the run is about.
		selection.Tolerance = max(selection.Tolerance, len(within(targets, past.Record.PendingHosts())))
	}

	targets, err = v.narrow(stage, targets, past, selection)
	if err != nil || len(targets) == 0 {
		return selection, err
	}
	selection.Skipped = ""
	selection.Conditional = selection.Conditional || !known && !stage.PerHost
	passed := plan.SetOf(past.Passed)
	putSickFirst(targets, passed, past.Sick)
	for number, batch := range batches(targets, stage.Batch) {
		if steps.IsShared(stage) {
			limited := hasPattern || len(batch) < reachable
			selection.Tasks = append(selection.Tasks, deal(sharedTask(number, batch, passed, limited), stage.Slices, limited)...)
		} else {
			selection.Tasks = append(selection.Tasks, ownTasks(number, batch, passed)...)
		}
	}
	for _, task := range selection.Tasks {
		task.Runner = stage.Runner
	}
	return selection, v.requireSSH(stage, targets)
}

// narrow takes out the targets that this run has no work for. If none is left,
// selection.Skipped is the reason for the last cut.
func (v *View) narrow(stage *config.Stage, targets []string, past History, selection *Selection) ([]string, error) {
	cut := func(reason string, unwanted func(target string) bool) {
		if len(targets) > 0 {
			targets = slices.DeleteFunc(targets, unwanted)
			selection.Skipped = reason
		}
	}
	selection.Skipped = "its hosts are all skipped, or their addresses have gone to other machines"

	if v.work.Limit != nil {
		limit := plan.SetOf(v.work.Limit)
		cut("none of its hosts is within the limit", func(target string) bool { return !limit[target] })
	}
	// A step that reads the run's groups is about their members, wherever it runs.
	aboutGroups := stage.UsesRunGroups && len(within(targets, v.work.Only)) == 0
	if v.work.Only != nil && !aboutGroups {
		only := plan.SetOf(v.work.Only)
		cut("no pending host matches", func(target string) bool { return !only[target] })
	}
	if stage.Once && past.Record != nil {
		cut("it has run before, and once is set", v.hasRunOnce(stage, past.Record))
	}

	for name := range past.Pending {
		if slices.Contains(targets, name) || stage.UsesRunGroups && v.work.EventFor(name) != "" {
			selection.Missing = append(selection.Missing, name)
		}
	}
	nobodyLeft := stage.UsesRunGroups && len(selection.Missing) > 0 && v.work.Less(selection.Missing).IsAboutNobody()
	cut("its hosts are all pending", func(target string) bool { return nobodyLeft || past.Pending[target] != nil })

	var failure error
	if stage.PerHost {
		cut(ConditionIsFalse, func(target string) bool {
			runs, known, err := stage.When(v.Scope, v.hosts[target])
			selection.Conditional = selection.Conditional || !known
			failure = cmp.Or(failure, err)
			return known && !runs
		})
	}
	return targets, failure
}

func (v *View) hasRunOnce(stage *config.Stage, record *plan.Record) func(target string) bool {
	done := record.OnceDone(stage.Name, v.inventory.Hosts)
	return func(target string) bool {
		if v.hosts[target] == nil {
			return slices.Contains(record.Once, stage.Name)
		}
		return done[target]
	}
}

// putSickFirst lets a roll begin where it can do no harm. Only the hosts that an
// earlier run has done come before, so that their gate is met again first.
func putSickFirst(targets []string, passed map[string]bool, sick []string) {
	if len(sick) == 0 {
		return
	}
	isSick := plan.SetOf(sick)
	rank := func(target string) int {
		switch {
		case passed[target]:
			return 0
		case isSick[target]:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(targets, func(a, b string) int { return rank(a) - rank(b) })
}

// Resting names the hosts of a check that it cannot probe although they are part of
// the cluster. The record is asked, since the view lacks those that have no address.
func (v *View) Resting(check *config.Stage, record *plan.Record, desired *plan.Desired) ([]string, error) {
	var names []string
	for _, member := range record.Resting(desired) {
		names = append(names, member.Host.Name)
	}
	text, err := check.Pattern(v.Scope)
	if len(names) == 0 || text == "" || err != nil {
		return nil, err
	}
	pattern, err := inventory.ParsePattern(text)
	if err != nil {
		return nil, err
	}
	return within(plan.HostNames(pattern.Select(record.Inventory())), names), nil
}

func batches(targets []string, amount config.Amount) [][]string {
	size := len(targets)
	if !amount.IsZero() {
		size = max(1, amount.Of(len(targets)))
	}
	return slices.Collect(slices.Chunk(targets, size))
}

func ownTasks(batch int, targets []string, passed map[string]bool) []*plan.Task {
	tasks := make([]*plan.Task, len(targets))
	for i, target := range targets {
		tasks[i] = &plan.Task{Target: target, Batch: batch, Result: plan.Queued}
		if passed[target] {
			inherit(tasks[i])
		}
	}
	return tasks
}

func sharedTask(batch int, hosts []string, passed map[string]bool, limited bool) *plan.Task {
	task := &plan.Task{Batch: batch, Hosts: hosts, Limited: limited, Result: plan.Queued}
	left := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return passed[name] })
	switch {
	case len(left) == 0:
		inherit(task)
	case len(left) < len(hosts):
		task.Hosts = left
		task.Limited = true
	}
	return task
}

// deal hands out the hosts in turn, so that each slice gets a share of every group.
func deal(whole *plan.Task, count int, limited bool) []*plan.Task {
	if count <= 1 || whole.Inherited || whole.Hosts[0] == plan.Controller {
		return []*plan.Task{whole}
	}
	tasks := make([]*plan.Task, min(count, len(whole.Hosts)))
	for i := range tasks {
		tasks[i] = &plan.Task{Batch: whole.Batch, Slice: i + 1, Limited: limited, Result: plan.Queued}
	}
	for i, host := range whole.Hosts {
		task := tasks[i%len(tasks)]
		task.Hosts = append(task.Hosts, host)
	}
	return tasks
}

func inherit(task *plan.Task) {
	task.Result = plan.Passed
	task.Inherited = true
}
