package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/wait"
)

const followInterval = 150 * time.Millisecond

type logsOptions struct {
	follow, list, asJSON bool
	filter               agent.LogFilter
}

func newLogsCommand(a *app) *cobra.Command {
	var options logsOptions
	cmd := &cobra.Command{
		Use:   "logs [RUN]",
		Short: "Print the output of a run",
		Long: `Prints what the steps of a run wrote, by default of the latest run. Secrets are
masked. A terminal gets colours; other control characters are shown as text.

Of a playbook, --host keeps that host's results under their plays and tasks, its
line of the recap, and errors that stopped the whole playbook.`,
		Example: `  muster logs -f
  muster logs 12 --host node-3 --step configure
  muster logs --runs`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.list && options.filter != (agent.LogFilter{}) {
				return usagef("--host and --step narrow one run's log, so they do not go with --runs")
			}
			reconcilers, err := a.openDespiteMistakes()
			if err != nil {
				return err
			}
			if options.list {
				return listRuns(cmd.Context(), a, reconcilers, options.asJSON)
			}
			id := ""
			if len(args) == 1 {
				id = args[0]
			}
			if options.follow && id == "" {
				if err := awaitRun(cmd.Context(), reconcilers); err != nil {
					return err
				}
			}
			r, run, err := findRun(reconcilers, id, options.filter)
			if err != nil {
				return err
			}
			return printLog(cmd.Context(), a, r, run, options)
		},
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "go on printing until the run ends")
	cmd.Flags().BoolVar(&options.list, "runs", false, "list the runs instead, with their times and causes")
	cmd.Flags().StringVar(&options.filter.Host, "host", "", "print only the lines of the host with this `name`")
	cmd.Flags().StringVar(&options.filter.Step, "step", "", "print only the lines of the step or check with this `name`")
	cmd.Flags().BoolVar(&options.asJSON, "json", false, "print each line as {step, host, text}")
	completeFlag(cmd, "host", a.completeHosts)
	completeFlag(cmd, "step", a.completeStages)
	return cmd
}

// findRun gives the run with that ID, or with no ID the latest run of all. Each
// pipeline numbers its own runs, so an ID can be ambiguous. A pipeline that does not
// know the filter's host or step is passed over.
func findRun(reconcilers []*agent.Reconciler, id string, filter agent.LogFilter) (*agent.Reconciler, *agent.Run, error) {
	var (
		owners   []target
		owner    *agent.Reconciler
		latest   *agent.Run
		notFound error
		misfit   error
	)
	for _, r := range reconcilers {
		run, err := r.Run(id)
		if errors.Is(err, agent.ErrNotFound) {
			notFound = err
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		if filter != (agent.LogFilter{}) {
			err := r.CheckLogFilter(run.ID, filter)
			if errors.Is(err, agent.ErrNotFound) {
				misfit = usagef("%s: %w", titleOf(r), err)
				continue
			}
			if err != nil {
				return nil, nil, err
			}
		}
		owners = append(owners, target{r.Pipeline(), r.Workspace()})
		if latest == nil || run.Started.After(latest.Started) {
			owner = r
			latest = run
		}
	}
	switch {
	case latest == nil:
		return nil, nil, cmp.Or(misfit, notFound)
	case id != "" && len(owners) > 1:
		return nil, nil, ambiguous(owners)
	}
	return owner, latest, nil
}

// awaitRun is for someone who follows a service that has yet to start one.
func awaitRun(ctx context.Context, reconcilers []*agent.Reconciler) error {
	for {
		_, _, err := findRun(reconcilers, "", agent.LogFilter{})
		if !errors.Is(err, agent.ErrNotFound) || !slices.ContainsFunc(reconcilers, isServed) {
			return err
		}
		if err := wait.Sleep(ctx, followInterval); err != nil {
			return err
		}
	}
}

func isServed(r *agent.Reconciler) bool {
	status, err := r.Status()
	return err == nil && status.Served
}

func printLog(ctx context.Context, a *app, r *agent.Reconciler, run *agent.Run, options logsOptions) error {
	a.tell("%s: run %s", titleOf(r), run.ID)
	out := bufio.NewWriter(a.stdout)
	output := &ui.Output{Colours: ui.PaletteFor(a.stdout)}
	encoder := json.NewEncoder(out)
	log := r.ReadLog(run.ID, options.filter, 0)
	var last *agent.LogLine
	for {
		// The run's result was read before this page. So if the run had ended, an
		// empty page is the end of its log.
		lines, err := log.Next()
		if err != nil {
			return err
		}
		for _, line := range lines {
			if !options.asJSON {
				fmt.Fprintln(out, output.Line(line))
				continue
			}
			if err := encoder.Encode(line); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if len(lines) > 0 {
			last = &lines[len(lines)-1]
			continue
		}
		if !options.follow || run.Result != agent.ResultRunning {
			a.endLog(run, last, options)
			return nil
		}
		if err := wait.Sleep(ctx, followInterval); err != nil {
			return err
		}
		run, err = r.Run(run.ID)
		if err != nil {
			return err
		}
	}
}

// endLog follows the log's last line, which is nil if there was none.
func (a *app) endLog(run *agent.Run, last *agent.LogLine, options logsOptions) {
	if last == nil && options.filter != (agent.LogFilter{}) {
		a.tell("This run has no such lines.")
	}
	ending := *run
	if last != nil && last.Note && !options.asJSON && strings.HasSuffix(run.Error, last.Text) {
		// The log has just given the error.
		ending.Error = ""
	}
	fmt.Fprintln(a.stderr, ui.RunEnding(ui.PaletteFor(a.stderr), &ending))
}

func listRuns(ctx context.Context, a *app, reconcilers []*agent.Reconciler, asJSON bool) error {
	type entry struct {
		Pipeline  string `json:"pipeline"`
		Workspace string `json:"workspace"`
		*agent.Run
	}
	entries := []entry{}
	err := forEach(ctx, reconcilers, func(r *agent.Reconciler) error {
		runs, err := r.Runs()
		for _, run := range runs {
			entries = append(entries, entry{r.Name(), r.Workspace(), run})
			if !asJSON {
				fmt.Fprint(a.stdout, ui.RunEntry(ui.PaletteFor(a.stdout), titleOf(r), run))
			}
		}
		return err
	})
	if err == nil && asJSON {
		return a.printJSON(map[string]any{"runs": entries})
	}
	return err
}
