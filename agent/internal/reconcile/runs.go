package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/agent/internal/run"
	"github.com/muster/muster/agent/internal/targets"
)

// startRun records a new run and carries it out. Before that it makes sure that
// every step can be evaluated, and that every host is who it claims to be.
func (op *operation) startRun(ctx context.Context, fresh *plan.Run, preface string) error {
	engine := op.engine
	if op.eval.unfetched != nil {
		return op.eval.unfetched
	}
	options, err := engine.runOptions(op.eval, op.session, fresh, op.eval.desired)
	if err != nil {
		return err
	}
	selections, err := options.Inventory.Rehearse(options.Pipeline, fresh, op.eval.record)
	if err != nil {
		return err
	}
	defer engine.awaitHosts()()
	for i, step := range fresh.Steps {
		if plan.HasWork(selections[i].Tasks) {
			if err := op.checkRunner(ctx, options.Pipeline, step); err != nil {
				return err
			}
		}
	}
	if err := op.session.hosts.Verify(ctx, options.Inventory.HostsInUse(fresh, selections)); err != nil {
		return op.holdOnNewKeys(err)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	fresh.By = ActorOf(ctx).Name
	if fresh.Kind == plan.ChangeRun {
		fresh.By = cmp.Or(fresh.By, engine.Journal.Asker(journal.Retry))
	}
	fresh.Approvals = engine.Journal.Approvers(op.approvalsFor(fresh)...)
	if err := engine.Journal.Begin(fresh, op.eval.desired, time.Now()); err != nil {
		return err
	}
	options.Vars = op.vars
	if err := errors.Join(engine.Journal.SaveVars(fresh.ID, op.vars), engine.Journal.DropSpent()); err != nil {
		return err
	}
	return op.execute(ctx, options, fresh, preface)
}

// checkRunner refuses a step that has a runner and could not use it.
func (op *operation) checkRunner(ctx context.Context, pipeline *config.Pipeline, step *plan.RunStep) error {
	if stage := targets.StageOf(pipeline, step); stage.Runner != "" {
		return op.session.hosts.CheckRunner(ctx, stage)
	}
	return nil
}

// Reattached is the text with which a run that is picked up is announced.
const Reattached = "reattached"

// finishOpenRun picks up a run that a crash or a shutdown left open, if there is one.
func (op *operation) finishOpenRun(ctx context.Context) error {
	open, err := op.engine.Journal.OpenRun()
	if open == nil {
		return err
	}
	err = op.do(ctx,
		func(ctx context.Context) error { return op.prepareToFollow(ctx, open) },
		func(ctx context.Context) error { return op.reattach(ctx, open) },
	)
	if err == nil && !op.stopped() {
		op.startOver()
	}
	return err
}

func (op *operation) reattach(ctx context.Context, open *plan.Run) error {
	began, err := op.engine.Journal.Desired(open.ID)
	if err != nil {
		return err
	}
	options, err := op.engine.runOptions(op.eval, op.session, open, began)
	if err != nil {
		return err
	}
	// This comes before the way to the hosts is saved again, which is the way back to the pods.
	if err := run.RequirePods(ctx, op.session.hosts, open); err != nil {
		return err
	}
	if options.Vars, err = op.engine.Journal.Vars(open.ID); err != nil {
		return err
	}
	return op.execute(ctx, options, open, Reattached)
}

// runOptions are for a run of the given hosts, which a reattached run takes from
// the journal and a new one from the evaluation.
func (e *Engine) runOptions(eval *evaluation, session *session, of *plan.Run, desired *plan.Desired) (run.Options, error) {
	stored, err := e.Journal.Results()
	if err != nil {
		return run.Options{}, err
	}
	pipeline, err := e.pipelineOf(of)
	if err != nil {
		return run.Options{}, err
	}
	inv := eval.runInventory(desired, of.Drained)
	inv.Unhealthy = of.Unhealthy
	secrets := eval.secrets(inv.Desired, session.access, stored)
	return run.Options{
		Pipeline: pipeline, Journal: e.Journal, Replica: session.replica, Hosts: session.hosts,
		Source: newLossFinder(e.source, eval, desired, inv.Desired), Verdicts: e.Verdicts, Observe: e.observe.Hiding(secrets.All.Hide),
		Desired: desired, Inventory: inv, Secrets: secrets, Results: stored,
		WriteFile: eval.writeFile,
	}, nil
}

// execute takes an open run to its end, and decides what follows from that.
func (op *operation) execute(ctx context.Context, options run.Options, open *plan.Run, preface string) error {
	engine := op.engine
	op.changed = true
	engine.running.Store(true)
	defer engine.running.Store(false)
	defer engine.awaitHosts()()
	engine.saveFinding(gate.Finding{Kind: gate.Started})
	if open.Kind == plan.ChangeRun {
		if err := op.takeRequestsFor(open); err != nil {
			return err
		}
	}
	if open.IsErrand() {
		op.session.hosts.StageIn(hosts.BesideApplied)
	}
	if err := engine.noteErrand(open); err != nil {
		return err
	}
	if err := op.saveAccess(open, options.Secrets); err != nil {
		return err
	}
	approvals := op.approvalsFor(open)

	ending, err := run.Execute(ctx, options, open, preface)
	if err != nil {
		return err
	}
	op.auditInterruption(ctx, open)
	op.result.Runs = append(op.result.Runs, open)
	if err := engine.noteErrand(open); err != nil {
		return err
	}
	if open.Result != plan.Passed {
		return op.stopAfter(open, op.eval.desired, ending)
	}
	op.result.Decision = gate.Decision{Action: gate.Nothing}
	if len(open.Dropped) > 0 {
		op.result.Decision.Action = gate.Run // their removal is the next change
	}
	if open.Kind == plan.ChangeRun && open.Digest == op.eval.plan.Digest {
		if err := engine.Journal.DropDiff(); err != nil {
			return err
		}
	}
	return engine.Journal.WithdrawApprovals(approvals...)
}

// takeRequestsFor withdraws the requests that a change run carries out. The pokes
// stay while it is for an earlier state than the one that was read.
func (op *operation) takeRequestsFor(change *plan.Run) error {
	// The run has the waivers now.
	if err := op.engine.Journal.Withdraw(op.engine.Journal.Skips()...); err != nil {
		return err
	}
	if change.Digest == op.eval.plan.Digest {
		return op.withdrawRequests()
	}
	return op.withdrawRetry()
}

// approvalsFor lists those that are used up once the run has passed. One for the
// change that comes after a reattached run is not.
func (op *operation) approvalsFor(open *plan.Run) []string {
	if open.Kind != plan.ChangeRun {
		return nil
	}
	approvals := op.engine.Journal.Approvals()
	present := op.eval.change()
	return slices.DeleteFunc(approvals, func(id string) bool {
		if id == present.PromotionID && open.Code != nil && id != gate.PromotionID(open.Code) {
			return true
		}
		if present.IsNamedBy(id) {
			return open.Digest != op.eval.plan.Digest
		}
		return !slices.Contains(op.approvals, id)
	})
}

// saveAccess skips an access that would put a secret in the journal, such as a
// sensitive address. `cancel` then needs the configuration.
func (op *operation) saveAccess(open *plan.Run, secrets *redact.Secrets) error {
	access, err := hosts.EncodeAccess(op.engine.pipeline, op.session.access, op.session.routing, op.eval.record.Inventory())
	reveals := func(secret string) bool {
		spelt, _ := json.Marshal(secret) // text always encodes
		return secret != "" && bytes.Contains(access, bytes.Trim(spelt, `"`))
	}
	if err != nil || secrets.All.Finds(string(access)) || slices.ContainsFunc(op.session.access.Sensitive, reveals) {
		return err
	}
	return op.engine.Journal.SaveAccess(open.ID, access)
}

// stopAfter decides on a run that did not pass: an approval may be what it needs.
func (op *operation) stopAfter(failed *plan.Run, desired *plan.Desired, ending run.Ending) error {
	record, err := op.engine.Journal.Record()
	if err != nil {
		return err
	}
	hold := cmp.Or(gate.UnknownHold(failed, record, desired), ending.Hold, op.engine.keyHold(ending.Cause, desired))
	op.result.Decision = gate.FailedIn(failed)
	if hold != nil {
		op.result.Decision = gate.HeldBy(hold)
	}
	return nil
}
