package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/internal/timetable"
)

// Pause keeps any run from starting. One that is under way goes on.
func (e *Engine) Pause(ctx context.Context, terms journal.PauseTerms) error {
	if !terms.Until.IsZero() && !terms.Until.After(time.Now()) {
		return invalid("the pause would end at " + timetable.Format(terms.Until) + ", which is past")
	}
	if err := e.Journal.Verify(); err != nil {
		return err
	}
	actor := ActorOf(ctx)
	terms.By = actor.Name
	terms.Since = time.Now().UTC().Truncate(time.Second)
	terms.Reason = cmp.Or(terms.Reason, actor.Reason)
	entry := journal.Entry{Action: "pause", Reason: terms.Reason}
	if !terms.Until.IsZero() {
		entry.Subject = "until " + timetable.Format(terms.Until)
	}
	e.auditOrWarn(ctx, entry)
	return e.Journal.Pause(terms)
}

// Resume ends a Pause.
func (e *Engine) Resume(ctx context.Context) error {
	if err := e.Journal.Verify(); err != nil {
		return err
	}
	if err := e.audit(ctx, journal.Entry{Action: "resume"}); err != nil {
		return err
	}
	return e.Journal.Resume(e.pipeline.Bastion == config.OnBastion)
}

// SharePause tells the bastion of a Pause or a Resume at once. The next contact of
// any kind would do so too.
func (e *Engine) SharePause(ctx context.Context) error {
	if e.pipeline.Bastion != config.OnBastion {
		return nil
	}
	eval, err := e.evaluateNow(ctx)
	if err != nil {
		return err
	}
	return e.syncPause(ctx, eval)
}

func (e *Engine) syncPause(ctx context.Context, eval *evaluation) error {
	session, err := e.connector.open(eval.built, eval.built.Inventory, eval.checkouts)
	if err != nil {
		return err
	}
	defer session.close()
	if err := session.replica.SyncPause(ctx); err != nil {
		return err
	}
	e.shareAudit(ctx, session)
	return nil
}

// followPause comes before the decision, because a paused pipeline gets no further
// and would never learn of a resume that was made elsewhere.
func (op *operation) followPause(ctx context.Context) error {
	engine := op.engine
	if engine.pipeline.Bastion != config.OnBastion || op.session != nil || !engine.Journal.PauseNeedsBastion() {
		return nil
	}
	// Another muster may have been at work during the pause.
	engine.compared.Store(nil)
	// Without the bastion the pause stays as it is here, and no run could start anyway.
	_ = engine.syncPause(ctx, op.eval)
	return nil
}
