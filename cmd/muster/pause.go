package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/timetable"
)

func newPauseCommand(a *app) *cobra.Command {
	var pause agent.Pause
	var until string
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Start no runs until resume",
		Long: `Keeps muster still during maintenance. A run in progress finishes, and no other
starts, repairs and schedules included; only run and exec still work. The pause is
in the journal, so it outlasts a restart.
Where Ansible runs on a bastion, it also holds for every muster that works there.
Without --pipeline or --workspace it covers them all.`,
		Example: `  muster pause --workspace pro
  muster pause --until 2h --reason "database move"`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			done := "paused. No run starts until 'muster resume'"
			if cmd.Flags().Changed("until") {
				if pause.Until, err = timetable.ParseUntil(until, time.Now()); err != nil {
					return usagef("--until %w", err)
				}
				done += ", or " + timetable.Format(pause.Until)
			}
			return changeAll(cmd, a, func(r *agent.Reconciler) error { return r.PauseAs(cmd.Context(), pause) }, done+".")
		},
	}
	cmd.Flags().StringVar(&until, "until", "", "resume by itself at this `time`: a duration such as 2h, a time of day, or a date and time")
	cmd.Flags().StringVar(&pause.Reason, reasonFlag, "", "why: a `text` for status and the audit")
	return cmd
}

func newResumeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "Start runs again after pause",
		Long:    `Ends a pause. Whatever changed in the meantime is handled by one run.`,
		Example: `  muster resume --workspace pro`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return changeAll(cmd, a, func(r *agent.Reconciler) error { return r.ResumeAs(cmd.Context()) }, "runs may start.")
		},
	}
}

func changeAll(cmd *cobra.Command, a *app, change func(*agent.Reconciler) error, done string) error {
	reconcilers, err := a.openJournals()
	if err != nil {
		return err
	}
	return forEach(cmd.Context(), reconcilers, func(r *agent.Reconciler) error {
		status, err := r.Status()
		if err != nil {
			return err
		}
		// A folder that the operator has named is taken as meant.
		unused := isUnused(status) && a.namedStateDir() == ""
		if unused && r.Pipeline().Bastion != config.OnBastion {
			return fmt.Errorf("nothing has run from %s and no service uses it, so this would reach nobody; %s",
				a.stateDir(r.Pipeline()), nameTheJournal)
		}
		if err := change(r); err != nil {
			return err
		}
		ctx, stop := context.WithTimeout(cmd.Context(), sharePatience)
		defer stop()
		unshared := r.SharePause(ctx)
		if unshared != nil && unused {
			return fmt.Errorf("nothing has run from %s, and the bastion cannot be told (%w), so no other muster knows of this; %s",
				a.stateDir(r.Pipeline()), unshared, nameTheJournal)
		}
		if unshared != nil && !status.Served {
			a.warn(fmt.Sprintf("%s: other musters on the bastion will not know of this before the next apply from here: %v", titleOf(r), unshared))
		}
		a.tell("%s: %s", titleOf(r), done)
		if !status.Served && a.namedStateDir() == "" && r.Pipeline().Bastion != config.OnBastion {
			a.tell("No service is using %s; %s.", a.stateDir(r.Pipeline()), nameTheJournal)
		}
		return nil
	})
}

// sharePatience bounds the time that pause and resume spend on the bastion.
const sharePatience = 15 * time.Second

const nameTheJournal = "to reach a service's journal, name its folder, as in --state-dir /var/lib/muster"

// isUnused reports whether no muster works from this journal, or ever has.
func isUnused(status *agent.Status) bool {
	untouched := status.Phase == agent.PhaseIdle || status.Phase == agent.PhasePaused
	return untouched && !status.Served && status.LastRun == nil && status.Applied == nil
}
