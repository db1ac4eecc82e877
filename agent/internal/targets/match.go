package targets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/inventory"
)

// match evaluates the stage's pattern, and reports whether it has one. No target
// and no error means that the run's groups have narrowed it to nobody.
func (v *View) match(stage *config.Stage) (targets []string, hasPattern bool, err error) {
	text, err := stage.Pattern(v.Scope)
	if err != nil {
		return nil, false, err
	}
	if text == "" {
		if steps.IsShared(stage) && len(v.inventory.Hosts) > 0 {
			return plan.HostNames(v.inventory.Hosts), false, nil
		}
		return []string{plan.Controller}, false, nil
	}
	pattern, err := inventory.ParsePattern(text)
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w", Title(stage), err)
	}
	candidates := v.inventory
	if len(v.work.Removed) > 0 && !pattern.Names(inventory.Removed) && (!steps.IsShared(stage) || strings.Contains(text, "[")) {
		// Taken out first, so that masters[0] is a master that can do the work.
		candidates = plan.Without(candidates, slices.Concat(v.Excluded(stage), v.work.Removed))
	}
	targets = plan.HostNames(pattern.Select(candidates))
	if pattern.Names(plan.Localhost) && v.IsLocalhost(plan.Localhost) {
		targets = append(targets, plan.Localhost)
	}
	if len(targets) == 0 && !v.shrunk && len(pattern.Widened(v.runGroups()...).Select(v.inventory)) == 0 {
		return nil, true, fmt.Errorf("%s: hosts = %q matches no host; `muster hosts` lists the hosts and their groups",
			Title(stage), text)
	}
	return targets, true, nil
}

// runGroups are those whose members depend on the run, a preset's new_* included.
func (v *View) runGroups() []string {
	groups := []string{inventory.Added, inventory.Updated, inventory.Removed, unhealthyGroup}
	everyone := v.run.Desired.Clone()
	v.run.Built.ScaleUp(everyone, plan.HostNames(everyone.Hosts))
	for _, group := range everyone.Groups {
		before := v.run.Desired.Group(group.Name)
		if before == nil || len(before.Hosts) < len(group.Hosts) {
			groups = append(groups, group.Name)
		}
	}
	return groups
}

// Excluded names the hosts that a stage must leave out: skipped ones, and removed
// ones that it does not ask for or that it would find another machine in place of.
func (v *View) Excluded(stage *config.Stage) []string {
	var names []string
	for _, host := range v.inventory.Hosts {
		if host.Skip {
			names = append(names, host.Name)
		}
	}
	if steps.IsShared(stage) {
		return append(names, v.outOfBounds(stage)...)
	}
	return append(names, v.displaced...)
}

// requireSSH refuses a host that muster itself would have to reach by other means.
func (v *View) requireSSH(stage *config.Stage, targets []string) error {
	if steps.IsShared(stage) || stage.ProbesOnlyPorts() {
		return nil
	}
	for _, name := range v.Listed(targets) {
		plugin := v.connection()(v.hosts[name]).Plugin
		if !inventory.OverSSH(plugin) {
			return fmt.Errorf("%s would run on %s, whose ansible_connection is %s, and muster reaches hosts only over SSH; "+
				"leave it out with hosts = \"...:!%s\", or use a playbook", Title(stage), name, plugin, name)
		}
	}
	return nil
}

// Title names a stage in messages.
func Title(stage *config.Stage) string {
	if stage.IsCheck {
		return fmt.Sprintf("check %q", stage.Name)
	}
	return fmt.Sprintf("step %q", stage.Name)
}

// TaskLabel names where a task ran, in messages.
func TaskLabel(task *plan.Task, mode config.BastionMode) string {
	switch {
	case task.Slice > 0:
		return fmt.Sprintf("%s%d (%s)", plan.SliceLabel, task.Slice, plan.Summarise(task.Hosts))
	case task.Runner != "":
		return "runner " + task.Runner
	}
	return Label(task.Target, mode)
}

// Label names a target in messages.
func Label(target string, mode config.BastionMode) string {
	switch {
	case target != plan.Controller:
		return target
	case mode == config.OnBastion:
		return "the bastion"
	}
	return plan.Localhost
}
