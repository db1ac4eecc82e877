package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// The formats of plan.
const (
	planText     = "text"
	planJSON     = "json"
	planMarkdown = "markdown"
)

func newPlanCommand(a *app) *cobra.Command {
	var asJSON bool
	var format string
	formats := []string{planText, planJSON, planMarkdown}
	cmd := &cobra.Command{
		Use:   "plan [PLAN.json...]",
		Short: "Show what changed, and the steps that would start",
		Long: `Compares the state with what is applied, and shows the hosts that were added,
changed, replaced or removed and the steps that this would start. It connects to
the source alone, and changes nothing. Exits 3 if the change would be held.

Given Terraform plans in JSON (- is standard input), one for each state that
changes, it previews what applying them would leave. With an empty journal, as on
a new CI runner, it compares that with the present state.

--format markdown fits a comment on a pull request, however large the change.`,
		Example: `  muster plan
  terraform plan -out tfplan && terraform show -json tfplan | muster plan -
  muster plan --format markdown network.json nodes.json > comment.md`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case !slices.Contains(formats, format):
				return usagef("--format %s: plan writes text, json or markdown", format)
			case asJSON && format != planJSON && cmd.Flags().Changed("format"):
				return usagef("--json and --format %s ask for different things; give one of them", format)
			case asJSON:
				format = planJSON
			}
			return runPlan(cmd.Context(), a, args, format)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {added, updated, replaced, removed, steps, held, against, unknown}")
	cmd.Flags().StringVar(&format, "format", planText, "the `format`: text, json or markdown")
	completeFlag(cmd, "format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func runPlan(ctx context.Context, a *app, paths []string, format string) error {
	var plans report.Plans
	reconcilers, err := a.openToPlan(paths, format)
	if err != nil {
		plans = report.Plans{{Err: err}}
	} else {
		err = forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
			preview, err := a.preview(ctx, r, paths)
			plans = append(plans, report.Plan{Title: titleOf(r), Preview: preview, Err: err})
			if err != nil {
				return err
			}
			if err := a.showPreview(titleOf(r), preview, format, len(plans) == 1); err != nil {
				return err
			}
			return errorOfHold(preview.Held)
		})
	}
	a.annotate(plans.Annotations())
	if format != planMarkdown {
		return err
	}
	// An error is written too, so that a job does not post an empty comment, or leave an old one.
	_, unwritten := io.WriteString(a.stdout, plans.Markdown())
	return alongside(err, unwritten)
}

// openToPlan insists on one workspace for a Terraform plan, which does not say whose it is.
func (a *app) openToPlan(paths []string, format string) ([]*agent.Reconciler, error) {
	for i, path := range paths {
		if slices.ContainsFunc(paths[:i], func(earlier string) bool { return earlier == path || sameFile(earlier, path) }) {
			return nil, usagef("the plan %s is given twice; give one plan for each state", path)
		}
	}
	if len(paths) == 0 && format != planJSON {
		return a.openAll(stateFromStdin, nil)
	}
	r, err := a.openOne(len(paths) == 0, nil)
	return []*agent.Reconciler{r}, err
}

func (a *app) preview(ctx context.Context, r *agent.Reconciler, paths []string) (*agent.Preview, error) {
	if len(paths) == 0 {
		return r.Plan(ctx, nil)
	}
	var terraformPlans []io.Reader
	for _, path := range paths {
		terraformPlan, err := a.openPlan(path)
		if err != nil {
			return nil, err
		}
		defer terraformPlan.Close()
		terraformPlans = append(terraformPlans, terraformPlan)
	}
	return r.PlanAll(ctx, terraformPlans)
}

// showPreview leaves Markdown for later, since all workspaces share one comment's room.
func (a *app) showPreview(title string, preview *agent.Preview, format string, first bool) error {
	for _, warning := range preview.Warnings {
		a.warn(warning)
	}
	switch format {
	case planJSON:
		return a.printJSON(preview)
	case planMarkdown:
		return nil
	}
	if !first {
		fmt.Fprintln(a.stdout)
	}
	_, err := io.WriteString(a.stdout, ui.PlanText(ui.PaletteFor(a.stdout), title, preview))
	return err
}

func errorOfHold(hold *agent.Hold) error {
	switch {
	case hold == nil:
		return nil
	case hold.ID == "":
		return heldError{errors.New("this change would be held: " + ui.GuardReasons(hold))}
	}
	return heldError{fmt.Errorf("this change is held: %s. To let it run: muster approve %s", ui.GuardReasons(hold), hold.ID)}
}
