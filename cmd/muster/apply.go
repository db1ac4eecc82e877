package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newApplyCommand(a *app) *cobra.Command {
	var options agent.ApplyOptions
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Run the steps that the state's changes call for, then the checks",
		Long: `Reconciles once, in the foreground: reads the state, pushes the inventory, and
runs the steps and checks. The checks run even when no step does. After a failure
it resumes at the failed step. Workspaces are taken in turn, and one that fails
does not stop the next.

Ctrl-C stops the running step. If muster is terminated or loses its connection,
the step goes on, and the next apply picks it up.`,
		Example: `  terraform apply && muster apply
  muster apply --workspace pro --wait 10m
  muster apply --force`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Wait < 0 {
				return usagef("--wait cannot be negative")
			}
			return a.withProgress(cmd.Context(), func(ctx context.Context, display *ui.Progress, reconcilers []*agent.Reconciler) error {
				return forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
					outcome, err := r.Apply(ctx, options)
					display.PrintSummary(titleOf(r), outcome, err)
					return err
				})
			})
		},
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "run the update steps on all hosts")
	cmd.Flags().BoolVar(&options.ExpectApplied, "expect-applied", false, "exit 3 rather than fire create, as when the journal was lost")
	cmd.Flags().DurationVar(&options.Wait, "wait", 0, "wait this long for a locked or changing state, rather than exit 3")
	return cmd
}
