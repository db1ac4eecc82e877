package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newHistoryCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "history HOST",
		Short: "Show what runs have done to a host",
		Long: `Lists the runs in the journal that touched a host of that name, the newest first,
with the tasks that changed it or failed there. It connects to nothing.`,
		Example:           `  muster history web-1`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: byPosition(a.completeHosts, cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) error {
			host := args[0]
			reconcilers, err := a.openDespiteMistakes()
			if err != nil {
				return err
			}
			r, err := pick(reconcilers, "has touched "+host, func(r *agent.Reconciler) (bool, error) {
				_, err := r.History(host)
				if errors.Is(err, agent.ErrNotFound) {
					return false, nil
				}
				return true, err
			})
			if err != nil {
				return err
			}
			runs, err := r.History(host)
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(map[string]any{"host": host, "runs": runs})
			}
			_, err = fmt.Fprint(a.stdout, ui.HistoryText(ui.PaletteFor(a.stdout), host, runs))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {host, runs: [...]}")
	return cmd
}
