package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// nowhere is the place of work that runs on no host, but where Ansible does.
const nowhere = ""

// layout is where a stage runs.
type layout struct {
	tasks []*journal.Task
	// skipped is why there are no tasks.
	skipped   string
	tolerance int
	// owing names the pending hosts that the stage would have concerned.
	owing []string
	// conditional is set when `when` cannot be known yet.
	conditional bool
}

// history is what earlier work means for a stage.
type history struct {
	// passed names the places where the stage need not be repeated.
	passed []string
	// once tells whether a `once` step has had its turn at a place.
	once func(place string) bool
	// pending hosts have been tolerated in this run, and tolerated ones before it.
	pending   map[string]*plan.Pending
	tolerated []string
	// among, if not empty, confines a gate to a batch that it overlaps.
	among []string
}

// lay decides where a stage runs, and in which batches. It is what `plan` shows
// and what a run does.
func (v *stageView) lay(stage *config.Stage, past history) (*layout, error) {
	run, known, err := stage.When(v.scope, nil)
	if err != nil {
		return nil, err
	}
	if known && !run {
		return &layout{skipped: "its condition is false"}, nil
	}
	places, explicit, err := v.match(stage)
	if err != nil {
		return nil, err
	}
	l := &layout{tolerance: stage.Tolerate.Of(len(places)), skipped: "no host of this run matches"}
	if len(places) == 0 {
		return l, nil
	}
	if overlap := within(places, past.among); len(overlap) > 0 {
		places = overlap
	}
	untouchable := plan.SetOf(v.untouchables(stage))
	places = slices.DeleteFunc(places, func(place string) bool { return untouchable[place] })
	reachable := len(places)
	if !stage.Tolerate.IsZero() {
		// Hosts that were tolerated before still are, however few the run is about.
		l.tolerance = max(l.tolerance, len(within(places, past.tolerated)))
	}

	if places, err = v.narrow(stage, places, past, l); err != nil || len(places) == 0 {
		return l, err
	}
	l.skipped, l.conditional = "", l.conditional || !known && !stage.PerHost
	passed := plan.SetOf(past.passed)
	for batch, part := range batches(places, stage.Batch) {
		if stage.Type == config.Ansible {
			l.tasks = append(l.tasks, playbookTask(batch, part, passed, explicit || len(part) < reachable))
			continue
		}
		for _, place := range part {
			task := &journal.Task{Host: place, Batch: batch, Result: journal.Queued}
			if passed[place] {
				task.Result, task.Inherited = journal.Passed, true
			}
			l.tasks = append(l.tasks, task)
		}
	}
	return l, v.requireSSH(stage, places)
}

// match evaluates the stage's pattern. No place and no error means that the
// run's groups have narrowed it to nobody.
func (v *stageView) match(stage *config.Stage) (places []string, explicit bool, err error) {
	text, err := stage.Pattern(v.scope)
	if err != nil {
		return nil, false, err
	}
	if text == "" {
		if stage.Type == config.Ansible && len(v.inventory.Hosts) > 0 {
			return hostNames(v.inventory.Hosts), false, nil
		}
		return []string{nowhere}, false, nil
	}
	pattern, err := inventory.ParsePattern(text)
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w", title(stage), err)
	}
	candidates := v.inventory
	if len(v.work.Removed) > 0 && !pattern.Names(inventory.Removed) && (stage.Type != config.Ansible || strings.Contains(text, "[")) {
		// Taken out first, so that masters[0] is a master that can do the work.
		candidates = plan.Without(candidates, append(v.untouchables(stage), v.work.Removed...))
	}
	places = hostNames(pattern.Select(candidates))
	if pattern.Names(journal.Localhost) && v.hosts[journal.Localhost] == nil {
		places = append(places, journal.Localhost)
	}
	if len(places) == 0 && !v.shrunk && len(pattern.Widened(v.runGroups()...).Select(v.inventory)) == 0 {
		return nil, true, fmt.Errorf("%s: hosts = %q matches no host; `muster hosts` lists the hosts and their groups",
			title(stage), text)
	}
	return places, true, nil
}

// runGroups are those whose members depend on the run, a preset's new_* included.
func (v *stageView) runGroups() []string {
	groups := []string{inventory.Added, inventory.Updated, inventory.Removed, unhealthyGroup}
	everyone := v.desired.Clone()
	v.built.ScaleUp(everyone, hostNames(everyone.Hosts))
	for _, group := range everyone.Groups {
		if before := v.desired.Group(group.Name); before == nil || len(before.Hosts) < len(group.Hosts) {
			groups = append(groups, group.Name)
		}
	}
	return groups
}

// untouchables names the hosts that a stage must leave out: skipped ones, and for
// a script the removed ones whose address has gone to another machine.
func (v *stageView) untouchables(stage *config.Stage) []string {
	var names []string
	for _, host := range v.inventory.Hosts {
		if host.Skip {
			names = append(names, host.Name)
		}
	}
	if stage.Type == config.Ansible {
		return names
	}
	return append(names, v.displaced...)
}

// narrow takes out the places that this run has no business at, and leaves the
// reason for the last cut in l.skipped.
func (v *stageView) narrow(stage *config.Stage, places []string, past history, l *layout) ([]string, error) {
	cut := func(reason string, unwanted func(place string) bool) {
		if len(places) > 0 {
			places, l.skipped = slices.DeleteFunc(places, unwanted), reason
		}
	}
	l.skipped = "its hosts are all skipped, or their addresses have gone to other machines"
	// A step that reads the run's groups is about their members, wherever it runs.
	aboutGroups := stage.UsesRunGroups && len(within(places, v.work.Only)) == 0
	if v.work.Only != nil && !aboutGroups {
		only := plan.SetOf(v.work.Only)
		cut("no pending host matches", func(place string) bool { return !only[place] })
	}
	if stage.Once && past.once != nil {
		cut("it has run before, and once is set", past.once)
	}
	for name := range past.pending {
		if slices.Contains(places, name) || stage.UsesRunGroups && v.work.EventFor(name) != "" {
			l.owing = append(l.owing, name)
		}
	}
	nobodyLeft := stage.UsesRunGroups && len(l.owing) > 0 && v.work.Less(l.owing).IsAboutNobody()
	cut("its hosts are all pending", func(place string) bool { return nobodyLeft || past.pending[place] != nil })

	var failure error
	if stage.PerHost {
		cut("its condition is false", func(place string) bool {
			run, known, err := stage.When(v.scope, v.hosts[place])
			l.conditional = l.conditional || !known
			if failure == nil {
				failure = err
			}
			return known && !run
		})
	}
	return places, failure
}

func (v *stageView) requireSSH(stage *config.Stage, places []string) error {
	if stage.Type == config.Ansible {
		return nil
	}
	for _, place := range places {
		if host := v.hosts[place]; host != nil {
			if plugin := v.plugins()(host); !inventory.OverSSH(plugin) {
				return fmt.Errorf("%s would run on %s, whose ansible_connection is %s, and muster reaches hosts only over SSH; "+
					"leave it out with hosts = \"...:!%s\", or use a playbook", title(stage), place, plugin, place)
			}
		}
	}
	return nil
}

func playbookTask(batch int, hosts []string, passed map[string]bool, limited bool) *journal.Task {
	task := &journal.Task{Batch: batch, Hosts: hosts, Limited: limited, Result: journal.Queued}
	switch left := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return passed[name] }); {
	case len(left) == 0:
		task.Result, task.Inherited = journal.Passed, true
	case len(left) < len(hosts):
		task.Hosts, task.Limited = left, true
	}
	return task
}

func batches(places []string, amount config.Amount) [][]string {
	size := len(places)
	if !amount.IsZero() {
		size = max(1, amount.Of(len(places)))
	}
	return slices.Collect(slices.Chunk(places, size))
}

func within(names, allowed []string) []string {
	set := plan.SetOf(allowed)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !set[name] })
}

// title names a stage in messages.
func title(stage *config.Stage) string {
	if stage.IsCheck {
		return fmt.Sprintf("check %q", stage.Name)
	}
	return fmt.Sprintf("step %q", stage.Name)
}

// placeName is how messages call a place.
func placeName(place string, mode config.BastionMode) string {
	switch {
	case place != nowhere:
		return place
	case mode == config.OnBastion:
		return "the bastion"
	}
	return journal.Localhost
}

// joinNotes lists failures, one host a line once there are several.
func joinNotes(notes []plan.Note) string {
	const shown = 20
	var lines []string
	for _, note := range notes[:min(len(notes), shown)] {
		lines = append(lines, note.Host+": "+note.Reason)
	}
	if rest := notes[len(lines):]; len(rest) > 0 {
		names := make([]string, len(rest))
		for i, note := range rest {
			names[i] = note.Host
		}
		lines = append(lines, "also "+plan.Summarise(names))
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return fmt.Sprintf("%d hosts:\n  %s", len(notes), strings.Join(lines, "\n  "))
}
