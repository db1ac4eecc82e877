package main

import (
	"strings"

	"github.com/spf13/cobra"
)

func newSSHCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh HOST [COMMAND...]",
		Short: "Log in to a host, by its route",
		Long: `Opens a shell on a host of the inventory, or runs a command there, with the
route, user, key and pinned host key that the steps use. The exit code is the
command's.

muster's own flags go before the command.`,
		Example: `  muster ssh master-0
  muster ssh --workspace pro node-3 journalctl -u kubelet -n 50`,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := cobra.MinimumNArgs(1)(cmd, args); err != nil {
				return err
			}
			// Parsing stopped at the host, so that the command keeps its own flags. This second
			// pass takes those of muster's that follow the host, before the service is looked for.
			return cmd.Flags().Parse(args[1:])
		},
		ValidArgsFunction: byPosition(a.completeHosts, cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.openOne(stdinIsNoState, a.showWarnings)
			if err != nil {
				return err
			}
			code, err := r.Shell(cmd.Context(), args[0], strings.Join(cmd.Flags().Args(), " "), a.stdin, a.stdout, a.stderr)
			if err == nil && code != 0 {
				return remoteExit(code)
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
