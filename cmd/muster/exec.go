package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newExecCommand(a *app) *cobra.Command {
	var options agent.ExecOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "exec PATTERN -- COMMAND [ARGUMENT...]",
		Short: "Run a command on some hosts, and compare what they say",
		Long: `Runs a program on each host that the pattern matches, and prints equal outputs once.
The arguments arrive unchanged, so a pipe or a variable needs sh -c. It exits 1 if the
command fails on any host.

It works at any time, also during a run, a pause or a hold, and the journal records it.
As with ssh, a command may go on after muster is stopped or loses the link.`,
		Example: `  muster exec nodes -- uname -r
  muster exec 'masters:!master-0' -- sudo systemctl is-active etcd
  muster exec all --json -- sh -c 'df -h / | tail -n 1'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("exec takes one pattern, then --, then the command")
			}
			return nil
		},
		ValidArgsFunction: byPosition(a.completePatterns, cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Parallel < 1 {
				return usagef("--parallel must be at least 1")
			}
			options.Pattern = args[0]
			options.Arguments = args[1:]
			ctx, release := interruptible(cmd.Context())
			defer release()
			r, err := a.openOne(stdinIsNoState, a.showWarnings)
			if err != nil {
				return err
			}
			execution, failure := r.Exec(ctx, options)
			if execution == nil {
				return failure
			}
			if asJSON {
				return cmp.Or(a.printJSON(execution), failure)
			}
			_, err = fmt.Fprint(a.stdout, ui.ExecText(ui.PaletteFor(a.stdout), execution))
			return cmp.Or(err, failure)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {hosts: [{name, exit_code, output}]}")
	cmd.Flags().IntVar(&options.Parallel, "parallel", 50, "work on this `number` of hosts at once")
	return cmd
}
