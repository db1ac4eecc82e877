package main

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
)

func newPauseCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "pause",
		Short: "Start no runs until resume",
		Long: `Keeps muster still during maintenance. A run in progress finishes, and no other
starts, repairs included. The pause is in the journal, so it outlasts a restart.
Without --pipeline or --workspace it covers them all.`,
		Example: `  muster pause --workspace pro`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return switchAll(cmd, a, (*agent.Reconciler).Pause, "paused. No run starts until 'muster resume'.")
		},
	}
}

func newResumeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "Start runs again after pause",
		Long:    `Ends a pause. Whatever changed in the meantime is handled by one run.`,
		Example: `  muster resume --workspace pro`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return switchAll(cmd, a, (*agent.Reconciler).Resume, "runs may start.")
		},
	}
}

func switchAll(cmd *cobra.Command, a *app, change func(*agent.Reconciler) error, done string) error {
	reconcilers, err := a.openJournals()
	if err != nil {
		return err
	}
	return forEach(cmd.Context(), reconcilers, func(r *agent.Reconciler) error {
		err := change(r)
		if err == nil {
			a.tell("%s: %s", titleOf(r), done)
		}
		return err
	})
}
