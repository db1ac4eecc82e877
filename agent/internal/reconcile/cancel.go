package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

const (
	// daemonsTurn is how long a cancellation is left to the daemon, which may have
	// credentials that the command lacks.
	daemonsTurn = 5 * time.Second
	// followPatience is how long a cancellation waits for the state and the bastion.
	// With them, the job's last output reaches the log.
	followPatience = 3 * time.Second
)

// Cancel stops the open run, ends its jobs, and returns it once it has ended. The
// request stands until then, whatever becomes of this call.
func (e *Engine) Cancel(ctx context.Context) (*plan.Run, error) {
	// On a new CI runner, only the bastion knows of the run.
	if err := e.restoreIfEmpty(ctx); err != nil {
		return nil, err
	}
	open, err := e.Journal.OpenRun()
	if err != nil {
		return nil, err
	}
	if open == nil {
		return e.stopChecks(ctx)
	}
	e.auditOrWarn(ctx, journal.Entry{Action: "cancel", Subject: "run " + open.ID})
	// A retry that is waiting would start the run again at once.
	if err := errors.Join(e.Journal.Withdraw(journal.Retry), e.Journal.Ask(journal.Cancellation(open))); err != nil {
		return nil, err
	}
	asked := time.Now()
	for {
		var obstacle error
		if !e.Journal.Locked() && (!e.Journal.Served() || time.Since(asked) >= daemonsTurn) {
			obstacle = e.cancelUnfollowed(ctx, open)
		}
		now, err := e.Journal.Run(open.ID)
		if err != nil {
			return nil, err
		}
		if !now.IsOpen() {
			// The run may have ended by itself before it saw the request.
			return cmp.Or(now, open), e.Journal.Withdraw(journal.Cancellation(open))
		}
		if obstacle != nil {
			return nil, fmt.Errorf("run %s will be cancelled as soon as its hosts can be reached: %w", open.ID, obstacle)
		}
		if err := wait.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// cancelUnfollowed reaches the jobs of a run that no muster follows.
func (e *Engine) cancelUnfollowed(ctx context.Context, open *plan.Run) error {
	op := &operation{engine: e, request: command()}
	_, err := op.attempt(ctx, op.requireOpen(open), op.finishOpenRun)
	return err
}

// requireOpen keeps a cancellation from taking up some other run.
func (op *operation) requireOpen(meant *plan.Run) item {
	return func(context.Context) error {
		open, err := op.engine.Journal.OpenRun()
		op.done = open == nil || open.Token != meant.Token
		return err
	}
}

// prepareToFollow reads the state and connects, as following the open run needs. If
// that fails and the run is to be cancelled, it ends the run without them.
func (op *operation) prepareToFollow(ctx context.Context, open *plan.Run) error {
	store := op.engine.Journal
	cancellation := journal.Cancellation(open)
	if store.Asked(cancellation) && !op.engine.configures(open) {
		return op.abort(ctx, open)
	}
	preparing, stop := context.WithCancel(ctx)
	defer stop()
	stopWatching := run.WatchRequest(store, cancellation, func() { time.AfterFunc(followPatience, stop) })
	err := op.do(preparing, op.readState, op.connect)
	stopWatching()
	if err == nil && op.eval != nil {
		err = op.eval.unfetched
	}
	prepared := err == nil && !op.result.Decision.Stops()
	if prepared || ctx.Err() != nil || !store.Asked(cancellation) {
		return err
	}
	op.result.Decision = gate.Decision{}
	return op.abort(ctx, open)
}

// configures reports whether the configuration still has the steps that are running.
func (e *Engine) configures(open *plan.Run) bool {
	return e.pipeline.Path != "" && !slices.ContainsFunc(open.Steps, func(step *plan.RunStep) bool {
		return step.Result == plan.Running && targets.StageOf(e.pipeline, step) == nil
	})
}

// abort ends an open run by what the journal knows of it.
func (op *operation) abort(ctx context.Context, open *plan.Run) error {
	store := op.engine.Journal
	began, err := store.Desired(open.ID)
	if err != nil {
		return err
	}
	record, err := store.Record()
	if err != nil {
		return err
	}
	key, err := store.Key(false)
	if err != nil {
		return err
	}
	lastKnown := &inventory.Inventory{}
	if eval := op.engine.latest.Load(); eval != nil {
		lastKnown = eval.built.Inventory
	}
	inventoryOf := func(step *plan.RunStep) *inventory.Inventory {
		if step.Work.Is(plan.Remove) {
			return key.Unseal(record.RemovalInventory(began), lastKnown)
		}
		return key.Unseal(began.Inventory, lastKnown)
	}

	op.disconnect()
	op.session, err = op.engine.openWithoutState(open, key.Unseal(began.Inventory, lastKnown))
	if err != nil {
		return err
	}
	abandoned := run.Abandoned{Run: open, Desired: began, Pipeline: op.engine.pipeline, InventoryOf: inventoryOf}
	if err := run.Abort(ctx, op.session.hosts, store, abandoned); err != nil {
		return err
	}
	op.result.Runs = append(op.result.Runs, open)
	if err := op.engine.noteErrand(open); err != nil {
		return err
	}
	op.engine.observe(progress.Event{Kind: progress.RunEnded, Run: open})
	if err := op.tidyAfterAbort(ctx); err != nil {
		op.engine.observe.Warn("the run's files and the bastion's copy of the journal are as they were: " + err.Error())
	}
	if err := op.stopAfter(open, began, run.Ending{}); err != nil {
		return err
	}
	return store.Withdraw(journal.Cancellation(open))
}

// tidyAfterAbort leaves the bastion alone if another muster has worked there since.
func (op *operation) tidyAfterAbort(ctx context.Context) error {
	busy, err := op.session.lock(ctx, false)
	if err != nil {
		return err
	}
	if busy != "" {
		return errors.New("another muster is at work on the bastion")
	}
	state, _, err := op.session.replica.Compare(ctx)
	if err != nil {
		return err
	}
	if state == journal.Ahead {
		return errors.New("another muster has worked on the bastion")
	}
	return errors.Join(op.session.hosts.Finish(ctx, false), op.session.replica.Push(ctx))
}

// openWithoutState reaches hosts as the configuration says, if that can be
// evaluated, since only it has keys and passwords. Otherwise it reaches them as the
// run did.
func (e *Engine) openWithoutState(open *plan.Run, inv *inventory.Inventory) (*session, error) {
	stored, err := e.Journal.Access(open.ID)
	configured, unusable := e.openAsConfigured(inv, hosts.UnlistedIn(stored))
	if unusable == nil && (stored == nil || knowsRunners(configured.access, open)) {
		return configured, nil
	}
	if unusable == nil {
		configured.close()
	}
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return nil, unusable
	}
	pipeline, access, routing, err := hosts.DecodeAccess(stored, e.pipeline.Name, inv)
	if err != nil {
		return nil, err
	}
	return e.connector.openWith(pipeline, access, routing, inv)
}

func knowsRunners(access *config.Access, open *plan.Run) bool {
	return !slices.ContainsFunc(open.Steps, func(step *plan.RunStep) bool {
		return slices.ContainsFunc(step.Tasks, func(task *plan.Task) bool { return task.Runner != "" && access.Runners[task.Runner] == nil })
	})
}

// openAsConfigured uses the last state that this process has read, or else what
// the run's own inventory and its unlisted jump hosts still say of the state.
func (e *Engine) openAsConfigured(inv *inventory.Inventory, unlisted []*inventory.Host) (*session, error) {
	if e.pipeline.Path == "" {
		return nil, errors.New("the run did not record how they are reached, and there is no usable configuration")
	}
	if eval := e.latest.Load(); eval != nil {
		return e.connector.open(eval.built, inv, eval.checkouts)
	}
	built, err := e.pipeline.Rules.Recall(inv, rules.Input{Workspace: e.connector.options.Workspace})
	if err != nil {
		return nil, err
	}
	for _, host := range unlisted {
		built.Machines = append(built.Machines, &rules.Machine{Host: host, Excluded: true, LeftOut: "the run left it out"})
	}
	return e.connector.open(built, inv, nil)
}
