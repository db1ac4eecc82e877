package reconcile

import (
	"context"
	"slices"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/agent/internal/hosts"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// keyHold is for the changed host keys in an error. It is nil if there are none, or
// if the state says for certain that one of those machines is the same.
func (e *Engine) keyHold(err error, desired *plan.Desired) *gate.Hold {
	changes := hosts.ChangedKeys(err)
	if len(changes) == 0 {
		return nil
	}
	doubtful := map[string]bool{}
	for _, host := range desired.Inventory.Hosts {
		doubtful[host.Identity()] = !host.ShowsReplacement()
	}
	for i, change := range changes {
		changes[i].StateWouldShow = change.StateWouldShow && !doubtful[change.Key.Identity]
	}
	hold := gate.KeyHold(changes)
	// An ID keeps the meaning with which it was first shown, even across an upgrade.
	if reported, _ := e.Journal.Finding(); hold != nil && reported.Hold != nil && reported.Hold.ID == hold.ID {
		return reported.Hold
	}
	return hold
}

// acceptApprovedKeys comes before any connection.
func (op *operation) acceptApprovedKeys(context.Context) error {
	store := op.engine.Journal
	hold, err := op.approvedHold()
	// The approval of a hold with no key to accept stands until its change is applied.
	if hold == nil || len(hold.Keys) == 0 || hold.Keys[0].Fingerprint == "" {
		return err
	}
	if err := hosts.AcceptKeys(store.PinsPath(), hold.Keys); err != nil {
		return err
	}
	// The keys are settled, so the hold must not outlive its approval.
	op.engine.saveFinding(gate.Finding{Kind: gate.Due})
	return store.Spend(hold.ID)
}

// holdOnNewKeys turns changed host keys into a hold, where an approval can settle
// them. It returns any other error.
func (op *operation) holdOnNewKeys(err error) error {
	hold := op.engine.keyHold(err, op.eval.desired)
	if hold == nil {
		return err
	}
	op.result.Decision = gate.HeldBy(hold)
	return nil
}

// verifyDoubted asks the hosts that may have been made again for their keys. The
// state must not be recorded before that is settled, or the doubt would be lost.
func (op *operation) verifyDoubted(ctx context.Context) error {
	doubted := plan.SetOf(op.eval.record.Doubted(op.eval.desired))
	if len(doubted) == 0 || op.session == nil {
		return nil
	}
	listed := op.eval.built.Inventory.Hosts
	defer op.engine.awaitHosts()()
	found, err := op.session.hosts.Confirm(ctx, hostsAmong(listed, doubted))
	if err != nil {
		return op.holdOnNewKeys(err)
	}
	hold := gate.DoubtHold(hostsAmong(listed, plan.SetOf(found.Unpinned)))
	switch {
	case hold != nil && !op.engine.Journal.Asked(journal.Approval(hold.ID)):
		op.result.Decision = gate.HeldBy(hold)
	case len(found.Silent) > 0:
		op.result.Decision = gate.WaitFor(gate.Unsettled, "waiting for "+plan.Summarise(found.Silent)+" to answer: the MAC address "+
			"has changed, and only the host key can tell whether the machine was made again. If it was not, `muster adopt` records that")
	}
	return nil
}

func hostsAmong(hosts []*inventory.Host, names map[string]bool) []*inventory.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(host *inventory.Host) bool { return !names[host.Name] })
}

// declareReplaced leaves a request for each host of a hold on keys.
func (e *Engine) declareReplaced(hold *gate.Hold) error {
	if !hold.OffersReplacement() {
		return nil
	}
	for _, key := range hold.Keys {
		if err := e.Journal.Ask(journal.Replacement(key.Identity)); err != nil {
			return err
		}
	}
	return nil
}

// declareSame takes back a plain approval that has not been acted on.
func (e *Engine) declareSame(hold *gate.Hold) error {
	var declared []journal.Request
	for _, key := range hold.Keys {
		declared = append(declared, journal.Replacement(key.Identity))
	}
	return e.Journal.Withdraw(declared...)
}

func markReplaced(record *plan.Record, requests []journal.Request) {
	for _, member := range record.Members {
		member.Replaced = member.Replaced || slices.Contains(requests, journal.Replacement(member.Host.Identity()))
	}
}

// currentRecord shows the replacements that are still only requests, so that `plan` has them.
func (v *evaluator) currentRecord() (*plan.Record, error) {
	requests := v.journal.Replacements()
	if len(requests) == 0 {
		return v.journal.Record()
	}
	record, err := v.journal.LoadRecord()
	if err == nil {
		markReplaced(record, requests)
	}
	return record, err
}

// recordReplacements must come after any open run. That run would otherwise take the
// new machine for set up.
func (op *operation) recordReplacements(context.Context) error {
	store := op.engine.Journal
	requests := store.Replacements()
	if len(requests) > 0 && store.HasRecord() {
		if err := op.editRecord(func(record *plan.Record) { markReplaced(record, requests) }); err != nil {
			return err
		}
		op.eval = nil
	}
	return store.Withdraw(requests...)
}
