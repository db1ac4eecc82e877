package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
)

func newPlanCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan [PLAN.json]",
		Short: "Show what changed, and the steps that would start",
		Long: `Compares the state with what is applied, and shows the hosts that were added,
changed, replaced or removed and the steps that this would start. It connects to
the source alone, and changes nothing.

Given a Terraform plan in JSON (- is standard input), it previews the state that
applying the plan would leave. Exits 3 if the change would be held.`,
		Example: `  muster plan
  terraform plan -out tfplan && terraform show -json tfplan | muster plan -`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !asJSON {
				return planAll(cmd.Context(), a)
			}
			return planOne(cmd.Context(), a, args, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {added, updated, replaced, removed, steps, held}")
	return cmd
}

func planAll(ctx context.Context, a *app) error {
	reconcilers, err := a.openAll(stateFromStdin, nil)
	if err != nil {
		return err
	}
	return forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
		if r != reconcilers[0] {
			fmt.Fprintln(a.stdout)
		}
		return showPlan(ctx, a, r, nil, false)
	})
}

func planOne(ctx context.Context, a *app, args []string, asJSON bool) error {
	r, err := a.openOne(len(args) == 0, nil)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return showPlan(ctx, a, r, nil, asJSON)
	}
	terraformPlan, err := a.openPlan(args[0])
	if err != nil {
		return err
	}
	defer terraformPlan.Close()
	return showPlan(ctx, a, r, terraformPlan, asJSON)
}

func showPlan(ctx context.Context, a *app, r *agent.Reconciler, terraformPlan io.Reader, asJSON bool) error {
	preview, err := r.Plan(ctx, terraformPlan)
	if err != nil {
		return err
	}
	for _, warning := range preview.Warnings {
		a.warn(warning)
	}
	if asJSON {
		err = a.printJSON(preview)
	} else {
		_, err = io.WriteString(a.stdout, planText(paletteFor(a.stdout), titleOf(r), preview))
	}
	switch {
	case err != nil || preview.Held == nil:
		return err
	case preview.Held.ID == "":
		return heldError{errors.New("this change would be held: " + guardReasons(preview.Held))}
	}
	return heldError{fmt.Errorf("this change is held: %s. To let it run: muster approve %s", guardReasons(preview.Held), preview.Held.ID)}
}

func guardReasons(hold *agent.Hold) string {
	reasons := make([]string, len(hold.Guards))
	for i, guard := range hold.Guards {
		reasons[i] = guard.Reason
	}
	return strings.Join(reasons, "; ")
}

func planText(c palette, title string, preview *agent.Preview) string {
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
				text.WriteString(" on " + someOf(step.Hosts))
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
		len(preview.Added), len(preview.Updated), len(preview.Replaced), len(preview.Removed), counted(len(preview.Steps), "step"))
	return text.String()
}

// writeChanges lists hosts with Terraform's signs.
func writeChanges(text *strings.Builder, c palette, indent string, lists ...[]agent.Change) {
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
