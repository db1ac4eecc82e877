package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// checkReport is one entry of check --json.
type checkReport struct {
	Name      string          `json:"name"`
	Workspace string          `json:"workspace"`
	Healthy   bool            `json:"healthy"`
	Checks    []agent.RunStep `json:"checks"`
}

func newCheckCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Run the checks once",
		Long: `Tries every check once, without waiting for it to pass, and starts no step.
Exits 1 if a check fails.`,
		Example: `  muster check
  muster check --json | jq '.pipelines[].checks[] | select(.result != "passed")'`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, release := interruptible(cmd.Context())
			defer release()
			reconcilers, err := a.openAll(stateFromStdin, a.showWarnings)
			if err != nil {
				return err
			}
			reports := []checkReport{}
			err = forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
				checks, err := r.Check(ctx)
				reports = append(reports, checkReport{r.Name(), r.Workspace(), err == nil, append([]agent.RunStep{}, checks...)})
				if len(checks) == 0 && err == nil {
					a.warn(titleOf(r) + " has no check to run")
				} else if len(checks) > 0 && !asJSON {
					fmt.Fprintf(a.stdout, "%s\n%s", ui.PrintableLine(titleOf(r)), ui.StepTable(ui.PaletteFor(a.stdout), checks, "  "))
				}
				return err
			})
			if asJSON {
				return cmp.Or(a.printJSON(map[string]any{"pipelines": reports}), err)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {pipelines: [{name, workspace, healthy, checks}]}")
	return cmd
}
