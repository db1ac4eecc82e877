// Package reconcile has the operations on one pipeline: Apply, Drain, Repair, RunErrand,
// RunDue, Diff, Cancel, Adopt, Approve and Retry. Each is a function that lists what it does.
//
// An operation reports what it decided in a Result. Its error is for a failure to
// read, write or connect, and for a request that does not fit.
package reconcile

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
)

// Source is a pipeline's state. desired.Reader describes the methods.
type Source interface {
	Read(ctx context.Context) (*desired.State, error)
	Settled(ctx context.Context) (*desired.State, error)
	Await(ctx context.Context, limit time.Duration, report func(*desired.WaitError)) (*desired.State, error)
	Foresee(ctx context.Context, terraformPlans []io.Reader) (*desired.Foresight, error)
	Locations() []string
	PokeOnly() bool
}

// Hosts is the connections to a pipeline's machines. hosts.Session describes the methods.
type Hosts interface {
	run.Hosts
	journal.Bastion
	LockBastion(ctx context.Context, patient bool) (hosts.BastionLock, error)
	Follow(routing route.Input, inv *inventory.Inventory) bool
	Verify(ctx context.Context, hosts []*inventory.Host) error
	CheckRunner(ctx context.Context, stage *config.Stage) error
	Confirm(ctx context.Context, hosts []*inventory.Host) (hosts.Confirmation, error)
	Shell(ctx context.Context, host *inventory.Host, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error)
	Exec(ctx context.Context, host *inventory.Host, arguments []string, output io.Writer) (int, error)
	Workbench(ctx context.Context, inv *inventory.Inventory, project string) (*hosts.Workbench, error)
	StageIn(staging hosts.Staging)
	Close() error
}

// Options are what an Engine works with. All are required.
type Options struct {
	Pipeline  *config.Pipeline
	Workspace string
	StateDir  string
	Source    Source
	// OpenHosts must dial nothing.
	OpenHosts func(hosts.Options) (Hosts, error)
	Observe   progress.Observer
	Log       *slog.Logger
}

// Engine keeps one workspace of one pipeline. It is safe for concurrent use.
type Engine struct {
	// Journal and Verdicts may be read by anyone.
	Journal  *journal.Journal
	Verdicts *health.Verdicts

	pipeline  *config.Pipeline
	source    Source
	observe   progress.Observer
	evaluator *evaluator
	connector *connector

	// latest is the last evaluation of a settled state. It outlasts an outage.
	latest atomic.Pointer[evaluation]
	// compared is when the bastion's copy of the journal was last asked for.
	compared atomic.Pointer[time.Time]
	// running is set while this Engine carries out a run.
	running atomic.Bool
	// hostWaits counts the calls that are waiting for hosts.
	hostWaits atomic.Int32
}

// New connects to nothing and writes nothing.
func New(options Options) *Engine {
	store := journal.Open(options.StateDir, journal.Name{Pipeline: options.Pipeline.Name, Workspace: options.Workspace})
	verdicts := &health.Verdicts{Pipeline: options.Pipeline, Journal: store, Observe: options.Observe}
	evaluator := &evaluator{
		pipeline: options.Pipeline, journal: store, verdicts: verdicts, stateDir: options.StateDir, workspace: options.Workspace,
		repositories: openRepositories(options.Pipeline, options.StateDir),
	}
	if before := options.Pipeline.Promotion.Before(options.Workspace); before != "" {
		evaluator.forerunner = journal.Open(options.StateDir, journal.Name{Pipeline: options.Pipeline.Name, Workspace: before})
	}
	return &Engine{
		Journal:   store,
		Verdicts:  verdicts,
		pipeline:  options.Pipeline,
		source:    options.Source,
		observe:   options.Observe,
		evaluator: evaluator,
		connector: &connector{options: options, journal: store},
	}
}

// Running reports whether this Engine is carrying out a run.
func (e *Engine) Running() bool { return e.running.Load() }

// AwaitsHosts reports whether an operation is in a run, or waiting for a machine to answer.
func (e *Engine) AwaitsHosts() bool { return e.hostWaits.Load() > 0 }

func (e *Engine) awaitHosts() (done func()) {
	e.hostWaits.Add(1)
	return func() { e.hostWaits.Add(-1) }
}

// Result is what an operation decided and did.
type Result struct {
	// Decision is the last one made. If it Stops, it says why nothing more was done.
	Decision gate.Decision
	// Runs has two when a run that was left open was finished first.
	Runs []*plan.Run
	// Checks are those that ran outside any run.
	Checks []*plan.RunStep
	// Recorded says what changed in the record when that took no run.
	Recorded string
	// Delegated is set when the request was left for the daemon.
	Delegated bool
	// Awaited is set by Apply while newer code waits for promotion.
	Awaited *gate.Hold
}

var (
	// ErrNotFound is wrapped by errors about a run, step or host that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict is wrapped when a request does not fit the pipeline's phase.
	ErrConflict = errors.New("conflict")
	// ErrInvalid is wrapped by errors about a request that is wrong in itself.
	ErrInvalid = errors.New("invalid")
)

// refusal is an error with its own words that still matches a sentinel.
type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func conflict(message string) error { return refusal{ErrConflict, message} }

func notFound(message string) error { return refusal{ErrNotFound, message} }

func invalid(message string) error { return refusal{ErrInvalid, message} }
