package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// DiffText lays a diff out by host, and shows equal changes once.
func DiffText(c Palette, title string, diff *agent.Diff) string {
	var text strings.Builder
	title = c.paint(bold, inventory.Printable(title))
	switch {
	case len(diff.Changes) == 0:
	case len(diff.Events) > 0:
		fmt.Fprintf(&text, "In %s, the change that is due (%s) would do this:\n\n", title, strings.Join(diff.Events, ", "))
	default:
		fmt.Fprintf(&text, "In %s, the playbooks would do this:\n\n", title)
	}
	writeTaskChanges(&text, c, diff.Changes)
	writeTasks(&text, c.paint(yellow, "Not judged, since check mode cannot try them:"), "?", diff.Unjudged)
	writeTasks(&text, c.paint(yellow, "Ran in spite of check mode:"), "!", diff.Ran)
	if len(diff.Unpreviewed) > 0 {
		fmt.Fprintf(&text, "%s %s.\n\n", c.paint(yellow, "Steps that are due and have no check mode:"), allOf(diff.Unpreviewed))
	}
	writeDiffFailures(&text, c, diff.Failures)
	return text.String() + diffSummary(c, diff) + "\n"
}

// allOf cuts nothing, since what is approved must have been seen.
func allOf(names []string) string { return inventory.Printable(strings.Join(names, ", ")) }

// writeTaskChanges has a section for each set of hosts that share changes.
func writeTaskChanges(text *strings.Builder, c Palette, changes []agent.TaskDiff) {
	var headings []string
	sections := map[string][]agent.TaskDiff{}
	for _, change := range changes {
		heading := allOf(change.Hosts)
		if sections[heading] == nil {
			headings = append(headings, heading)
		}
		sections[heading] = append(sections[heading], change)
	}
	slices.SortStableFunc(headings, func(a, b string) int {
		if more := len(sections[b][0].Hosts) - len(sections[a][0].Hosts); more != 0 {
			return more
		}
		return inventory.NaturalCompare(a, b)
	})
	for _, heading := range headings {
		fmt.Fprintf(text, "  %s\n", c.paint(bold, heading))
		for _, change := range sections[heading] {
			fmt.Fprintf(text, "    %s %s\n", c.paint(yellow, "~"), taskTitle(change))
			for _, file := range change.Files {
				writeFileDiff(text, c, file)
			}
		}
		text.WriteString("\n")
	}
}

func taskTitle(task agent.TaskDiff) string { return inventory.Printable(task.Step + ": " + task.Task) }

func writeFileDiff(text *strings.Builder, c Palette, file agent.FileDiff) {
	const indent = "        "
	if file.Path != "" {
		fmt.Fprintf(text, "%s%s\n", indent, c.paint(bold, inventory.Printable(file.Path)))
	}
	for line := range strings.Lines(file.Diff) {
		// A carriage return is shown, since it may be the whole difference.
		line = inventory.Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
		if tone := map[byte]colour{'+': green, '-': red, '@': cyan}[(line + " ")[0]]; tone != "" {
			line = c.paint(tone, line)
		}
		text.WriteString(indent + line + "\n")
	}
	if file.Note != "" {
		fmt.Fprintf(text, "%s%s\n", indent, c.paint(faint, hanging(file.Note, indent)))
	}
}

func writeTasks(text *strings.Builder, heading, sign string, tasks []agent.TaskDiff) {
	if len(tasks) == 0 {
		return
	}
	text.WriteString(heading + "\n\n")
	for _, task := range tasks {
		fmt.Fprintf(text, "    %s %s (%s)\n", sign, taskTitle(task), SomeOf(task.Hosts))
	}
	text.WriteString("\n")
}

func writeDiffFailures(text *strings.Builder, c Palette, failures []agent.DiffFailure) {
	if len(failures) == 0 {
		return
	}
	text.WriteString(c.paint(red, "Failed in check mode, so the later tasks were not tried:") + "\n\n")
	for _, failure := range failures {
		origin := ""
		if failure.Host != "" {
			origin = inventory.Printable(failure.Step+" on "+failure.Host) + ": "
		}
		fmt.Fprintf(text, "    %s %s%s\n", c.paint(red, "x"), origin, hanging(failure.Reason, "      "))
	}
	text.WriteString("\n")
}

// diffSummary never says "no changes" without what stands against that.
func diffSummary(c Palette, diff *agent.Diff) string {
	changed := 0
	for _, host := range diff.Hosts {
		if host.Changed > 0 {
			changed++
		}
	}
	hosts := prose.Count(len(diff.Hosts), "host")
	text := fmt.Sprintf("%s %d of %s would change", c.paint(bold, "Diff:"), changed, hosts)
	if changed == 0 && len(diff.Failures) == 0 {
		text = c.paint(green, "No changes") + " on " + hosts
	}
	text += " in " + allOf(diff.Steps) + "; " + prose.Count(len(diff.Unjudged), "task") + " could not be judged"
	if len(diff.Ran) > 0 {
		text += fmt.Sprintf("; %d ran in spite of check mode", len(diff.Ran))
	}
	if len(diff.Unpreviewed) > 0 {
		text += "; " + prose.Count(len(diff.Unpreviewed), "step") + " not tried"
	}
	if len(diff.Failures) > 0 {
		text += "; " + c.paint(red, prose.Count(len(diff.Failures), "failure"))
	}
	return text + "."
}

// lastDiffLines are for status, which has room for the start of a diff.
func lastDiffLines(c Palette, diff *agent.Diff) []string {
	const room = 40
	made := "made " + ago(diff.Time)
	if diff.Partial {
		made += ", of chosen steps or hosts only"
	}
	var changes strings.Builder
	writeTaskChanges(&changes, c, diff.Changes)
	lines := []string{made + ". " + diffSummary(c, diff)}
	for line := range strings.Lines(changes.String()) {
		if len(lines) > room {
			return append(lines, "and more; 'muster diff' shows it all")
		}
		if line != "\n" {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}
