package ui

import (
	"fmt"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// GuardReasons says in one line why a change is held.
func GuardReasons(hold *agent.Hold) string {
	reasons := make([]string, len(hold.Guards))
	for i, guard := range hold.Guards {
		reasons[i] = guard.Reason
	}
	return strings.Join(reasons, "; ")
}

// PlanText lays a preview out as Terraform does a plan.
func PlanText(c Palette, title string, preview *agent.Preview) string {
	var text strings.Builder
	title = inventory.Printable(title)
	base := "what is applied"
	if preview.Against == againstState {
		base = "the present state"
		text.WriteString(Compared(preview) + "\n\n")
	}
	if changeCount(preview) > 0 {
		fmt.Fprintf(&text, "%s differs from %s:\n\n", c.paint(bold, title), base)
		writeChanges(&text, c, "  ", preview.Added, preview.Updated, preview.Replaced, preview.Removed)
		text.WriteString("\n")
	}
	if len(preview.Skipped) > 0 {
		text.WriteString("Left out of steps and checks:\n\n")
		for _, note := range preview.Skipped {
			fmt.Fprintf(&text, "      %s: %s\n", inventory.Printable(note.Host), inventory.Printable(note.Reason))
		}
		text.WriteString("\n")
	}
	if ChangesNothing(preview) {
		fmt.Fprintf(&text, "%s %s matches %s.\n", c.paint(green, "No changes."), title, base)
		return text.String()
	}
	if len(preview.Unknown) > 0 {
		fmt.Fprintf(&text, "%s\n\n", c.paint(yellow, "Not known in "+title+", so more may change or go:"))
		for _, unknown := range preview.Unknown {
			fmt.Fprintf(&text, "    %s %s\n", c.paint(yellow, "?"), hanging(unknown, "      "))
		}
		text.WriteString("\n")
	}
	if len(preview.Steps) > 0 {
		fmt.Fprintf(&text, "Steps that would start in %s:\n\n", title)
		for i, step := range preview.Steps {
			fmt.Fprintf(&text, "%4d. %s (%s)", i+1, c.paint(bold, step.Name), step.Type)
			if len(step.Hosts) > 0 {
				text.WriteString(" on " + SomeOf(step.Hosts))
			}
			fmt.Fprintf(&text, "\n      %s\n", c.paint(faint, hanging(step.Reason, "      ")))
		}
		text.WriteString("\n")
	}
	if len(preview.Checks) > 0 {
		fmt.Fprintf(&text, "Checks that must pass: %s.\n\n", strings.Join(preview.Checks, ", "))
	}
	if preview.Held != nil {
		fmt.Fprintf(&text, "%s\n\n", c.paint(yellow, "Held for approval:"))
		for _, guard := range preview.Held.Guards {
			fmt.Fprintf(&text, "    %s %s\n", c.paint(yellow, "!"), hanging(guard.Reason, "      "))
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "%s %s.\n", c.paint(bold, "Plan:"), Totals(preview))
	return text.String()
}

const againstState = "state"

// Compared says in a sentence what a preview was compared with.
func Compared(preview *agent.Preview) string {
	if preview.Against == againstState {
		return "The journal is empty, so the plan is compared with the present state, as if all of that were applied."
	}
	return "Compared with what the journal has as applied."
}

// ChangesNothing is false for a preview of which a part is unknown.
func ChangesNothing(preview *agent.Preview) bool {
	return changeCount(preview)+len(preview.Steps)+len(preview.Unknown) == 0 && preview.Held == nil
}

func changeCount(preview *agent.Preview) int {
	return len(preview.Added) + len(preview.Updated) + len(preview.Replaced) + len(preview.Removed)
}

// Totals counts the changes and steps, and says so if there may be more.
func Totals(preview *agent.Preview) string {
	totals := fmt.Sprintf("%d to add, %d to change, %d to replace, %d to remove; %s to start",
		len(preview.Added), len(preview.Updated), len(preview.Replaced), len(preview.Removed), prose.Count(len(preview.Steps), "step"))
	if len(preview.Unknown) > 0 {
		return "partly unknown; so far " + totals
	}
	return totals
}

// About is a changed host's resource and roles.
func About(change agent.Change) string {
	switch {
	case change.Cluster:
		return change.Resource + " (cluster)"
	case len(change.Roles) > 0:
		return change.Resource + " (" + strings.Join(change.Roles, ", ") + ")"
	}
	return change.Resource
}

// writeChanges lists hosts with Terraform's signs.
func writeChanges(text *strings.Builder, c Palette, indent string, lists ...[]agent.Change) {
	var nameWidth, addressWidth int
	for _, changes := range lists {
		for _, change := range changes {
			nameWidth = max(nameWidth, len(inventory.Printable(change.Name)))
			addressWidth = max(addressWidth, len(inventory.Printable(change.Address)))
		}
	}
	signs := map[string]string{
		"add":     c.paint(green, "  +"),
		"update":  c.paint(yellow, "  ~"),
		"replace": c.paint(red, "-") + "/" + c.paint(green, "+"),
		"remove":  c.paint(red, "  -"),
	}
	for _, changes := range lists {
		for _, change := range changes {
			fmt.Fprintf(text, "%s%s %-*s  %-*s  %s\n", indent, signs[change.Action], nameWidth, inventory.Printable(change.Name),
				addressWidth, inventory.Printable(change.Address), c.paint(faint, inventory.Printable(About(change))))
			for _, detail := range change.Details {
				fmt.Fprintf(text, "%s        %s\n", indent, inventory.Printable(detail))
			}
		}
	}
}
