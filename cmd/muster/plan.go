package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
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
		_, err = io.WriteString(a.stdout, ui.PlanText(ui.PaletteFor(a.stdout), titleOf(r), preview))
	}
	switch {
	case err != nil || preview.Held == nil:
		return err
	case preview.Held.ID == "":
		return heldError{errors.New("this change would be held: " + ui.GuardReasons(preview.Held))}
	}
	return heldError{fmt.Errorf("this change is held: %s. To let it run: muster approve %s", ui.GuardReasons(preview.Held), preview.Held.ID)}
}
