package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newRetryCommand(a *app) *cobra.Command {
	var skip []string
	cmd := &cobra.Command{
		Use:   "retry",
		Short: "Resume a failed run at the step that failed",
		Long: `Steps that passed are not repeated, as long as the inventory and those steps are
unchanged; otherwise a new run starts. The run is left to the service when that
is running, and is otherwise carried out in the foreground.

--skip goes on without a step or check. The change then counts as applied although
that has not passed, and the run says so.`,
		Example: `  muster logs
  muster retry
  muster retry --skip smoke-test`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withProgress(cmd.Context(), func(ctx context.Context, display *ui.Progress, reconcilers []*agent.Reconciler) error {
				r, err := pick(reconcilers, "has a failed run", whose(func(status *agent.Status) bool {
					run := status.LastRun
					return status.Phase == agent.PhaseFailed || run != nil && run.Result != agent.ResultPassed && run.Result != agent.ResultRunning
				}))
				if err != nil {
					return err
				}
				outcome, err := r.RetrySkipping(ctx, skip)
				display.PrintSummary(titleOf(r), outcome, err)
				return err
			})
		},
	}
	cmd.Flags().StringSliceVar(&skip, "skip", nil, "go on without this `step` or check")
	completeFlag(cmd, "skip", a.completeStages)
	return cmd
}
