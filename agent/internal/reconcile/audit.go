package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/gate"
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

const approveAction = "approve"

// audit comes before the act, so that nothing is done that it does not show. It adds the time and the actor.
func (e *Engine) audit(ctx context.Context, entry journal.Entry) error {
	actor := ActorOf(ctx)
	entry.Time = time.Now()
	entry.Actor = cmp.Or(actor.Name, "unknown")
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

// approvalsBehind lists the approvals that let a new run start: those that stand for it,
// and those since the last change that were used up before a run could begin.
func (op *operation) approvalsBehind(fresh *plan.Run) ([]plan.Approval, error) {
	if fresh.Kind != plan.ChangeRun {
		return nil, nil
	}
	store := op.engine.Journal
	entries, err := store.Audit().Entries()
	if len(entries) == 0 {
		return nil, err
	}
	last, err := store.LatestChange()
	if err != nil {
		return nil, err
	}
	standing := op.approvalsFor(fresh)
	var approvals []plan.Approval
	for _, entry := range entries {
		usedUp := gate.SettledAtOnce(entry.Guards) && (last == nil || entry.Time.After(last.Started))
		if entry.Action != approveAction || !usedUp && !slices.Contains(standing, entry.Subject) {
			continue
		}
		// A change that comes back has its old ID, and its old approval says nothing of this run.
		approvals = slices.DeleteFunc(approvals, func(earlier plan.Approval) bool { return earlier.Hold == entry.Subject })
		approvals = append(approvals, plan.Approval{Hold: entry.Subject, By: entry.Actor, Time: entry.Time, Reason: entry.Reason})
	}
	return approvals, nil
}
