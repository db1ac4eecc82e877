package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/provision/ssh"
)

// The guards that come from the world rather than from a plan.
const (
	guardMissing = "missing"
	guardHostKey = "host_key"
	guardAhead   = "bastion_ahead"
	guardUnknown = "unknown_outcome"
)

// holdID names one change, the same on every machine that has the journal.
func holdID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}

func newHold(name, reason string, identity ...string) *journal.Hold {
	return &journal.Hold{ID: holdID(append(identity, name)...), Guards: []plan.Guard{{Name: name, Reason: reason}}}
}

func holdError(hold *journal.Hold) error { return &HeldError{Hold: viewHold(hold), stored: hold} }

// planHoldID leaves the guards out: they lapse one by one as a run goes on, and
// its approval must last until it has passed.
func planHoldID(s *survey) string {
	parts := append([]string{s.plan.Basis}, s.desired.Tainted...)
	for _, now := range s.desired.Sources {
		if slices.ContainsFunc(s.record.Applied, func(was plan.Revision) bool { return was.Source == now.Source && now.Serial < was.Serial }) {
			parts = append(parts, fmt.Sprint(now.Serial))
		}
	}
	return holdID(parts...)
}

// standingHold is the hold that a survey gives cause for, or nil.
func (r *Reconciler) standingHold(s *survey) (*journal.Hold, error) {
	last, err := r.journal.Latest(nil)
	if err != nil {
		return nil, err
	}
	if hold := unknownHold(last, s); hold != nil && !r.journal.Asked(journal.Approval(hold.ID)) {
		return hold, nil
	}
	if id := planHoldID(s); len(s.plan.Guards) > 0 && !r.journal.Asked(journal.Approval(id)) {
		return &journal.Hold{ID: id, Guards: s.plan.Guards, Changes: s.plan.Changes}, nil
	}
	return nil, nil
}

// guard returns a HeldError for a change that lacks its approval.
func (r *Reconciler) guard(s *survey) error {
	phase, err := r.journal.Phase()
	if err != nil {
		return err
	}
	// An approval for another change must not wait around for that to come back.
	for _, id := range r.journal.Approvals() {
		if id != planHoldID(s) && (phase.Hold == nil || id != phase.Hold.ID || phase.Hold.Guards[0].Name != guardAhead) {
			if err := r.journal.Withdraw(journal.Approval(id)); err != nil {
				return err
			}
		}
	}
	hold, err := r.standingHold(s)
	if hold != nil {
		return holdError(hold)
	}
	return err
}

func (r *Reconciler) withdrawApprovals() error {
	for _, id := range r.journal.Approvals() {
		if err := r.journal.Withdraw(journal.Approval(id)); err != nil {
			return err
		}
	}
	return nil
}

// moveOn follows a change to the record that no run made. Approvals, and a run
// that failed, were about what was there before.
func (r *Reconciler) moveOn() error {
	last, err := r.journal.LatestChange()
	if err != nil {
		return err
	}
	if last != nil && last.Result != journal.Passed && last.Basis != "" {
		if last.Basis, last.Hosts = "", ""; last.Result == journal.Unknown {
			last.Result = journal.Failed
		}
		if err := r.journal.SaveRun(last); err != nil {
			return err
		}
	}
	return r.withdrawApprovals()
}

func unknownHoldID(run *journal.Run) string { return holdID(run.Token, guardUnknown) }

// unknownHold keeps work whose outcome is unknown from being repeated unasked.
// It lapses once the machines in question have been destroyed.
func unknownHold(run *journal.Run, s *survey) *journal.Hold {
	if run == nil || run.Result != journal.Unknown {
		return nil
	}
	alive := s.record.Survivors(s.desired)
	for _, step := range run.Steps {
		for _, task := range step.Tasks {
			onHost := task.Host != nowhere && task.Host != journal.Localhost && !step.Is(plan.Remove)
			if task.Result == journal.Unknown && (!onHost || alive[task.Host]) {
				return newHold(guardUnknown,
					fmt.Sprintf("in run %s, %s. Look at what it left; approving starts it again", run.ID, run.Error), run.Token)
			}
		}
	}
	return nil
}

func aheadHold(mirror *journal.Mirror) *journal.Hold {
	return newHold(guardAhead, "the bastion's record of what is applied is ahead of this journal: another muster has "+
		"worked there, or this state directory is an old copy. Approving takes the bastion's record",
		mirror.Writer, fmt.Sprint(mirror.Generation))
}

// keyHoldOr turns changed host keys into a hold when each could be a machine
// that was made again: a host with no incarnation has no other way to show that.
func keyHoldOr(err error) error {
	changes := changedKeys(err)
	if len(changes) == 0 || slices.ContainsFunc(changes, func(c *ssh.KeyChangedError) bool { return c.HasIncarnation }) {
		return err
	}
	slices.SortFunc(changes, func(a, b *ssh.KeyChangedError) int { return strings.Compare(a.Identity, b.Identity) })
	hold := &journal.Hold{}
	var identity []string
	for _, change := range slices.CompactFunc(changes, func(a, b *ssh.KeyChangedError) bool { return a.Identity == b.Identity }) {
		hold.Guards = append(hold.Guards, plan.Guard{Name: guardHostKey, Reason: fmt.Sprintf(
			"%s shows a new host key, %s, and the state cannot tell whether it was made again. Approving trusts that key",
			change.Host, change.Fingerprint)})
		hold.Keys = append(hold.Keys, journal.HostKey{Identity: change.Identity, Fingerprint: change.Fingerprint})
		identity = append(identity, change.Identity, change.Fingerprint)
	}
	hold.ID = holdID(identity...)
	return holdError(hold)
}

// changedKeys collects every KeyChangedError in a tree of errors.
func changedKeys(err error) []*ssh.KeyChangedError {
	switch wrapper := err.(type) { //nolint:errorlint // this walks the tree itself, to find more than the first
	case *ssh.KeyChangedError:
		return []*ssh.KeyChangedError{wrapper}
	case interface{ Unwrap() error }:
		return changedKeys(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		var all []*ssh.KeyChangedError
		for _, inner := range wrapper.Unwrap() {
			all = append(all, changedKeys(inner)...)
		}
		return all
	}
	return nil
}

// takeApprovals acts on those that change the journal rather than let a plan through.
func (r *Reconciler) takeApprovals() error {
	phase, err := r.journal.Phase()
	if err != nil {
		return err
	}
	if hold := phase.Hold; hold != nil && len(hold.Keys) > 0 && r.journal.Asked(journal.Approval(hold.ID)) {
		if err := r.acceptKeys(hold); err != nil {
			return err
		}
	}
	last, err := r.journal.Latest(nil)
	if last == nil || last.Result != journal.Unknown || !r.journal.Asked(journal.Approval(unknownHoldID(last))) {
		return err
	}
	last.Result, last.Approved = journal.Failed, true
	return r.journal.SaveRun(last)
}

func (r *Reconciler) acceptKeys(hold *journal.Hold) error {
	pins, err := ssh.OpenPins(r.journal.PinsPath())
	if err != nil {
		return err
	}
	for _, key := range hold.Keys {
		if err := pins.Accept(key.Identity, key.Fingerprint); err != nil {
			return err
		}
	}
	return r.journal.Withdraw(journal.Approval(hold.ID))
}

// missingHold is for a state that has gone missing since hosts were applied
// from it. It is nil for any other failure to read.
func (r *Reconciler) missingHold(cause error) (*journal.Hold, string, error) {
	wait, waiting := errors.AsType[*desired.WaitError](cause)
	if !waiting || !wait.Missing {
		return nil, "", nil
	}
	record, err := r.journal.Record()
	if err != nil {
		return nil, "", err
	}
	source := wait.Source
	if len(record.Attempted) == 1 && len(r.reader.Locations()) == 1 {
		source = record.Attempted[0].Source // the only source, whatever it is called now
	}
	changes := record.Loss(source)
	if len(changes) == 0 {
		return nil, "", nil
	}
	hold := newHold(guardMissing, "the state has gone missing since it was applied ("+wait.Reason+"). Put it back, or "+
		"approve to forget its hosts, after which they would be set up afresh", source, record.Time.UTC().String())
	hold.Changes = changes
	return hold, source, nil
}

func waitAdvice(wait *desired.WaitError) string {
	if wait.Missing {
		return "; waiting for Terraform's first apply. If there has been one, check the source and the workspace"
	}
	return "; waiting for Terraform to finish, as `muster serve` and `muster apply --wait 10m` do by themselves"
}

// withoutState explains why there is no state to act on. With mayHold, one that
// has gone missing is a change like any other.
func (r *Reconciler) withoutState(cause error, mayHold bool) error {
	wait, waiting := errors.AsType[*desired.WaitError](cause)
	if !waiting {
		return sourceError{cause}
	}
	hold, source, err := r.missingHold(cause)
	switch {
	case err != nil:
		return err
	case hold == nil || !mayHold:
		return &WaitingError{wait.Reason + waitAdvice(wait)}
	case !r.journal.Asked(journal.Approval(hold.ID)):
		return holdError(hold)
	}
	if err := r.editRecord(func(record *plan.Record) { record.Abandon(source) }); err != nil {
		return err
	}
	r.latest.Store(nil)
	return errors.Join(r.forgetHealth(), r.moveOn())
}
