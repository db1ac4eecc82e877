package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
)

func newAdoptCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "adopt",
		Short: "Record the present inventory as applied, and run nothing",
		Long: `For machines that are already configured. After adopt, only later changes start
steps, so the install steps are not run on a working cluster.`,
		Example: `  muster adopt --workspace pro`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withProgress(cmd.Context(), func(ctx context.Context, display *progress, reconcilers []*agent.Reconciler) error {
				return forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
					applied, err := r.Adopt(ctx)
					if err == nil {
						display.print(printableLine(titleOf(r) + ": adopted " + counted(applied.Hosts, "host") + ". No step was run."))
					}
					return err
				})
			})
		},
	}
}
