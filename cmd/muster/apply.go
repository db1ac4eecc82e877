package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/ui"
)

type applyOptions struct {
	agent.ApplyOptions
	asJSON  bool
	reports []string
}

func newApplyCommand(a *app) *cobra.Command {
	var options applyOptions
	cmd := writing(a, &cobra.Command{
		Use:   "apply",
		Short: "Run the steps that the state's changes call for, then the checks",
		Long: `Reconciles once, in the foreground: reads the state, pushes the inventory, and
runs the steps and checks. The checks run even when no step does. After a failure
it resumes at the failed step. Workspaces are taken in turn, and one that fails
does not stop the next.

Ctrl-C stops the running step. If muster is terminated or loses its connection,
the step goes on, and the next apply picks it up.

--json and --report give the outcome by step and host, however the apply ends.
Its result is passed, failed, cancelled, unfinished, held or waiting.`,
		Example: `  terraform apply && muster apply
  muster apply --workspace pro --wait 10m
  muster apply --force
  muster apply --report junit=muster.xml --report markdown="$GITHUB_STEP_SUMMARY"`,
		Args: noArguments,
	})
	// The reports come first: they are the caller's files, and borrowing may change the user and the folder, or fail.
	borrow := cmd.PreRunE
	cmd.PreRunE = nil
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := a.openReports(options.reports, options.asJSON)
		if err == nil {
			err = borrow(cmd, args)
		}
		var outcomes []report.Outcome
		if err == nil {
			outcomes, err = runApply(cmd.Context(), a, options)
		}
		result := report.Summarise(outcomes)
		if len(outcomes) == 0 {
			result = report.Stopped(report.Failed, err.Error())
		}
		return alongside(err, a.publish(result, files, options.asJSON))
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "run the update steps on all hosts")
	cmd.Flags().BoolVar(&options.ExpectApplied, "expect-applied", false, "exit 3 rather than fire create, as when the journal was lost")
	cmd.Flags().DurationVar(&options.Wait, "wait", 0, "wait this long for a locked or changing state, rather than exit 3")
	cmd.Flags().BoolVar(&options.asJSON, "json", false, "print {result, pipelines: [{name, workspace, result, reason, held, runs, checks}]}")
	cmd.Flags().StringArrayVar(&options.reports, "report", nil, "write the outcome as `FORMAT=FILE`, with junit or markdown; may be repeated")
	return cmd
}

// runApply gives an outcome for every workspace, or else none and an error.
func runApply(ctx context.Context, a *app, options applyOptions) (outcomes []report.Outcome, err error) {
	if options.Wait < 0 {
		return nil, usagef("--wait cannot be negative")
	}
	err = a.withProgress(ctx, func(ctx context.Context, display *ui.Progress, reconcilers []*agent.Reconciler) error {
		err := forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
			done, err := r.Apply(ctx, options.ApplyOptions)
			display.PrintSummary(titleOf(r), done, err)
			// Only the journal knows of hosts that earlier runs left pending.
			status, unreadable := r.Status()
			if unreadable != nil {
				status = bareStatus(r)
			}
			err = cmp.Or(err, unreadable)
			outcomes = append(outcomes, report.OutcomeOf(status, done, err, context.Cause(ctx)))
			return err
		})
		for _, unreached := range reconcilers[len(outcomes):] {
			why := errors.New("not started, since muster was stopped before its turn")
			outcomes = append(outcomes, report.OutcomeOf(bareStatus(unreached), agent.Outcome{}, why, context.Cause(ctx)))
		}
		return err
	})
	return outcomes, err
}

func bareStatus(r *agent.Reconciler) *agent.Status {
	return &agent.Status{Name: r.Name(), Workspace: r.Workspace()}
}

// publish writes every report that it can.
func (a *app) publish(result report.Apply, files []*reportFile, asJSON bool) (err error) {
	for _, file := range files {
		err = alongside(err, file.finish(result))
	}
	a.annotate(result.Annotations())
	if asJSON {
		err = alongside(err, a.printJSON(result))
	}
	return err
}

// alongside joins two errors, either of which may be nil, so that a hold hides no failure.
func alongside(first, second error) error {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	return severalErrors{first, second}
}
