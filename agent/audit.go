package agent

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/reconcile"
)

// Actor is who asks for something, and why.
type Actor struct {
	Name string
	// Via says how the name is known: token, login, sudo, github or gitlab.
	Via    string
	Reason string
}

// WithActor names who asks for whatever a Reconciler is given the context for. Approvals,
// retries, cancellations, pauses, runs by hand, drains and adoptions go into the audit
// under that name. Do not give such a context to a Service.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return reconcile.WithActor(ctx, reconcile.Actor(actor))
}

// ActorOf returns what WithActor was given, or zero.
func ActorOf(ctx context.Context) Actor { return Actor(reconcile.ActorOf(ctx)) }

// AuditEntry is one entry of `muster audit --json`.
type AuditEntry struct {
	Time  time.Time `json:"time"`
	Actor string    `json:"actor"`
	Via   string    `json:"via"`
	// Action is approve, retry, cancel, pause, resume, run, exec, force, apply, drain, undrain,
	// adopt, token create or token revoke. It is unreadable for a damaged entry.
	Action string `json:"action"`
	// Pipeline and Workspace are empty for a token.
	Pipeline  string `json:"pipeline"`
	Workspace string `json:"workspace"`
	// Subject is what it was done to: a hold's ID, a run, a step, hosts or a token.
	Subject string `json:"subject"`
	// Guards names those that an approval has overruled.
	Guards []string `json:"guards,omitempty"`
	Reason string   `json:"reason"`
}

// Audit lists what people have asked for in a state directory, the oldest first.
func Audit(stateDir string) ([]AuditEntry, error) {
	audits := []journal.Audit{journal.CommonAudit(stateDir)}
	names := []journal.Name{{}}
	for _, name := range journal.List(stateDir) {
		audits = append(audits, journal.Open(stateDir, name).Audit())
		names = append(names, name)
	}
	all := []AuditEntry{}
	for i, audit := range audits {
		entries, err := audit.Entries()
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			all = append(all, AuditEntry{
				Time: entry.Time, Actor: entry.Actor, Via: entry.Via, Action: entry.Action, Subject: entry.Subject,
				Pipeline: names[i].Pipeline, Workspace: names[i].Workspace, Guards: entry.Guards, Reason: entry.Reason,
			})
		}
	}
	slices.SortStableFunc(all, func(a, b AuditEntry) int { return a.Time.Compare(b.Time) })
	return all, nil
}

// RecordAudit adds an entry that belongs to no pipeline. A zero Time is now.
func RecordAudit(stateDir string, entry AuditEntry) error {
	if entry.Time.IsZero() {
		entry.Time = time.Now()
	}
	return journal.CommonAudit(stateDir).Add(journal.Entry{
		Time: entry.Time, Actor: entry.Actor, Via: entry.Via, Action: entry.Action, Subject: entry.Subject, Reason: entry.Reason,
	})
}
