package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
)

// Actor is who asks for an operation, how muster knows that, and why they ask.
type Actor struct{ Name, Via, Reason string }

type actorKey struct{}

// WithActor names who asks for the operations that are given the context.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf is zero for the daemon, and for a program that has named nobody.
func ActorOf(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}

// called is the name under which the actor is recorded.
func (a Actor) called() string { return cmp.Or(a.Name, "unknown") }

// audit comes before the act, so that nothing is done that it does not show. It adds the time and the actor.
func (e *Engine) audit(ctx context.Context, entry journal.Entry) error {
	actor := ActorOf(ctx)
	entry.Time = time.Now()
	entry.Actor = actor.called()
	entry.Via = actor.Via
	entry.Reason = cmp.Or(entry.Reason, actor.Reason)
	return e.Journal.Audit().Add(entry)
}

// auditOrWarn is for a pause or a cancellation, which must get through on a full disk too.
func (e *Engine) auditOrWarn(ctx context.Context, entry journal.Entry) {
	if err := e.audit(ctx, entry); err != nil {
		e.observe.Warn("this is not in the audit: " + err.Error())
	}
}

// audit also tells the bastion, if the operation is connected.
func (op *operation) audit(ctx context.Context, action, subject string) error {
	if err := op.engine.audit(ctx, journal.Entry{Action: action, Subject: subject}); err != nil {
		return err
	}
	if op.session != nil {
		op.engine.shareAudit(ctx, op.session)
	}
	return nil
}

// shareAudit only warns, since the next contact tries again.
func (e *Engine) shareAudit(ctx context.Context, session *session) {
	if err := session.replica.SyncAudit(ctx); err != nil && ctx.Err() == nil {
		e.observe.Warn("the bastion's copy of the audit is behind: " + err.Error())
	}
}

// auditChange records a change run that an operator's apply is about to start, if that
// is more than routine. The run that it resumes may be nil.
func (op *operation) auditChange(ctx context.Context, resumed *plan.Run) error {
	switch {
	case !op.request.Trigger.Interactive || op.request.audited:
		return nil
	case op.eval.forced:
		return op.audit(ctx, "force", "")
	case resumed != nil:
		return op.audit(ctx, "retry", describeRetry(resumed, nil))
	case ActorOf(ctx).Reason != "":
		return op.audit(ctx, "apply", "")
	}
	return nil
}

// auditInterruption records Ctrl-C as the cancellation that it is.
func (op *operation) auditInterruption(ctx context.Context, ended *plan.Run) {
	if ended.Result == plan.Passed || !isCancellation(context.Cause(ctx)) {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), followPatience)
	defer stop()
	op.engine.auditOrWarn(ctx, journal.Entry{Action: "cancel", Subject: "run " + ended.ID})
	op.engine.shareAudit(ctx, op.session)
}
