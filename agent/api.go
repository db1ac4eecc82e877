// Package agent is the reconcile loop: it compares the desired inventory with
// what is applied, runs the steps that the difference calls for, and keeps the
// journal.
package agent

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// Options are what a Reconciler takes from its process.
type Options struct {
	StateDir string
	// Sources replaces the configuration's sources, and "-" reads Stdin.
	Sources []string
	Stdin   io.Reader
	Log     *slog.Logger
	// Observe is called from many goroutines and must not block for long.
	Observe func(Event)
}

// ErrCancelled, as the cause of a context, stops the running step. A context
// that ends for any other cause leaves the step running, to be reattached.
var ErrCancelled = provision.ErrCancelled

// Reconciler keeps one workspace of one pipeline. It is safe for concurrent use.
type Reconciler struct{}

// ApplyOptions are apply's flags.
type ApplyOptions struct {
	Force, ExpectApplied bool
	Wait                 time.Duration
}

// Outcome is what an apply did.
type Outcome struct {
	// Runs is empty when nothing had changed, and only the checks ran.
	Runs []*Run
	// Checks are the checks that ran outside any run.
	Checks []RunStep
	// Delegated is set when the request was left for `muster serve`.
	Delegated bool
}

func Open(p *config.Pipeline, workspace string, options Options) (*Reconciler, error) {
	return nil, nil
}
func (r *Reconciler) Name() string               { return "" }
func (r *Reconciler) Workspace() string          { return "" }
func (r *Reconciler) Pipeline() *config.Pipeline { return nil }
func (r *Reconciler) Plan(ctx context.Context, terraformPlan io.Reader) (*Preview, error) {
	return nil, nil
}
func (r *Reconciler) Apply(ctx context.Context, options ApplyOptions) (Outcome, error) {
	return Outcome{}, nil
}
func (r *Reconciler) Retry(ctx context.Context) (Outcome, error)   { return Outcome{}, nil }
func (r *Reconciler) Adopt(ctx context.Context) (*Applied, error)  { return nil, nil }
func (r *Reconciler) Check(ctx context.Context) ([]RunStep, error) { return nil, nil }
func (r *Reconciler) Leaving(ctx context.Context, terraformPlan io.Reader) ([]string, error) {
	return nil, nil
}
func (r *Reconciler) Drain(ctx context.Context, hosts []string) (Outcome, error) {
	return Outcome{}, nil
}
func (r *Reconciler) Undrain(ctx context.Context, hosts []string) error     { return nil }
func (r *Reconciler) Approve(ctx context.Context, id string) (*Hold, error) { return nil, nil }
func (r *Reconciler) Cancel(ctx context.Context) (*Run, error)              { return nil, nil }
func (r *Reconciler) Pause() error                                          { return nil }
func (r *Reconciler) Resume() error                                         { return nil }
func (r *Reconciler) Poke()                                                 {}
func (r *Reconciler) Status() (*Status, error)                              { return nil, nil }
func (r *Reconciler) Hosts() ([]HostStatus, error)                          { return nil, nil }
func (r *Reconciler) Runs() ([]*Run, error)                                 { return nil, nil }
func (r *Reconciler) Run(id string) (*Run, error)                           { return nil, nil }
func (r *Reconciler) Log(id string, offset int64) (lines []LogLine, next int64, err error) {
	return nil, 0, nil
}
func (r *Reconciler) Result(step, host string) (*StepResult, error)               { return nil, nil }
func (r *Reconciler) Applied() (*inventory.Inventory, error)                      { return nil, nil }
func (r *Reconciler) Inventory(ctx context.Context) (*inventory.Inventory, error) { return nil, nil }
func (r *Reconciler) Shell(ctx context.Context, host, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return 0, nil
}

// StepResult is a step's last good result.
type StepResult struct {
	Result     string `json:"result"`
	Structured any    `json:"structured_result"`
	Sensitive  bool   `json:"sensitive"`
}

// Service keeps many pipelines, each on its own.
type Service struct{}

func NewService(reconcilers []*Reconciler) *Service { return nil }
func (s *Service) Run(ctx context.Context) error    { return nil }
func (s *Service) Reload(reconcilers []*Reconciler) {}
func (s *Service) Reconcilers() []*Reconciler       { return nil }
func (s *Service) Ready() <-chan struct{}           { return nil }
func (s *Service) Alive() bool                      { return false }
