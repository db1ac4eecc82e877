package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newResultCommand(a *app) *cobra.Command {
	var asJSON, structured bool
	cmd := &cobra.Command{
		Use:   "result STEP [HOST]",
		Short: "Print a step's last good result",
		Long: `Prints what the step wrote to standard output the last time that it passed.
A sensitive result is printed too: this is the one way to read it.`,
		Example: `  muster result admin_password
  muster result facts node-1 --structured | jq .kernel`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: byPosition(a.completeSteps, a.completeHosts, cobra.NoFileCompletions),
		RunE: func(_ *cobra.Command, args []string) error {
			reconcilers, err := a.openJournals()
			if err != nil {
				return err
			}
			r, err := pick(reconcilers, "has the step "+args[0], hasStep(args[0]))
			if err != nil {
				return err
			}
			result, err := r.Result(args[0], strings.Join(args[1:], ""))
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printJSON(result)
			case structured && result.Structured == nil:
				return fmt.Errorf("step %s has no structured result; it needs structured_result_file in its options", args[0])
			case structured || result.Result == "" && result.Structured != nil:
				return a.printJSON(result.Structured)
			case ui.IsTerminal(a.stdout):
				result.Result = ui.PrintableLines(result.Result)
			}
			_, err = fmt.Fprintln(a.stdout, strings.TrimSuffix(result.Result, "\n"))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {result, structured_result, sensitive}")
	cmd.Flags().BoolVar(&structured, "structured", false, "print the structured result")
	return cmd
}

func hasStep(name string) func(*agent.Reconciler) (bool, error) {
	return func(r *agent.Reconciler) (bool, error) {
		return r.Pipeline().Path == "" || r.Pipeline().Step(name) != nil, nil
	}
}
