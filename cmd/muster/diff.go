package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newDiffCommand(a *app) *cobra.Command {
	var options agent.DiffOptions
	var asJSON, exitCode bool
	cmd := &cobra.Command{
		Use:   "diff [STEP...]",
		Short: "Show what the playbooks would change on the hosts",
		Long: `Runs playbook steps in Ansible's check mode, and shows by host the tasks and the
lines of files that would change. With no STEP it takes the playbooks of the change
that is due, held or not. If none is due, it takes the drift block's steps, or else
those that run on update.

It never counts as applied. A task with check_mode: false really runs, and is named.
A playbook that fails in check mode gives exit code 1.`,
		Example: `  muster diff
  muster diff configure --limit web-1
  muster diff --exit-code --json`,
		ValidArgsFunction: a.completeSteps,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Steps = args
			ctx, release := interruptible(cmd.Context())
			defer release()
			r, err := a.openOne(stateFromStdin, a.showNotices)
			if err != nil {
				return err
			}
			diff, err := r.Diff(ctx, options)
			if err != nil {
				return err
			}
			if asJSON {
				err = a.printJSON(diff)
			} else {
				_, err = fmt.Fprint(a.stdout, ui.DiffText(ui.PaletteFor(a.stdout), titleOf(r), diff))
			}
			switch {
			case err != nil:
				return err
			case len(diff.Failures) > 0:
				return errors.New("the diff is not whole, since a playbook failed in check mode")
			case exitCode && wouldChange(diff):
				return errDifferent
			}
			return nil
		},
	}
	a.addLimitFlag(cmd, &options.Limit)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {hosts, changes, unjudged, ran, failures}")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 4 if anything would change, or a script is due")
	return cmd
}

// wouldChange counts a script that is due, unless the diff was asked about less.
func wouldChange(diff *agent.Diff) bool {
	return len(diff.Changes) > 0 || len(diff.Unpreviewed) > 0 && !diff.Partial
}

// showNotices is the observer of a command whose own output is data.
func (a *app) showNotices(event agent.Event) {
	a.showWarnings(event)
	if event.Kind == agent.Notice {
		a.tell("%s", event.Text)
	}
}
