package agent

import (
	"context"
	"io"
	"time"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory"
)

// Status reads the journal, and connects to nothing.
func (r *Reconciler) Status() (*Status, error) {
	status, err := r.engine.Status()
	if err != nil {
		return nil, err
	}
	view := viewStatus(status, r.Name(), r.Workspace())
	view.addTimes(status, r.pipeline, time.Now())
	view.addCode(status, r.pipeline.Promotion)
	return view, nil
}

// Plan says what an apply would do, and connects to the source alone. Given a
// Terraform plan, it says what would follow once that has been applied.
func (r *Reconciler) Plan(ctx context.Context, terraformPlan io.Reader) (*Preview, error) {
	if terraformPlan == nil {
		return r.PlanAll(ctx, nil)
	}
	return r.PlanAll(ctx, []io.Reader{terraformPlan})
}

// PlanAll is Plan for any number of Terraform plans, each of another source or unit. With
// an empty journal they are compared with the present state. They cause no write to the journal.
func (r *Reconciler) PlanAll(ctx context.Context, terraformPlans []io.Reader) (*Preview, error) {
	if len(terraformPlans) == 0 {
		return viewPreview(r.engine.Plan(ctx))
	}
	return viewPreview(r.engine.Foresee(ctx, terraformPlans))
}

// Leaving names the live hosts that a Terraform plan would destroy or replace.
func (r *Reconciler) Leaving(ctx context.Context, terraformPlan io.Reader) ([]string, error) {
	return r.engine.Leaving(ctx, terraformPlan)
}

// Runs lists the runs and the commands of Exec that the journal keeps, the newest first.
func (r *Reconciler) Runs() ([]*Run, error) {
	stored, err := r.engine.Runs()
	if err != nil {
		return nil, err
	}
	runs := []*Run{}
	for _, run := range stored {
		runs = append(runs, viewRun(run))
	}
	return runs, nil
}

// Run returns one run, or with an empty id the latest.
func (r *Reconciler) Run(id string) (*Run, error) {
	run, err := r.engine.FindRun(id)
	return viewRun(run), err
}

// Log returns a bounded page of a run's log from a byte offset, and the offset
// of the next page. At the end there are no lines.
func (r *Reconciler) Log(id string, offset int64) (lines []LogLine, next int64, err error) {
	run, err := r.engine.FindRun(id)
	if err != nil {
		return nil, offset, err
	}
	stored, next, err := r.engine.ReadLog(run.ID, max(offset, 0))
	for _, line := range stored {
		lines = append(lines, viewLogLine(line))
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
	result, secret, err := r.engine.FindResult(step, host)
	if err != nil {
		return nil, err
	}
	return &StepResult{Result: result.Stdout, Structured: result.Structured, Sensitive: secret}, nil
}

// Applied returns the inventory that is applied, or nil if none is. The journal
// has no secrets, so variables that hold one are left out.
func (r *Reconciler) Applied() (*inventory.Inventory, error) { return r.engine.Applied() }

// Inventory returns the desired inventory, secrets included. While the source
// is busy or down, that is the last one read.
func (r *Reconciler) Inventory(ctx context.Context) (*inventory.Inventory, error) {
	return r.engine.Inventory(ctx)
}

// Document is Inventory with the routes and logins that the steps use, ready to
// be encoded in one of format.Names.
func (r *Reconciler) Document(ctx context.Context, format string) (*desired.Document, error) {
	return r.engine.Document(ctx, format)
}

// AppliedDocument is Document for the inventory that Applied returns, or nil.
func (r *Reconciler) AppliedDocument(ctx context.Context, format string) (*desired.Document, error) {
	return r.engine.AppliedDocument(ctx, format)
}

// KnownHosts gives the pinned host keys as a known_hosts file. It reads no state.
func (r *Reconciler) KnownHosts() ([]byte, error) { return r.engine.KnownHosts() }
