package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/source"
)

// completionTime is the longest that a state file may keep the shell waiting.
const completionTime = 2 * time.Second

// completeHosts offers the hosts that are not on the command line yet. Like the
// other completers it fits ValidArgsFunction and RegisterFlagCompletionFunc, and
// offers nothing where a command would fail.
func (a *app) completeHosts(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(a.namesInInventories(cmd.Context(), hostNames), args, typed)
}

// completePatterns offers hosts and groups, also as a later term of a pattern such as web:!web-1.
func (a *app) completePatterns(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	earlier := typed[:strings.LastIndexAny(typed, ",:!&")+1]
	names := a.namesInInventories(cmd.Context(), func(inv *inventory.Inventory) []string {
		names := append(hostNames(inv), inventory.All)
		for _, group := range inv.Groups {
			names = append(names, group.Name)
		}
		return names
	})
	for i, name := range names {
		names[i] = earlier + name
	}
	return offer(names, nil, typed)
}

// completeSteps offers the steps that are not on the command line yet.
func (a *app) completeSteps(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(a.stageNames(cmd.Context(), false), args, typed)
}

// completeStages offers steps and checks.
func (a *app) completeStages(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(a.stageNames(cmd.Context(), true), nil, typed)
}

func (a *app) completePipelines(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	a.borrowToComplete(cmd.Context())
	pipelines, _ := a.loadConfig()
	var names []string
	for _, p := range pipelines {
		if p.Path != "" {
			names = append(names, p.Name)
		}
	}
	return offer(names, nil, typed)
}

func (a *app) completeWorkspaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	a.borrowToComplete(cmd.Context())
	pipelines, _ := a.pipelines()
	var names []string
	for _, p := range pipelines {
		names = append(names, p.Workspaces()...)
		for _, journal := range agent.Journals(a.stateDir(p)) {
			if journal.Pipeline == p.Name && p.Workspaces()[0] == "" {
				names = append(names, journal.Workspace)
			}
		}
	}
	return offer(names, nil, typed)
}

// byPosition gives each argument its own completer, and the last one to all that follow.
func byPosition(completers ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completers[min(len(args), len(completers)-1)](cmd, nil, typed)
	}
}

// completeFiles leaves the argument to the shell.
func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// completeFlag panics for a flag that the command does not have, which is a mistake in muster.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err)
	}
}

// offer leaves out a name with a control character, which would be read as part of
// cobra's protocol or reach the terminal.
func offer(names, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == "" || !strings.HasPrefix(name, typed) || slices.Contains(given, name) || inventory.Printable(name) != name
	})
	slices.SortFunc(names, inventory.NaturalCompare)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// borrowToComplete finds a running service's names. Without it there are fewer to offer.
func (a *app) borrowToComplete(ctx context.Context) {
	_ = a.borrow(ctx, borrower{onlyReads: true, inHaste: true})
}

func (a *app) stageNames(ctx context.Context, withChecks bool) []string {
	a.borrowToComplete(ctx)
	pipelines, _ := a.pipelines()
	var names []string
	for _, p := range pipelines {
		for _, stage := range p.Stages {
			if withChecks || !stage.IsCheck {
				names = append(names, stage.Name)
			}
		}
	}
	return names
}

func hostNames(inv *inventory.Inventory) []string {
	names := make([]string, len(inv.Hosts))
	for i, host := range inv.Hosts {
		names[i] = host.Name
	}
	return names
}

// namesInInventories looks at what each journal has applied, and at the states that are files.
func (a *app) namesInInventories(ctx context.Context, namesOf func(*inventory.Inventory) []string) []string {
	a.borrowToComplete(ctx)
	ctx, cancel := context.WithTimeout(ctx, completionTime)
	defer cancel()
	var names []string
	reconcilers, _ := a.openJournals()
	for _, r := range reconcilers {
		if applied, _ := r.Applied(); applied != nil {
			names = append(names, namesOf(applied)...)
		}
	}
	targets, _ := a.targets()
	for _, t := range targets {
		if present := inventoryOnDisk(ctx, t); present != nil {
			names = append(names, namesOf(present)...)
		}
	}
	return names
}

// inventoryOnDisk is nil unless every source is a file and no cloud is asked for members.
// Anything else may be slow, or run a program that asks for a password.
func inventoryOnDisk(ctx context.Context, t target) *inventory.Inventory {
	if slices.ContainsFunc(t.pipeline.Sources, func(spec source.Spec) bool { return spec.Members != nil }) {
		return nil
	}
	reader, err := desired.Open(t.pipeline, desired.Options{Workspace: t.workspace})
	if err != nil {
		return nil
	}
	for _, location := range reader.Locations() {
		if info, err := os.Stat(location); err != nil || !info.Mode().IsRegular() {
			return nil
		}
	}
	state, err := reader.Read(ctx)
	if err != nil {
		return nil
	}
	result, err := state.Inspect()
	if err != nil {
		return nil
	}
	return result.Inventory
}
