package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newApproveCommand(a *app) *cobra.Command {
	var sameMachine bool
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Let the held change run",
		Long: `Records approval of the change that a guard holds. The service then runs it, or
else the next apply does. The approval covers that one change.

The ID, which plan and status show, makes sure that the change is still the one
that you reviewed: a stale ID fails.

A host that is held for a new host key is taken for a new machine, and gets the
steps of a replacement. If only its key has changed, add --same-machine.`,
		Example: `  muster plan
  muster approve --reason "ticket 4711" && muster apply`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id := strings.Join(args, "")
			reconcilers, err := a.openAll(stateFromStdin, a.showWarnings)
			if err != nil {
				return err
			}
			r, err := pick(reconcilers, strings.TrimSpace("has a held change "+id), func(r *agent.Reconciler) (bool, error) {
				// The journal knows a hold only once apply or serve has met it, so plan is
				// asked too. If a source is down, the other workspaces can still be chosen.
				status, err := r.Status()
				if err != nil {
					return false, err
				}
				isWanted := func(hold *agent.Hold) bool { return hold != nil && (id == "" || hold.ID == id) }
				if isWanted(status.Held) {
					return true, nil
				}
				preview, unreadable := r.Plan(cmd.Context(), nil)
				return unreadable == nil && isWanted(preview.Held), nil
			})
			if err != nil {
				return err
			}
			approve := r.Approve
			if sameMachine {
				approve = r.ApproveSameMachine
			}
			hold, err := approve(cmd.Context(), id)
			if err != nil {
				return err
			}
			// A hold on keys that an earlier release stored offers no such choice.
			if guard := hold.Guards[0]; guard.Name == "host_key" && strings.Contains(guard.Reason, "--same-machine") {
				a.tell("%s: %s", titleOf(r), keyChoice(sameMachine))
			}
			a.tell("%s: approved %s (%s).\n%s", titleOf(r), hold.ID, ui.GuardReasons(hold), nextStepAdvice(r, hold))
			return nil
		},
	}
	cmd.Flags().BoolVar(&sameMachine, "same-machine", false, "trust new host keys, and replace no host")
	return cmd
}

func nextStepAdvice(r *agent.Reconciler, hold *agent.Hold) string {
	if hold.Forced {
		return "Run 'muster apply --force' to carry it out."
	}
	if status, err := r.Status(); err == nil && status.Pause != nil {
		return "The pipeline is paused, so it runs only after 'muster resume'."
	}
	if isServed(r) {
		return "The service will take it from here; follow it with 'muster logs -f'."
	}
	return "Run 'muster apply' to carry it out."
}

func keyChoice(sameMachine bool) string {
	if sameMachine {
		return "each host counts as the same machine, so no step runs for it."
	}
	return "each host counts as replaced, so the remove and add steps run for it."
}
