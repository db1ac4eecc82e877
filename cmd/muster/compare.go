package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

// errDifferent gives exit code 4. The command has printed the differences.
var errDifferent = errors.New("there is a difference")

type compareOptions struct {
	inspectOptions
	desired.CompareOptions
}

func newCompareCommand(a *app) *cobra.Command {
	var options compareOptions
	cmd := &cobra.Command{
		Use:   "compare INVENTORY [SOURCE...]",
		Short: "Show how the inventory in use today differs from muster's",
		Long: `Show how the inventory in use today differs from the one that render gives, in
hosts, groups and variables, and print the blocks that would close the gap.

INVENTORY is a file, a folder or a plugin's file. ansible-inventory reads it, so
a plugin or a script there runs as it does today. No host is connected to, no
configuration is changed, and secrets are masked.

The exit code is 0 with no difference, 4 with one, and 1 if Ansible could not
read the whole inventory.`,
		Example: `  muster compare inventory/hosts.ini
  muster compare inventories/pro ../terraform
  muster compare --ignore-var 'ec2_*' --ignore-order aws_ec2.yml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("compare needs the inventory that is in use today: a file, a folder or a plugin's file")
			}
			options.Path = args[0]
			return runCompare(cmd.Context(), a, options, args[1:])
		},
	}
	options.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Template, "template", "", "lay muster's inventory out by this `file`, as render does")
	flags.BoolVar(&options.NoJump, "no-jump", false, "leave muster's routes out, as for use on the bastion")
	flags.StringSliceVar(&options.Ignore.Variables, "ignore-var", nil, "accept differences in the variables with these `names`, in which * is any text")
	flags.StringSliceVar(&options.Ignore.Groups, "ignore-group", nil, "accept differences in the groups with these `names`")
	flags.BoolVar(&options.Ignore.Order, "ignore-order", false, "accept another order of a group's hosts")
	return cmd
}

func runCompare(ctx context.Context, a *app, options compareOptions, sources []string) error {
	if _, err := os.Stat(options.Path); err != nil {
		return usagef("%v; name the inventory that Ansible is given today", err)
	}
	if err := options.Ignore.Check(); err != nil {
		return usageError{err}
	}
	t, err := a.targetToRead()
	if err != nil {
		return err
	}
	reader, err := desired.Open(t.pipeline, desired.Options{
		Workspace: t.workspace, Sources: sources, Overrides: &options.Overrides, Stdin: a.stdin, Piped: true, Survey: true,
		Keep: desired.KeepForCompare(),
	})
	if err != nil {
		return err
	}
	state, err := reader.Read(ctx)
	if err != nil {
		return err
	}
	// The comparison has a temporary folder with secrets to remove.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	report, err := state.Compare(ctx, options.CompareOptions)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.warn(warning)
	}
	if options.json {
		err = a.printJSON(report)
	} else {
		_, err = io.WriteString(a.stdout, ui.Comparison(report, ui.PaletteFor(a.stdout)))
	}
	if err == nil && len(report.Differences) > 0 {
		return errDifferent
	}
	return err
}
