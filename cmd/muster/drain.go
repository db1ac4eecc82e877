package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/textfile"
)

func newDrainCommand(a *app) *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "drain HOST... | PLAN.json",
		Short: "Run the drain steps on hosts that are about to go",
		Long: `Lets hosts leave the cluster while they are still alive. Name them, or give a
Terraform plan in JSON (- is standard input) to drain each host that it destroys
or replaces.

Drained hosts are left out of steps and checks from then on, and the remove steps
see host.drained. --undo takes that back, and runs nothing.`,
		Example: `  muster drain node-3
  terraform show -json tfplan > plan.json
  muster drain plan.json && terraform apply tfplan`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			// When no host fits, the shell offers files, for a plan.
			hosts, _ := a.completeHosts(cmd, args, typed)
			return hosts, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runDrain(cmd.Context(), a, args, undo) },
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "count the hosts as members again")
	return cmd
}

func runDrain(ctx context.Context, a *app, hosts []string, undo bool) error {
	fromPlan := slices.ContainsFunc(hosts, namesPlan)
	if fromPlan && len(hosts) > 1 {
		return usagef("give drain either hosts or one plan")
	}
	ctx, release := interruptible(ctx)
	defer release()
	display := ui.StartProgress(a.stderr)
	defer display.Stop()
	r, err := a.openOne(stdinUse(!fromPlan), display.Observe)
	if err != nil {
		return err
	}
	if fromPlan {
		terraformPlan, err := a.openPlan(hosts[0])
		if err != nil {
			return err
		}
		defer terraformPlan.Close()
		hosts, err = r.Leaving(ctx, terraformPlan)
		if err != nil {
			return err
		}
		if len(hosts) == 0 {
			display.Print("The plan destroys no host, so there is nothing to drain.")
			return nil
		}
	}
	if undo {
		if err := r.Undrain(ctx, hosts); err != nil {
			return err
		}
		display.Print("No longer drained: " + ui.SomeOf(hosts) + ".")
		return nil
	}
	outcome, err := r.Drain(ctx, hosts)
	if len(outcome.Runs) > 0 || outcome.Delegated {
		display.PrintSummary(titleOf(r), outcome, err)
	}
	if err == nil && !outcome.Delegated {
		display.Print("Drained: " + ui.SomeOf(hosts) + ".")
	}
	return err
}

// namesPlan tells a plan from a host. A file that merely shares a host's name,
// such as its key, is no plan unless it holds JSON or Terraform's zip.
func namesPlan(arg string) bool {
	if arg == "-" || strings.HasSuffix(arg, ".json") || strings.Contains(arg, "/") {
		return true
	}
	content, _ := os.ReadFile(arg)
	if text, err := textfile.Decode(arg, content); err == nil {
		content = text
	}
	head := string(content[:min(len(content), 256)])
	return strings.Contains(head, `"format_version"`) || strings.HasPrefix(head, "PK")
}
