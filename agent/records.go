package agent

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// Runs lists the runs that the journal keeps, the newest first.
func (r *Reconciler) Runs() ([]*Run, error) {
	ids, err := r.journal.RunIDs()
	if err != nil {
		return nil, err
	}
	runs := []*Run{}
	for _, id := range ids {
		run, err := r.journal.Run(id)
		if err != nil {
			return nil, err
		}
		if run != nil {
			runs = append(runs, viewRun(run))
		}
	}
	return runs, nil
}

// Run returns one run, or with an empty id the latest.
func (r *Reconciler) Run(id string) (*Run, error) {
	run, err := r.findRun(id)
	if err != nil {
		return nil, err
	}
	return viewRun(run), nil
}

func (r *Reconciler) findRun(id string) (run *journal.Run, err error) {
	missing := "nothing has run yet"
	if id == "" {
		run, err = r.journal.Latest(nil)
	} else {
		run, err = r.journal.Run(id)
		missing = fmt.Sprintf("the journal has no run %q; `muster status` names the latest", inventory.Printable(id))
	}
	if run == nil && err == nil {
		err = refusal{ErrNotFound, missing}
	}
	return run, err
}

// Log returns a bounded page of a run's log from a byte offset, and the offset
// of the next page. At the end there are no lines.
func (r *Reconciler) Log(id string, offset int64) (lines []LogLine, next int64, err error) {
	run, err := r.findRun(id)
	if err != nil {
		return nil, offset, err
	}
	stored, next, err := r.journal.ReadLog(run.ID, max(offset, 0))
	for _, line := range stored {
		lines = append(lines, LogLine{Step: line.Step, Host: line.Host, Text: line.Text, Note: line.Stream == ""})
	}
	return lines, next, err
}

// StepResult is a step's last good result.
type StepResult struct {
	Result     string `json:"result"`
	Structured any    `json:"structured_result"`
	Sensitive  bool   `json:"sensitive"`
}

// Result returns a step's last good result on a host, sensitive or not. With no
// host it is what step.NAME.result is: the only one, or the first host's.
func (r *Reconciler) Result(step, host string) (*StepResult, error) {
	stored, err := r.journal.Results()
	if err != nil {
		return nil, err
	}
	record, err := r.journal.Record()
	if err != nil {
		return nil, err
	}
	results := stored[step]
	switch {
	case results == nil && r.pipeline.Step(step) == nil:
		return nil, refusal{ErrNotFound, fmt.Sprintf("there is no step %q in %s", step, r.Name())}
	case results == nil || len(results.Hosts) == 0:
		return nil, refusal{ErrNotFound, fmt.Sprintf("step %q has no result: it has not passed yet, or has store_result = false", step)}
	}
	result, found := results.Hosts[host]
	if host == "" {
		result, found = leadingResult(results, record.Inventory())
	}
	if !found {
		places := slices.SortedFunc(maps.Keys(results.Hosts), inventory.NaturalCompare)
		if places[0] == nowhere {
			return nil, refusal{ErrNotFound, fmt.Sprintf("step %q runs on no host; leave the host out", step)}
		}
		return nil, refusal{ErrNotFound, fmt.Sprintf("step %q has no result on %q, only on %s", step, host, plan.Summarise(places))}
	}
	return &StepResult{result.Stdout, result.Structured, results.Secret()}, nil
}

// Applied returns the inventory that is applied, or nil if none is. The journal
// has no secrets, so variables that hold one are left out.
func (r *Reconciler) Applied() (*inventory.Inventory, error) {
	record, err := r.journal.Record()
	if err != nil || record.Time.IsZero() {
		return nil, err
	}
	var unfinished []string
	for _, member := range record.Members {
		if !member.Applied {
			unfinished = append(unfinished, member.Host.Name)
		}
	}
	return (&journal.Key{}).Unseal(plan.Without(record.Inventory(), unfinished), &inventory.Inventory{}), nil
}

// Inventory returns the desired inventory, secrets included. While the source
// is busy or down, that is the last one read.
func (r *Reconciler) Inventory(ctx context.Context) (*inventory.Inventory, error) {
	if s := r.latest.Load(); s != nil {
		return s.built.Inventory, nil
	}
	state, err := r.reader.Read(ctx)
	if err != nil {
		if applied, _ := r.Applied(); applied != nil {
			return applied, nil
		}
		return nil, err
	}
	s, err := r.survey(state, surveyOptions{readOnly: true})
	if err != nil {
		return nil, err
	}
	return s.built.Inventory, nil
}

// Shell runs a command on a host, or a login shell when that is empty, and
// returns its exit code.
func (r *Reconciler) Shell(ctx context.Context, name, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	record, err := r.journal.Record()
	if err != nil {
		return 0, err
	}
	state, err := r.reader.Read(ctx)
	if err != nil {
		return 0, err
	}
	built, err := state.Build(desired.BuildOptions{Applied: record.Inventory()})
	if err != nil {
		return 0, err
	}
	host := built.Inventory.Host(name)
	if host == nil {
		return 0, noSuchHost(name)
	}
	sess, err := r.openSession(built, built.Inventory)
	if err != nil {
		return 0, err
	}
	defer sess.close()
	return sess.Shell(ctx, host, command, stdin, stdout, stderr)
}
