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
	changes := len(preview.Added) + len(preview.Updated) + len(preview.Replaced) + len(preview.Removed)
	if changes > 0 {
		fmt.Fprintf(&text, "%s differs from what is applied:\n\n", c.paint(bold, title))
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
	if changes == 0 && len(preview.Steps) == 0 && preview.Held == nil {
		fmt.Fprintf(&text, "%s %s matches what is applied.\n", c.paint(green, "No changes."), title)
		return text.String()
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
	fmt.Fprintf(&text, "%s %d to add, %d to change, %d to replace, %d to remove; %s to start.\n", c.paint(bold, "Plan:"),
		len(preview.Added), len(preview.Updated), len(preview.Replaced), len(preview.Removed), prose.Count(len(preview.Steps), "step"))
	return text.String()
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
			about := change.Resource
			if change.Cluster {
				about += " (cluster)"
			} else if len(change.Roles) > 0 {
				about += " (" + strings.Join(change.Roles, ", ") + ")"
			}
			fmt.Fprintf(text, "%s%s %-*s  %-*s  %s\n", indent, signs[change.Action], nameWidth, inventory.Printable(change.Name),
				addressWidth, inventory.Printable(change.Address), c.paint(faint, inventory.Printable(about)))
			for _, detail := range change.Details {
				fmt.Fprintf(text, "%s        %s\n", indent, inventory.Printable(detail))
			}
		}
	}
}
