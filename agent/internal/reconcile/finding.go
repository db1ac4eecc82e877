package reconcile

import (
	"context"
	"reflect"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/progress"
)

// recordFinding keeps what the operation found, from which the phase is computed.
func (op *operation) recordFinding(ctx context.Context, failure error) {
	engine := op.engine
	decision := op.result.Decision
	switch {
	case failure != nil && ctx.Err() != nil:
		// Being stopped says nothing about the pipeline.
	case failure != nil && op.reconciles:
		engine.saveFinding(gate.Finding{Kind: gate.Broken, Reason: failure.Error()})
	case decision.Run.IsErrand():
		// Its failure is not the pipeline's, and must hide nothing that is.
		engine.saveFinding(engine.reassess())
	case decision.WaitsFor(gate.Paused):
		op.recordPause()
	case !op.request.Trigger.Interactive && decision.Action == gate.Nothing && op.eval != nil && !op.changed && engine.holdOutlastsIdling(op.eval):
		// The finding stays.
	case op.reconciles || decision.Action == gate.Held || decision.Run != nil:
		changed := engine.saveFinding(gate.FindingOf(decision))
		if changed && decision.WaitsFor(gate.SourceDown) {
			engine.observe(progress.Event{Kind: progress.SourceFailed, Text: decision.Reason})
		}
	case op.changed:
		engine.saveFinding(engine.reassess())
	}
}

// Halt records why the daemon has given the pipeline up, unless another muster is at work on it.
func (e *Engine) Halt(reason string) {
	if unlock, err := e.Journal.Lock(); err == nil {
		defer unlock()
		e.saveFinding(gate.Finding{Kind: gate.Broken, Reason: reason})
	}
}

// holdOutlastsIdling reports whether the last hold is one that a daemon with nothing
// to do cannot see the cause of: it neither forces nor dials the hosts.
func (e *Engine) holdOutlastsIdling(eval *evaluation) bool {
	finding, _ := e.Journal.Finding()
	return finding.Kind == gate.Holding && (len(finding.Hold.Keys) > 0 || e.heldWithForce(eval))
}

// recordPause notes the change or the hold that waits behind the pause. A failure stays,
// and so does a hold whose cause a look at the state cannot see.
func (op *operation) recordPause() {
	before, err := op.engine.Journal.Finding()
	unseen := before.Kind == gate.Holding && (before.Hold.FoundByConnecting() || op.engine.heldWithForce(op.eval))
	if err != nil || unseen || before.Kind == gate.Broken {
		return
	}
	hold, err := op.engine.standingHold(op.eval)
	if err != nil {
		return
	}
	finding := gate.Finding{Kind: gate.Clear}
	if p := op.eval.plan; hold != nil {
		finding = gate.FindingOf(gate.HeldBy(hold))
	} else if len(p.Guards) > 0 || len(p.Events) > 0 && !p.CatchUp {
		finding.Kind = gate.Due
	}
	op.engine.saveFinding(finding)
}

// reassess is for after an operation that changed the journal and did not set out
// to apply the state. It finds what is still due, so that no failure is forgotten.
func (e *Engine) reassess() gate.Finding {
	before := e.latest.Load()
	if before == nil {
		return gate.Finding{Kind: gate.Due}
	}
	eval, err := e.evaluator.evaluate(before.state, evaluateOptions{})
	if err != nil {
		return gate.Finding{Kind: gate.Broken, Reason: err.Error()}
	}
	e.latest.Store(eval)
	facts, err := e.facts(eval)
	if err != nil {
		return gate.Finding{Kind: gate.Broken, Reason: err.Error()}
	}
	facts.Paused = false // the request itself shows that, for as long as it stands
	return gate.FindingOf(gate.Decide(facts, gate.Trigger{}))
}

// saveFinding needs the journal's lock. It reports whether the finding is new, and
// announces a hold that is.
func (e *Engine) saveFinding(finding gate.Finding) (changed bool) {
	before, err := e.Journal.Finding()
	if err != nil {
		return false
	}
	finding.Skipped = before.Skipped
	finding.Awaited = before.Awaited
	if eval := e.latest.Load(); eval != nil {
		finding.Skipped = eval.plan.Skipped
		finding.Awaited = eval.promotion.hold
	}
	if finding.Kind == gate.Waiting || finding.Kind == gate.Broken || finding.Kind == gate.Started && before.Hold.FoundByConnecting() {
		finding.Hold = before.Hold
	}
	if finding.Kind == before.Kind && finding.Reason == before.Reason && finding.Cause == before.Cause &&
		reflect.DeepEqual(finding.Skipped, before.Skipped) && reflect.DeepEqual(finding.Awaited, before.Awaited) {
		return false
	}
	if err := e.Journal.SaveFinding(finding); err != nil {
		e.observe.Warn(err.Error())
	}
	if finding.Kind == gate.Holding && !finding.Hold.EndsByItself() && (before.Hold == nil || before.Hold.ID != finding.Hold.ID) {
		e.observe(progress.Event{Kind: progress.Held, Hold: finding.Hold})
	}
	return true
}
