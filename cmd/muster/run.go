package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

func newRunCommand(a *app) *cobra.Command {
	options := agent.RunOptions{AnyPlaybook: true}
	var assignments []string
	cmd := &cobra.Command{
		Use:   "run STEP | PLAYBOOK",
		Short: "Run one step, or a playbook, now",
		Long: `Starts a run with the event manual. It works during a pause and outside the window,
waits for a run that is under way, and is refused while a change is held. It applies
nothing: whatever was due is still due.

Ctrl-C stops the step. If muster is terminated, the step goes on, and the same command,
the next apply or the service picks it up.`,
		Example: `  muster run restart --limit web-1
  muster run configure --tags nginx -e version=1.26
  muster run ansible/rotate-keys.yml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeStepsOrFiles,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Step = args[0]
			if options.Vars, err = parseAssignments(assignments); err != nil {
				return err
			}
			collectBriskly()
			ctx, release := interruptible(cmd.Context())
			defer release()
			display := ui.StartProgress(a.stderr)
			defer display.Stop()
			r, err := a.openOne(stateFromStdin, display.Observe)
			if err != nil {
				return err
			}
			outcome, err := r.RunStep(ctx, options)
			if len(outcome.Runs) > 0 {
				display.PrintSummary(titleOf(r), outcome, err)
			}
			return err
		},
	}
	a.addLimitFlag(cmd, &options.Limit)
	cmd.Flags().StringSliceVarP(&options.Tags, "tags", "t", nil, "run only the tasks with these `tags`, in place of the step's")
	cmd.Flags().StringArrayVarP(&assignments, "extra-vars", "e", nil, "`NAME=VALUE`: an extra variable for a playbook, or an environment variable for a script")
	return cmd
}

func parseAssignments(assignments []string) (map[string]string, error) {
	vars := map[string]string{}
	for _, assignment := range assignments {
		name, value, found := strings.Cut(assignment, "=")
		if !found || strings.HasPrefix(name, "{") {
			return nil, usagef("-e takes NAME=VALUE, once for each variable; put files, lists and maps in the step's extra_vars")
		}
		vars[name] = value
	}
	return vars, nil
}

func (a *app) addLimitFlag(cmd *cobra.Command, limit *string) {
	cmd.Flags().VarP((*limitFlag)(limit), "limit", "l", "touch only the hosts that match this `pattern`")
	completeFlag(cmd, "limit", a.completePatterns)
}

// limitFlag refuses what would widen a run by mistake, such as a shell variable that is not set.
type limitFlag string

func (f *limitFlag) Set(pattern string) error {
	switch {
	case strings.TrimSpace(pattern) == "":
		return errors.New("it is empty; leave it out to take all of the step's hosts")
	case *f != "":
		return errors.New("it is given twice; join the patterns with a comma")
	}
	*f = limitFlag(pattern)
	return nil
}

func (f *limitFlag) String() string { return string(*f) }
func (*limitFlag) Type() string     { return "string" }

// completeStepsOrFiles leaves the argument to the shell once no step starts that way.
func (a *app) completeStepsOrFiles(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if names, directive := a.completeSteps(cmd, args, typed); len(names) > 0 {
		return names, directive
	}
	return completeFiles(cmd, args, typed)
}
