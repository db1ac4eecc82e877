package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
)

func newCancelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel",
		Short: "Stop the run in progress",
		Long: `Ends the running step with all its processes, and waits for that. It reaches a
run of the service, of another terminal, or one that outlived its muster, even
while the state cannot be read or the configuration has a mistake.
The change stays unapplied until retry or apply.`,
		Example: `  muster cancel --workspace dev`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reconcilers, err := a.openDespiteMistakes()
			if err != nil {
				return err
			}
			r, err := pick(reconcilers, "has a run in progress", whose(func(status *agent.Status) bool {
				return status.Phase == agent.PhaseRunning || status.LastRun != nil && status.LastRun.Result == agent.ResultRunning
			}))
			if err != nil {
				return err
			}
			run, err := r.Cancel(cmd.Context())
			if err != nil {
				return err
			}
			if run.Result == agent.ResultUnknown {
				return fmt.Errorf("%s: run %s is closed, but its outcome is unknown: %s. See 'muster status'", titleOf(r), run.ID, run.Error)
			}
			switch {
			case run.ID == "":
				a.tell("%s: the wait for the checks is cancelled.", titleOf(r))
			case run.Result == agent.ResultCancelled:
				a.tell("%s: run %s is cancelled. 'muster retry' resumes it.", titleOf(r), run.ID)
			default:
				a.tell("%s: run %s ended first, with the result %s.", titleOf(r), run.ID, run.Result)
			}
			return nil
		},
	}
}
