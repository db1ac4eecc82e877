package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/internal/wait"
)

// lockPoll is how often a command asks again for a lock that another muster has.
const lockPoll = 200 * time.Millisecond

// operation is one command, or one turn of the daemon's loop, under the journal's lock.
type operation struct {
	engine  *Engine
	request Request
	// reconciles is set for an operation whose every outcome is the pipeline's.
	// Another, such as a drain that is refused, leaves the phase as it was.
	reconciles bool
	// vars are the values of `muster run -e`.
	vars map[string]string

	// pokes are those that stood when the lock was taken.
	pokes []journal.Request
	// approvals are those that stood before the state was read.
	approvals []string
	// eval and session are nil until an item has needed them.
	eval    *evaluation
	session *session
	// unreached is why an adoption has no session.
	unreached error

	result Result
	// done ends the operation although the decision would let it go on.
	done bool
	// restored is set when the bastion's copy has just replaced the journal.
	restored bool
	// changed is set once the operation has changed what is applied, or begun a run.
	changed bool
}

// item is one entry of an operation's list. It stops the operation with an error,
// or with a decision that Stops.
type item func(context.Context) error

func (op *operation) stopped() bool { return op.done || op.restored || op.result.Decision.Stops() }

// do takes items in order, until one stops the operation.
func (op *operation) do(ctx context.Context, items ...item) error {
	for _, next := range items {
		if op.stopped() {
			return nil
		}
		if err := next(ctx); err != nil {
			return err
		}
	}
	return nil
}

// perform is attempt, but an operator's command waits for another muster to finish.
func (op *operation) perform(ctx context.Context, items ...item) (Result, error) {
	announced := ""
	for {
		result, err := op.attempt(ctx, items...)
		if err != nil || !op.request.Trigger.Interactive || !result.Decision.WaitsFor(gate.Busy) {
			return result, err
		}
		if result.Decision.Reason != announced {
			announced = result.Decision.Reason
			op.engine.observe.Notice(announced)
		}
		if err := wait.Sleep(ctx, lockPoll); err != nil {
			return Result{Runs: result.Runs}, err
		}
	}
}

// attempt takes the journal's lock, does the items, and records what they found.
func (op *operation) attempt(ctx context.Context, items ...item) (Result, error) {
	store := op.engine.Journal
	op.result.Decision = gate.Decision{}
	if err := store.Verify(); err != nil {
		return op.result, err
	}
	unlock, err := store.Lock()
	if errors.Is(err, journal.ErrLocked) {
		op.result.Decision = gate.WaitFor(gate.Busy, "another muster is at work on this pipeline; waiting for it to finish")
		return op.result, nil
	}
	if err != nil {
		return op.result, err
	}
	defer unlock()
	defer op.startOver()

	op.noteRequests()
	err = op.do(ctx, append([]item{op.acceptApprovedKeys}, items...)...)
	for err == nil && op.restored {
		op.startOver()
		err = op.do(ctx, items...)
	}
	err = op.hideSecrets(err)
	op.recordFinding(ctx, err)
	return op.result, err
}

// startOver forgets the state and the connections, because the journal has moved on.
func (op *operation) startOver() {
	op.disconnect()
	op.eval = nil
	op.restored = false
}

// noteRequests comes before the state is read. A request that is made later may be
// about a later state, so this operation must not withdraw it.
func (op *operation) noteRequests() {
	store := op.engine.Journal
	op.pokes = store.Pokes()
	// An approval is as good as a poke: an operator has seen the change.
	asked := len(op.pokes) > 0 || len(store.Approvals()) > 0
	op.request.Trigger.Unpoked = op.engine.source.PokeOnly() && !asked
	op.request.Trigger.Retry = store.Asked(journal.Retry)
}

// withdrawRequests is for when the pokes, the retry and the spent approvals have had their effect.
func (op *operation) withdrawRequests() error {
	return errors.Join(op.engine.Journal.Withdraw(op.pokes...), op.withdrawRetry(), op.engine.Journal.DropSpent())
}

func (op *operation) withdrawRetry() error {
	if !op.request.Trigger.Retry {
		return nil
	}
	op.request.Trigger.Retry = false
	return op.engine.Journal.Withdraw(journal.Retry)
}

// approvedHold is the hold that was last found, if it has been approved since.
func (op *operation) approvedHold() (*gate.Hold, error) {
	store := op.engine.Journal
	finding, err := store.Finding()
	if finding.Hold == nil || !store.Asked(journal.Approval(finding.Hold.ID)) {
		return nil, err
	}
	return finding.Hold, nil
}
