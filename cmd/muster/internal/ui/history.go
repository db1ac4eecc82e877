package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
)

// HistoryText is `muster history`.
func HistoryText(c Palette, host string, runs []agent.HostRun) string {
	if len(runs) == 0 {
		return "No run that the journal still keeps has touched " + inventory.Printable(host) + ".\n"
	}
	var text strings.Builder
	for _, run := range runs {
		fmt.Fprintf(&text, "%s  %s (%s) %s\n", run.Started.Local().Format(time.DateTime),
			c.paint(bold, "run "+inventory.Printable(run.ID)), allOf(run.Events), c.paintResult(run.Result, run.Result))
		for _, step := range run.Steps {
			title := stageTitle(step.Name, step.Type)
			if step.Command != "" {
				title = hanging(step.Command, "      ")
			}
			if step.Tasks != nil {
				title += "  " + countsText(*step.Tasks)
			}
			fmt.Fprintf(&text, "  %s  %s\n", c.paintResult(step.Result, step.Result), title)
			for _, task := range step.Changed {
				fmt.Fprintf(&text, "      %s %s\n", c.paint(yellow, "~"), inventory.Printable(task))
			}
			if step.Message != "" {
				fmt.Fprintf(&text, "      %s %s\n", c.paint(red, "x"), hanging(step.Message, "        "))
			}
		}
	}
	return text.String()
}

func countsText(counts agent.TaskCounts) string {
	return fmt.Sprintf("ok=%d changed=%d failed=%d", counts.OK, counts.Changed, counts.Failed)
}

// countLines has one for the hosts of a playbook that have equal counts, the most troubled first.
func countLines(hosts []agent.RunHost) []string {
	var kinds []agent.TaskCounts
	names := map[agent.TaskCounts][]string{}
	for _, host := range hosts {
		if host.Tasks == nil {
			continue
		}
		if names[*host.Tasks] == nil {
			kinds = append(kinds, *host.Tasks)
		}
		names[*host.Tasks] = append(names[*host.Tasks], host.Name)
	}
	slices.SortStableFunc(kinds, func(a, b agent.TaskCounts) int {
		return slices.Compare([]int{b.Failed, b.Changed}, []int{a.Failed, a.Changed})
	})
	var lines []string
	for _, counts := range kinds[:min(len(kinds), linesShown)] {
		lines = append(lines, countsText(counts)+"  "+SomeOf(names[counts]))
	}
	return append(lines, andMore(len(kinds))...)
}
