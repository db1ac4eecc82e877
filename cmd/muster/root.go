package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const (
	groupInventory = "inventory"
	groupReconcile = "reconcile"
	groupOperate   = "operate"
)

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "From Terraform state to configured, checked machines",
		Long: `muster reads Terraform or OpenTofu state, finds the machines, sorts them into
roles, and keeps them configured and checked.

Data goes to standard output and all else to standard error.
Exit codes: 0 done; 1 failed; 2 wrong usage or configuration; 3 held by a
guard, or waiting for the source; 4 compare or diff --exit-code found a difference.`,
		Example: `  terraform output -json | muster render > hosts.ini
  ansible-playbook -i "$(which muster)" site.yml
  muster serve -c /etc/muster`,
		Version:                    version(),
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		Args:                       cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unknownCommand(cmd, args[0])
			}
			return cmd.Help()
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("muster {{.Version}}\n")
	root.SetFlagErrorFunc(usageOf)

	flags := root.PersistentFlags()
	flags.StringVarP(&a.configPath, "config", "c", "", "configuration file or folder at this `path` ($MUSTER_CONFIG, else ./muster.hcl if present)")
	flags.StringVar(&a.pipelineName, "pipeline", "", "the `name` of one pipeline in the configuration folder")
	flags.StringVar(&a.workspace, "workspace", "", "the `name` of one Terraform workspace")
	flags.StringVar(&a.stateDirFlag, "state-dir", "", "`folder` of the journal ($MUSTER_STATE_DIR, else $STATE_DIRECTORY, else .muster beside the configuration)")
	completeFlag(root, "pipeline", a.completePipelines)
	completeFlag(root, "workspace", a.completeWorkspaces)

	addGroup(root, groupInventory, "Inventory:",
		newRenderCommand(a), readOnly(a, newHostsCommand(a)), readOnly(a, newExplainCommand(a)), newCompareCommand(a), newInitCommand(a))
	addGroup(root, groupReconcile, "Reconciling:",
		readOnly(a, newValidateCommand(a)), newFmtCommand(a), readOnly(a, newPlanCommand(a)), writing(a, newDiffCommand(a)),
		audited(newApplyCommand(a)), writing(a, audited(newAdoptCommand(a))), writing(a, newCheckCommand(a)), newServeCommand(a))
	addGroup(root, groupOperate, "Operating:",
		readOnly(a, newStatusCommand(a)), readOnly(a, newLogsCommand(a)), readOnly(a, newHistoryCommand(a)), readOnly(a, newResultCommand(a)),
		writing(a, audited(newApproveCommand(a))), writing(a, audited(newRetryCommand(a))), writing(a, audited(newCancelCommand(a))),
		writing(a, newPauseCommand(a)), writing(a, audited(newResumeCommand(a))), writing(a, audited(newDrainCommand(a))),
		writing(a, audited(newRunCommand(a))), writing(a, audited(newExecCommand(a))), writing(a, newShellCommand(a)), writing(a, newSSHCommand(a)),
		newTokenCommand(a), readOnly(a, newAuditCommand(a)))
	root.AddCommand(newGenerateCommand(), newLendCommand(a))
	addScriptProtocol(a, root)
	addCompatibility(a, root)
	return root
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		explainArguments(cmd)
		root.AddCommand(cmd)
	}
}

// explainArguments makes a complaint about a command's arguments a usage error.
func explainArguments(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return usageOf(cmd, err)
			}
			return nil
		}
	}
}

// noArguments replaces cobra.NoArgs, which calls an argument an unknown command.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments. Name a pipeline with --pipeline, and a state in a source block or MUSTER_SOURCE", cmd.Name())
	}
	return nil
}

// usageOf turns cobra's complaint about flags or arguments into a usage error.
func usageOf(cmd *cobra.Command, err error) error {
	return usagef("%w\nUsage: %s\nRun '%s --help' for more.", err, cmd.UseLine(), cmd.CommandPath())
}

func unknownCommand(root *cobra.Command, name string) error {
	hint := ""
	if similar := root.SuggestionsFor(name); len(similar) > 0 {
		hint = fmt.Sprintf("; did you mean %s?", strings.Join(similar, " or "))
	}
	return usagef("unknown command %q%s\nRun 'muster --help' for the list.", name, hint)
}
