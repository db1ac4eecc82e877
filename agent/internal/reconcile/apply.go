package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/targets"
)

// Request is who asks for an Apply, and with which flags. The engine fills in
// the trigger's Retry and Unpoked from the journal.
type Request struct {
	Trigger gate.Trigger
	// Force runs the update steps on all hosts.
	Force bool
	// Wait is how long an interactive request waits for a busy source.
	Wait time.Duration
	// audited is set when the audit has the request already.
	audited bool
}

// command is the Request of an operator's command that has no flags.
func command() Request { return Request{Trigger: gate.Trigger{Interactive: true}} }

// Apply brings the hosts to what the state asks for.
func (e *Engine) Apply(ctx context.Context, request Request) (Result, error) {
	op := &operation{engine: e, request: request, reconciles: true}
	result, err := op.perform(ctx,
		op.restoreJournal,
		op.finishOpenRun,
		op.recordReplacements,
		op.readState,
		op.followPause,
		op.compareNowAndThen,
		op.saveMigration,
		op.decide, // before the bastion is needed, so that a hold can do without it
		op.connectIfNeeded,
		op.saveMigration, // if it had to wait for the bastion's copy
		op.decide,        // the bastion may have brought a pause
		op.verifyDoubted,
		op.carryOut,
		op.noteAppliedFiles,
	)
	if eval := e.latest.Load(); eval != nil {
		result.Awaited = eval.promotion.hold
	}
	return result, err
}

// CompareEvery is how often a daemon compares its journal with
// the bastion's copy, to notice what other musters have done there.
const CompareEvery = 5 * time.Minute

// connectIfNeeded spares the daemon most connections while nothing is due.
func (op *operation) connectIfNeeded(ctx context.Context) error {
	if op.result.Decision.Action != gate.Nothing || op.request.Trigger.Interactive {
		return op.connect(ctx)
	}
	if err := op.saveMigration(ctx); err != nil {
		return err
	}
	op.done = true
	return errors.Join(op.withdrawRequests(), op.noteAppliedFiles(ctx))
}

// compareNowAndThen is for the daemon, which may go for days with no run to connect for.
func (op *operation) compareNowAndThen(ctx context.Context) error {
	engine := op.engine
	if engine.pipeline.Bastion != config.OnBastion || op.session != nil || op.request.Trigger.Interactive || engine.Journal.IsPaused() {
		return nil
	}
	finding, err := engine.Journal.Finding()
	if err != nil {
		return err
	}
	// Only the bastion can tell whether that hold still stands.
	if finding.Hold.IsAhead() {
		return op.connect(ctx)
	}
	if last := engine.compared.Load(); last != nil && time.Since(*last) < CompareEvery {
		return nil
	}
	return op.connectOr(ctx, true)
}

// carryOut does what was decided.
func (op *operation) carryOut(ctx context.Context) error {
	runs := op.result.Decision.Action == gate.Run
	if err := op.leaveCode(runs); err != nil {
		return err
	}
	if runs {
		return op.runChange(ctx)
	}
	if op.eval.plan.Vacant {
		return op.do(ctx, op.recordVacancy, op.checkWithoutHosts)
	}
	return op.do(ctx, op.recordState, op.checkInPlaceOfRun)
}

func (op *operation) runChange(ctx context.Context) error {
	change, resumed, err := op.engine.schedule(op.eval)
	if err != nil {
		return err
	}
	preface := ""
	if resumed != nil {
		preface = "resumes run " + resumed.ID
	}
	if err := op.auditChange(ctx, resumed); err != nil {
		return err
	}
	op.saveListings(journal.WhenAttempted)
	return op.startRun(ctx, change, preface)
}

// schedule gives the run that an evaluation calls for, and the failed run that it
// resumes, if any.
func (e *Engine) schedule(eval *evaluation) (change, resumed *plan.Run, err error) {
	change = plan.Schedule(eval.plan, targets.Stages(e.pipeline))
	e.nameEdits(change, eval)
	last, err := e.Journal.LatestChange()
	if err != nil {
		return nil, nil, err
	}
	eval.record.MigrateRun(last)
	if !eval.forced && plan.Resume(change, last) {
		resumed = last
	}
	e.waiveSkipped(change, last)
	return change, resumed, nil
}

// recordState applies a state that starts no run, such as a new serial or a moved block.
func (op *operation) recordState(ctx context.Context) error {
	eval := op.eval
	if err := eval.writeFile(eval.built.Inventory); err != nil {
		return err
	}
	if eval.plan.Recorded {
		return op.withdrawRequests()
	}
	if op.session != nil {
		if err := op.session.hosts.Publish(ctx, eval.built.Inventory); err != nil {
			return err
		}
	}
	if err := op.editRecord(func(record *plan.Record) { record.Accept(eval.desired, time.Now()) }); err != nil {
		return err
	}
	if err := op.withdrawRequests(); err != nil || op.session == nil {
		return err
	}
	return op.session.replica.Push(ctx)
}

// recordVacancy applies a state that has no host left. No step could run on nothing.
func (op *operation) recordVacancy(ctx context.Context) error {
	eval := op.eval
	if op.engine.Journal.Empty() && len(eval.built.Inventory.Hosts) == 0 {
		op.engine.observe.Warn("the state has no hosts and no clusters, so no step runs; `muster hosts` says what it holds")
		return op.withdrawRequests()
	}
	if len(eval.record.Members) > 0 && !eval.plan.Recorded {
		if len(eval.plan.Changes) > 0 {
			op.result.Recorded = "no applied host is left, so no step ran; the next hosts to appear are a create"
		}
		if err := op.engine.Verdicts.Forget(); err != nil {
			return err
		}
	}
	return op.recordState(ctx)
}

// checkWithoutHosts serves a pipeline that has only checks, and has never had a host.
func (op *operation) checkWithoutHosts(ctx context.Context) error {
	if op.session == nil || !op.engine.Journal.Empty() {
		return nil
	}
	return op.checkInPlaceOfRun(ctx)
}

// editRecord is for a change to the record that no run makes. A failed run and the
// approvals were about the record before, so they no longer count.
func (op *operation) editRecord(change func(*plan.Record)) error {
	store := op.engine.Journal
	if err := store.EditRecord(change); err != nil {
		return err
	}
	op.changed = true
	last, err := store.LatestChange()
	if err != nil {
		return err
	}
	if last.IsUnfinished() {
		last.Supersede()
		if err := store.SaveRun(last); err != nil {
			return err
		}
	}
	return errors.Join(store.WithdrawApprovals(op.approvals...), store.DropSpent())
}
