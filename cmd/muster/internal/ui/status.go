package ui

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/gitrepo"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// valueIndent is the column in which status's values start.
const valueIndent = "            "

// StatusText is one pipeline's part of `muster status`.
func StatusText(c Palette, status *agent.Status) string {
	var text strings.Builder
	field := func(label string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "  %-*s%s\n", len(valueIndent)-2, label, strings.Join(lines, "\n"+valueIndent))
		}
	}
	fmt.Fprintf(&text, "%s: %s\n", c.paint(bold, inventory.Printable(status.Name+"/"+status.Workspace)), c.paintResult(status.Phase, status.Phase))
	if status.Reason != "" {
		field("Reason", hanging(strings.TrimPrefix(status.Reason, status.Phase+": "), valueIndent))
	}
	field("Paused", pauseLines(status.Pause)...)
	if status.Phase == agent.PhasePaused && status.Work != "" && status.Work != agent.PhaseIdle {
		field("Behind it", c.paintResult(status.Work, status.Work)+": "+hanging(status.Summary, valueIndent))
	}
	field("Applied", appliedText(status.Applied))
	field("Commits", commitLines(c, status.Repositories)...)
	field("Promotion", promotionLines(status)...)
	if status.Held != nil {
		field("Held", heldLines(c, status.Held)...)
	}
	if status.Held != nil && status.Held.Diff != nil {
		field("Diff", lastDiffLines(c, status.Held.Diff)...)
	}
	if run := status.LastRun; run != nil {
		field("Last run", RunTitle(c, run))
		text.WriteString(StepTable(c, withoutCausesIn(status.Reason, run.Steps), valueIndent))
		field("Approved", approvalLines(run)...)
	}
	field("Health", healthLines(c, status.Checks)...)
	field("Drift", driftLines(c, status.Drift, status.Served)...)
	field("Schedule", scheduleLines(c, status)...)
	field("Window", windowLines(status.Window)...)
	field("Pending", noteLines(status.Pending, "")...)
	field("Skipped", noteLines(status.Skipped, "")...)
	if status.Served {
		field("Service", "running")
	} else {
		field("Service", "not running")
	}
	return text.String()
}

func appliedText(applied *agent.Applied) string {
	if applied == nil {
		return "nothing yet"
	}
	text := prose.Count(applied.Hosts, "host")
	if applied.Serial != nil {
		text += fmt.Sprintf(", serial %d", *applied.Serial)
	}
	return text + ", " + ago(applied.Time)
}

// RunEnding is the line that follows a run's log.
func RunEnding(c Palette, run *agent.Run) string {
	return "Run " + RunTitle(c, run) + suffix(": ", run.Error)
}

// RunTitle names a run, with its events, result and age.
func RunTitle(c Palette, run *agent.Run) string {
	if run.Ended.IsZero() {
		return runOutcome(c, run) + ", started " + ago(run.Started)
	}
	return runOutcome(c, run) + ", " + ago(run.Ended)
}

func runOutcome(c Palette, run *agent.Run) string {
	title := inventory.Printable(run.ID)
	if len(run.Events) > 0 {
		title += " (" + strings.Join(run.Events, ", ") + ")"
	}
	for _, name := range slices.Sorted(maps.Keys(run.Commits)) {
		title += inventory.Printable(" at " + name + " " + gitrepo.Short(run.Commits[name]))
	}
	title += " " + c.paintResult(run.Result, run.Result)
	if run.Folded > 0 {
		title += fmt.Sprintf(" %d times in a row", run.Folded+1)
	}
	return title
}

// linesShown keeps the status of a large fleet to one screen; --json has it all.
const linesShown = 10

func andMore(total int) []string {
	if total <= linesShown {
		return nil
	}
	return []string{fmt.Sprintf("and %d more", total-linesShown)}
}

func heldLines(c Palette, hold *agent.Hold) []string {
	lines := []string{"to let it run: " + c.paint(bold, "muster approve "+inventory.Printable(hold.ID))}
	var changes strings.Builder
	writeChanges(&changes, c, "", hold.Changes[:min(len(hold.Changes), linesShown)])
	for line := range strings.Lines(changes.String()) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return append(lines, andMore(len(hold.Changes))...)
}

func healthLines(c Palette, checks []agent.CheckHealth) []string {
	var lines []string
	for _, check := range checks {
		health := c.paint(green, "healthy")
		if !check.Healthy {
			health = c.paint(red, "unhealthy")
		}
		lines = append(lines, fmt.Sprintf("%s: %s since %s", inventory.Printable(check.Name), health, ago(check.Since)))
		lines = append(lines, noteLines(check.Failing, "  ")...)
	}
	return lines
}

func noteLines(notes []agent.HostNote, indent string) []string {
	var lines []string
	for _, note := range notes[:min(len(notes), linesShown)] {
		line := hanging(note.Reason, valueIndent+indent+"  ")
		if note.Host != "" {
			line = inventory.Printable(note.Host) + ": " + line
		}
		lines = append(lines, indent+line)
	}
	return append(lines, andMore(len(notes))...)
}
