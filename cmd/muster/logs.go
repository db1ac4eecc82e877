package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/internal/wait"
)

const followInterval = 150 * time.Millisecond

type logsOptions struct{ follow, list, asJSON bool }

func newLogsCommand(a *app) *cobra.Command {
	var options logsOptions
	cmd := &cobra.Command{
		Use:   "logs [RUN]",
		Short: "Print the output of a run",
		Long: `Prints what the steps of a run wrote, by default of the latest run. Secrets are
masked, and control characters are shown as text.`,
		Example: `  muster logs -f
  muster logs --runs`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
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
			r, run, err := findRun(reconcilers, id)
			if err != nil && options.follow && id == "" {
				r, run, err = awaitRun(cmd.Context(), reconcilers)
			}
			if err != nil {
				return err
			}
			return printLog(cmd.Context(), a, r, run, options)
		},
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "go on printing until the run ends")
	cmd.Flags().BoolVar(&options.list, "runs", false, "list the runs in the journal instead")
	cmd.Flags().BoolVar(&options.asJSON, "json", false, "print each line as {step, host, text}")
	return cmd
}

// findRun gives the run with that ID, or with no ID the latest run of all. Each
// pipeline numbers its own runs, so an ID can be ambiguous.
func findRun(reconcilers []*agent.Reconciler, id string) (*agent.Reconciler, *agent.Run, error) {
	var (
		owners   []target
		owner    *agent.Reconciler
		latest   *agent.Run
		notFound error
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
		owners = append(owners, target{r.Pipeline(), r.Workspace()})
		if latest == nil || run.Started.After(latest.Started) {
			owner = r
			latest = run
		}
	}
	switch {
	case latest == nil:
		return nil, nil, notFound
	case id != "" && len(owners) > 1:
		return nil, nil, ambiguous(owners)
	}
	return owner, latest, nil
}

// awaitRun is findRun for someone who follows a service that has yet to start one.
func awaitRun(ctx context.Context, reconcilers []*agent.Reconciler) (*agent.Reconciler, *agent.Run, error) {
	for {
		owner, run, err := findRun(reconcilers, "")
		if !errors.Is(err, agent.ErrNotFound) || !slices.ContainsFunc(reconcilers, isServed) {
			return owner, run, err
		}
		if err := wait.Sleep(ctx, followInterval); err != nil {
			return nil, nil, err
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
	colours := ui.PaletteFor(a.stdout)
	encoder := json.NewEncoder(out)
	for offset := int64(0); ; {
		// The run's result was read before this page. So if the run had ended, an
		// empty page is the end of its log.
		lines, next, err := r.Log(run.ID, offset)
		if err != nil {
			return err
		}
		for _, line := range lines {
			if !options.asJSON {
				fmt.Fprintln(out, ui.LogLine(colours, line))
				continue
			}
			if err := encoder.Encode(line); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if next > offset {
			offset = next
			continue
		}
		if !options.follow || run.Result != agent.ResultRunning {
			fmt.Fprintln(a.stderr, ui.RunEnding(ui.PaletteFor(a.stderr), run))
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
				fmt.Fprintf(a.stdout, "%s  %s\n", ui.PrintableLine(titleOf(r)), ui.RunTitle(ui.PaletteFor(a.stdout), run))
			}
		}
		return err
	})
	if err == nil && asJSON {
		return a.printJSON(map[string]any{"runs": entries})
	}
	return err
}
