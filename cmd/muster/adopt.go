package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/prose"
)

func newAdoptCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "adopt",
		Short: "Record the present inventory as applied, and run nothing",
		Long: `For machines that are already configured. After adopt, only later changes start
steps, so the install steps are not run on a working cluster. It takes the place of
the bastion's copy of the journal, and warns first if that has a failed or open run.`,
		Example: `  muster adopt --workspace pro`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withProgress(cmd.Context(), func(ctx context.Context, display *ui.Progress, reconcilers []*agent.Reconciler) error {
				return forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
					applied, err := r.Adopt(ctx)
					if err == nil {
						display.Print(ui.PrintableLine(titleOf(r) + ": adopted " + prose.Count(applied.Hosts, "host") + ". No step was run."))
					}
					return err
				})
			})
		},
	}
}
