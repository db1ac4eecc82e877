package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// summary is what apply, retry and drain print last. It is empty when the error
// says all there is.
func summary(c Palette, title string, outcome agent.Outcome, err error) string {
	var text strings.Builder
	title = inventory.Printable(title)
	switch {
	case outcome.Delegated:
		fmt.Fprintf(&text, "%s: left to the running service; follow it with 'muster logs -f'.\n", title)
	case len(outcome.Runs) == 0 && (err == nil || len(outcome.Checks) > 0):
		if len(outcome.Checks) > 0 {
			text.WriteString("\n")
		}
		fmt.Fprintf(&text, "%s: %s.\n%s", title, inventory.Printable(cmp.Or(outcome.Recorded, "no changes")), StepTable(c, withoutCausesIn(textOf(err), outcome.Checks), "  "))
	}
	for _, run := range outcome.Runs {
		fmt.Fprintf(&text, "\n%s: run %s %s", title, inventory.Printable(run.ID), c.paintResult(run.Result, run.Result))
		if run.Ended.Sub(run.Started) >= noticeable {
			fmt.Fprintf(&text, " in %s", elapsed(run.Ended.Sub(run.Started)))
		}
		fmt.Fprintf(&text, ".\n%s", StepTable(c, withoutCausesIn(textOf(err), run.Steps), "  "))
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// StepTable has a row for each step, and under it one for each of the first few
// hosts that failed, and the step's notes.
func StepTable(c Palette, steps []agent.RunStep, indent string) string {
	const failuresShown = 10
	var resultWidth, titleWidth int
	for _, step := range steps {
		resultWidth = max(resultWidth, len(step.Result))
		titleWidth = max(titleWidth, len(stageTitle(step.Name, step.Type)))
	}
	var text strings.Builder
	for _, step := range steps {
		var failures []agent.RunHost
		var facts []string
		hosts := 0
		for _, host := range step.Hosts {
			if host.Name != "" {
				hosts++
			}
			if host.Name != "" && (host.Result == agent.ResultFailed || host.Result == agent.ResultUnknown) {
				failures = append(failures, host)
			}
		}
		if hosts > 0 {
			facts = append(facts, prose.Count(hosts, "host"))
		}
		if len(failures) > 0 {
			facts = append(facts, fmt.Sprintf("%d failed", len(failures)))
		}
		if !step.Started.IsZero() && step.Ended.Sub(step.Started) >= noticeable && step.Result != agent.ResultSkipped {
			facts = append(facts, elapsed(step.Ended.Sub(step.Started)))
		}
		if step.Message != "" && len(failures) == 0 {
			facts = append(facts, hanging(strings.TrimPrefix(step.Message, step.Result+" "), indent+"    "))
		}
		row := fmt.Sprintf("%s%s  %-*s  %s", indent, c.paintResult(step.Result, fmt.Sprintf("%-*s", resultWidth, step.Result)),
			titleWidth, stageTitle(step.Name, step.Type), strings.Join(facts, ", "))
		text.WriteString(strings.TrimRight(row, " ") + "\n")
		for _, host := range failures[:min(len(failures), failuresShown)] {
			if host.Message != "" {
				fmt.Fprintf(&text, "%s    %s: %s\n", indent, inventory.Printable(host.Name), hanging(host.Message, indent+"      "))
			}
		}
		if more := len(failures) - failuresShown; more > 0 {
			fmt.Fprintf(&text, "%s    and %d more; see 'muster status --json'\n", indent, more)
		}
		for _, note := range append(countLines(step.Hosts), step.Notes...) {
			fmt.Fprintf(&text, "%s    %s\n", indent, inventory.Printable(note))
		}
	}
	return text.String()
}
