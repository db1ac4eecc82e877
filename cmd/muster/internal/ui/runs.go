package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// RunEntry is one run of `muster logs --runs`: a line with its times, and under that
// why its steps ran and why it failed.
func RunEntry(c Palette, title string, run *agent.Run) string {
	text := inventory.Printable(title) + "  " + runOutcome(c, run)
	if !run.Ended.IsZero() {
		text += " in " + elapsed(run.Ended.Sub(run.Started))
	}
	text += ", started " + run.Started.Local().Format("2006-01-02 15:04:05 MST") + "\n"

	var reasons []string
	steps := map[string][]string{}
	for _, step := range run.Steps {
		if step.Reason != "" && steps[step.Reason] == nil {
			reasons = append(reasons, step.Reason)
		}
		steps[step.Reason] = append(steps[step.Reason], step.Name)
	}
	for _, reason := range reasons {
		text += fmt.Sprintf("    %s\n", inventory.Printable(reason+" -> "+prose.List(steps[reason], 8)))
	}
	if run.Error != "" {
		text += "    " + hanging(run.Error, "    ") + "\n"
	}
	return text
}

// withoutCausesIn leaves out the messages of failed steps that another text gives, so
// that a failure is printed once.
func withoutCausesIn(told string, steps []agent.RunStep) []agent.RunStep {
	steps = slices.Clone(steps)
	for i := range steps {
		step := &steps[i]
		if step.Result == agent.ResultPassed || step.Message == "" || !strings.Contains(told, step.Message) {
			continue
		}
		step.Message = ""
		step.Hosts = slices.Clone(step.Hosts)
		for j, host := range step.Hosts {
			if strings.Contains(told, host.Name+": "+host.Message) {
				step.Hosts[j].Message = ""
			}
		}
	}
	return steps
}

// textOf is empty for nil.
func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
