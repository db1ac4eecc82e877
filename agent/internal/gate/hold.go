package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

// The guards that come from the world. Those that come from a change to the
// state are in package plan.
const (
	guardMissing     = "missing"
	guardHostKey     = "host_key"
	guardAhead       = "bastion_ahead"
	guardUnknown     = "unknown_outcome"
	guardUnavailable = "unavailable"
)

// Hold is a change that waits for approval. It has at least one guard.
type Hold struct {
	ID      string
	Guards  []plan.Guard
	Changes []plan.Change
	// Forced is set when only `apply --force` asks for the change.
	Forced bool
	// Keys are the host keys that an approval would accept.
	Keys []HostKey
}

// HostKey is a key that a host has newly shown. A DoubtHold has no fingerprints.
type HostKey struct {
	Identity    string
	Fingerprint string
}

// Message gives the reasons, and what to do.
func (h *Hold) Message() string {
	message := "held: " + plan.JoinGuards(h.Guards) + ". Review it with `muster plan`, then run `muster approve " + h.ID + "`"
	if h.EndsByItself() {
		message = h.Guards[0].Reason + ". To let it through now, run `muster approve " + h.ID + "`"
	}
	if h.Forced {
		message += " and `muster apply --force`"
	}
	return message
}

// FoundByConnecting reports whether only a connection to the hosts can tell
// that the hold still stands. The hold may be nil.
func (h *Hold) FoundByConnecting() bool {
	return h.has(guardHostKey) || h.has(guardAhead) || h.has(guardUnavailable)
}

// IsAhead reports whether the hold is on taking the bastion's record. The hold
// may be nil.
func (h *Hold) IsAhead() bool { return h.has(guardAhead) }

func (h *Hold) has(name string) bool {
	return h != nil && slices.ContainsFunc(h.Guards, func(guard plan.Guard) bool { return guard.Name == name })
}

// GuardNames has each name once.
func (h *Hold) GuardNames() []string {
	var names []string
	for _, guard := range h.Guards {
		if !slices.Contains(names, guard.Name) {
			names = append(names, guard.Name)
		}
	}
	return names
}

// holdID names one change, the same on every machine that has the journal.
// Approvals are stored by it, so the same parts must always give the same ID.
func holdID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}

func newHold(guard, reason string, identity ...string) *Hold {
	return &Hold{ID: holdID(append(identity, guard)...), Guards: []plan.Guard{{Name: guard, Reason: reason}}}
}

// Change is one state, compared with the record.
type Change struct {
	Record  *plan.Record
	Desired *plan.Desired
	Plan    *plan.Plan
	Forced  bool
	// PromotionID names its code in a workspace that follows another, and is otherwise empty.
	PromotionID string
}

// ID is what an approval of the change names. It leaves the guards out: they
// lapse one by one as a run goes on, and the approval must last until it has passed.
func (c Change) ID() string {
	parts := append([]string{c.Plan.Digest}, c.Desired.Tainted...)
	for _, now := range c.Desired.Sources {
		wentBack := slices.ContainsFunc(c.Record.Applied, func(was plan.Revision) bool {
			return was.Source == now.Source && now.Serial < was.Serial
		})
		if wentBack {
			parts = append(parts, fmt.Sprint(now.Serial))
		}
	}
	return holdID(parts...)
}

// Hold is the hold that stands on the change and lacks its approval, or nil.
// The latest run may be nil.
func (c Change) Hold(latest *plan.Run, approvals []string) *Hold {
	unknown := UnknownHold(latest, c.Record, c.Desired)
	if unknown != nil && !slices.Contains(approvals, unknown.ID) {
		return unknown
	}
	if len(c.Plan.Guards) > 0 && !slices.Contains(approvals, c.ID()) {
		return &Hold{ID: c.ID(), Guards: c.Plan.Guards, Changes: c.Plan.Changes, Forced: c.Forced}
	}
	return nil
}

// StaleApprovals are those for a change that is no longer the present one. They
// must not wait around for it to come back. The recorded hold may be nil.
func (c Change) StaleApprovals(approvals []string, recorded *Hold) []string {
	return slices.DeleteFunc(slices.Clone(approvals), func(id string) bool {
		return c.IsNamedBy(id) || recorded.FoundByConnecting() && id == recorded.ID
	})
}

// UnknownHoldID is the ID of the hold on a run whose outcome is unknown.
func UnknownHoldID(run *plan.Run) string { return holdID(run.Token, guardUnknown) }

// UnknownHold keeps work whose outcome is unknown from being repeated unasked.
// It is nil for any other run, and once the machines in question are destroyed.
func UnknownHold(run *plan.Run, record *plan.Record, desired *plan.Desired) *Hold {
	if run == nil || run.Result != plan.Unknown {
		return nil
	}
	alive := record.Survivors(desired)
	for _, step := range run.Steps {
		for _, task := range step.Tasks {
			onHost := task.Target != plan.Controller && task.Target != plan.Localhost && !step.Work.Is(plan.Remove)
			if task.Result == plan.Unknown && (!onHost || alive[task.Target]) {
				reason := fmt.Sprintf("in run %s, %s. Look at what it left; approving starts it again", run.ID, run.Error)
				return newHold(guardUnknown, reason, run.Token)
			}
		}
	}
	return nil
}

// AheadHold is for a copy on the bastion that is ahead of this journal.
func AheadHold(writer string, generation int64) *Hold {
	return newHold(guardAhead, "the bastion's record of what is applied is ahead of this journal: another muster has "+
		"worked there, or this state directory is an old copy. Approving takes the bastion's record",
		writer, fmt.Sprint(generation))
}

// MissingHold is for a source whose state has gone missing. It is nil if nothing
// was applied from that source.
func MissingHold(record *plan.Record, source, reason string) *Hold {
	changes := record.Loss(source)
	if len(changes) == 0 {
		return nil
	}
	hold := newHold(guardMissing, "the state has gone missing since it was applied ("+reason+"). Put it back, or "+
		"approve to forget its hosts, after which they would be set up afresh", source, record.Time.UTC().String())
	hold.Changes = changes
	return hold
}

// UnavailableHold is for a batch that would leave too few hosts in service. Its
// approval covers that step of that change, for as long as the same hosts are sick.
func UnavailableHold(run *plan.Run, step string, batch, sick []string, limit int) *Hold {
	reason := fmt.Sprintf("step %q would work on %s", step, plan.Summarise(batch))
	if len(sick) > 0 {
		reason += fmt.Sprintf(" while its gate does not pass on %s", plan.Summarise(sick))
	}
	reason += fmt.Sprintf(", and max_unavailable allows %d. Mend that first; approving goes on all the same", limit)
	return newHold(guardUnavailable, reason, append([]string{run.Digest, fmt.Sprint(run.Kind), step}, sick...)...)
}

// DoubtHold is for hosts that may have been made again, and that have no pinned key
// to tell by. It is nil for none.
func DoubtHold(hosts []*inventory.Host) *Hold {
	if len(hosts) == 0 {
		return nil
	}
	hold := &Hold{}
	var identity []string
	for _, host := range hosts {
		hold.Guards = append(hold.Guards, plan.Guard{Name: guardHostKey, Reason: host.Name + " has a new MAC address and no pinned " +
			"host key, so nothing tells whether it was made again. " + howToSettle})
		hold.Keys = append(hold.Keys, HostKey{Identity: host.Identity()})
		identity = append(identity, host.Identity(), host.Evidence.Incarnation)
	}
	hold.ID = holdID(identity...)
	return hold
}

const howToSettle = "Approving takes it for a new machine, and runs the steps of a replacement; " +
	"`muster approve --same-machine` takes it for the same"

// OffersReplacement reports whether the hold says that approving replaces its hosts.
// One that release 272a565 stored says that approving trusts the key, and does no more.
func (h *Hold) OffersReplacement() bool {
	return slices.ContainsFunc(h.Guards, func(guard plan.Guard) bool { return strings.HasSuffix(guard.Reason, howToSettle) })
}

// KeyChange is a host that shows another key than its pinned one.
type KeyChange struct {
	Host string
	Key  HostKey
	// StateWouldShow is set when the state would show that the machine was made again.
	StateWouldShow bool
}

// KeyHold is for changed host keys that could each be a machine that was made
// again: on some providers nothing else shows that. It is nil if
// there are none, or if any other key has changed.
func KeyHold(changes []KeyChange) *Hold {
	if len(changes) == 0 || slices.ContainsFunc(changes, func(change KeyChange) bool { return change.StateWouldShow }) {
		return nil
	}
	changes = slices.Clone(changes)
	slices.SortFunc(changes, func(a, b KeyChange) int { return strings.Compare(a.Key.Identity, b.Key.Identity) })
	changes = slices.CompactFunc(changes, func(a, b KeyChange) bool { return a.Key.Identity == b.Key.Identity })

	hold := &Hold{}
	var identity []string
	for _, change := range changes {
		hold.Guards = append(hold.Guards, plan.Guard{Name: guardHostKey, Reason: fmt.Sprintf(
			"%s shows a new host key, %s, and the state cannot tell whether it was made again. %s",
			change.Host, change.Key.Fingerprint, howToSettle)})
		hold.Keys = append(hold.Keys, change.Key)
		identity = append(identity, change.Key.Identity, change.Key.Fingerprint)
	}
	hold.ID = holdID(identity...)
	return hold
}
