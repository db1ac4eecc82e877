package reconcile

import (
	"context"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// connector opens sessions.
type connector struct {
	options Options
	journal *journal.Journal
}

// session is the way to a pipeline's hosts, and to the bastion's copy of its journal.
type session struct {
	hosts   Hosts
	access  *config.Access
	routing route.Input
	replica *journal.Replica
	// unlock is set while the bastion's lock is held.
	unlock func()
}

// access evaluates the blocks that say how hosts are reached. They see no results.
func (c *connector) access(built *rules.Result, inv *inventory.Inventory, checkouts config.Checkouts) (*config.Access, error) {
	return c.options.Pipeline.Access(config.NewScope(built, inv, nil).WithCheckouts(checkouts))
}

// open dials nothing. Only a session that runs playbooks needs the checkouts.
func (c *connector) open(built *rules.Result, inv *inventory.Inventory, checkouts config.Checkouts) (*session, error) {
	access, err := c.access(built, inv, checkouts)
	if err != nil {
		return nil, err
	}
	routing, err := c.options.Pipeline.Routing(built)
	if err != nil {
		return nil, err
	}
	return c.openWith(c.options.Pipeline, access, routing, inv)
}

func (c *connector) openWith(pipeline *config.Pipeline, access *config.Access, routing route.Input, inv *inventory.Inventory) (*session, error) {
	opened, err := c.options.OpenHosts(hosts.Options{
		Pipeline: pipeline, Workspace: c.options.Workspace, StateDir: c.options.StateDir,
		Access: access, Routing: &routing, Inventory: inv, PinsFile: c.journal.PinsPath(), Log: c.options.Log,
	})
	if err != nil {
		return nil, err
	}
	return &session{hosts: opened, access: access, routing: routing, replica: c.journal.Replica(opened)}, nil
}

// warnOfGuesses is for a command that dials hosts and shows no other warning.
func (e *Engine) warnOfGuesses(s *session) {
	// Routes that cannot be worked out have already failed the session.
	if table, err := route.New(s.routing); err == nil {
		for _, guess := range table.Guesses {
			e.observe.Warn(guess)
		}
	}
}

// lock makes this muster the one writer on the bastion. It returns why not, if
// another is.
func (s *session) lock(ctx context.Context, patient bool) (busy string, err error) {
	lock, err := s.hosts.LockBastion(ctx, patient)
	if err != nil {
		return "", err
	}
	s.unlock = lock.Unlock
	if lock.Unlock == nil {
		return "another muster (" + lock.Holder + ") is at work on the bastion; waiting for it to finish", nil
	}
	return "", nil
}

func (s *session) close() {
	if s.unlock != nil {
		s.unlock()
	}
	// Closing only ends connections, so a failure leaves nothing to mend.
	_ = s.hosts.Close()
}

// restoreIfEmpty is restoreJournal for a command that otherwise takes no lock. It does not wait for one.
func (e *Engine) restoreIfEmpty(ctx context.Context) error {
	if !e.Journal.Empty() || e.pipeline.Bastion != config.OnBastion {
		return nil
	}
	op := &operation{engine: e, request: command()}
	_, err := op.attempt(ctx, op.restoreJournal)
	return err
}

// restoreJournal takes the bastion's copy before anything is decided, if this
// journal is empty or an operator has approved of that.
func (op *operation) restoreJournal(ctx context.Context) error {
	approved, err := op.approvedHold()
	if err != nil {
		return err
	}
	if op.engine.pipeline.Bastion != config.OnBastion || !op.engine.Journal.Empty() && !approved.IsAhead() {
		return nil
	}
	return op.do(ctx, op.readState, op.connect)
}

// connect takes the bastion's lock and compares its copy with the journal, unless
// an earlier item has. When every host has gone the bastion may well be gone too,
// so the operation then goes on without it.
func (op *operation) connect(ctx context.Context) error {
	if op.session != nil {
		return nil
	}
	open, err := op.engine.Journal.OpenRun()
	if err != nil {
		return err
	}
	return op.connectOr(ctx, op.eval.plan.Vacant && op.reconciles && open == nil)
}

// connectOr, with optional, tries once and goes on without a session if that fails.
func (op *operation) connectOr(ctx context.Context, optional bool) (err error) {
	op.engine.compared.Store(new(time.Now()))
	op.session, err = op.engine.connector.open(op.eval.built, op.eval.built.Inventory, op.eval.checkouts)
	if err == nil {
		err = op.holdOnNewKeys(op.join(ctx, !optional))
	}
	if err != nil && optional {
		op.disconnect()
		return nil
	}
	return err
}

// join brings this journal and the bastion's copy in step.
func (op *operation) join(ctx context.Context, patient bool) error {
	defer op.engine.awaitHosts()()
	busy, err := op.session.lock(ctx, patient)
	if err != nil {
		return err
	}
	if busy != "" {
		op.result.Decision = gate.WaitFor(gate.Busy, busy)
		return nil
	}
	if err := op.session.replica.SyncPause(ctx); err != nil {
		return err
	}
	op.engine.shareAudit(ctx, op.session)
	copyState, stamp, err := op.session.replica.Compare(ctx)
	if err != nil {
		return err
	}
	switch copyState {
	case journal.Outdated:
		if err := op.session.replica.Push(ctx); err != nil {
			op.engine.observe.Warn("the bastion's copy of the journal is behind: " + err.Error())
			return op.removeLeftovers(ctx, true)
		}
	case journal.Ahead:
		return op.takeCopy(ctx, gate.AheadHold(stamp.Writer, stamp.Generation))
	}
	return op.removeLeftovers(ctx, false)
}

// removeLeftovers removes the secrets that a run may have left when it lost its link.
func (op *operation) removeLeftovers(ctx context.Context, copyIsBehind bool) error {
	open, err := op.engine.Journal.OpenRun()
	if open != nil || err != nil {
		return err
	}
	if err := op.session.hosts.Finish(ctx, copyIsBehind); err != nil {
		op.engine.observe.Warn(err.Error())
	}
	return nil
}

// takeCopy restores an empty journal at once, and any other once the hold is
// approved. All that was read before is then out of date, so the operation begins again.
func (op *operation) takeCopy(ctx context.Context, hold *gate.Hold) error {
	store := op.engine.Journal
	if !store.Empty() && !store.Asked(journal.Approval(hold.ID)) {
		op.result.Decision = gate.HeldBy(hold)
		return nil
	}
	if err := op.session.replica.Restore(ctx); err != nil {
		return err
	}
	op.restored = true
	op.changed = true
	op.engine.observe.Notice("the journal has been restored from the bastion")
	op.engine.saveFinding(gate.Finding{Kind: gate.Due})
	return store.Spend(hold.ID)
}

func (op *operation) disconnect() {
	if op.session != nil {
		op.session.close()
		op.session = nil
	}
}
