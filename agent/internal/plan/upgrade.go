package plan

import (
	"cmp"

	"github.com/muster/muster/inventory"
)

// Upgrade keeps the change that a migrated record stood at from looking like a
// new one. It is dropped as soon as anything else is applied.
type Upgrade struct {
	// Latest names that change as it is read today. Former names it as the
	// earlier edition did, and so as holds, approvals and a failed run do.
	Latest Digests `json:"latest"`
	Former Digests `json:"former"`
	// Waiting holds the identities of the hosts that steps could not reach under
	// the earlier edition. Taking them in at once would start a run.
	Waiting []string `json:"waiting,omitempty"`
	// Steps gives the latest digest of each step for its former one, where they differ.
	Steps map[string]string `json:"steps,omitempty"`
}

// Digests are a Plan's Digest and HostsDigest.
type Digests struct {
	Change string `json:"change"`
	Hosts  string `json:"hosts"`
}

func digestsOf(pairs *pairing, desired *Desired) Digests {
	hosts := hostsDigest(pairs, desired)
	return Digests{Change: changeDigest(hosts, desired), Hosts: hosts}
}

// digests names a change, by its former name if it had one.
func (r *Record) digests(pairs *pairing, desired *Desired) Digests {
	digests := digestsOf(pairs, desired)
	if r.Upgrade != nil && digests.Change == r.Upgrade.Latest.Change {
		digests.Change = r.Upgrade.Former.Change
	}
	if r.Upgrade != nil && digests.Hosts == r.Upgrade.Latest.Hosts {
		digests.Hosts = r.Upgrade.Former.Hosts
	}
	return digests
}

// OutdatedEdition is the edition that wrote the record, if it needs Migrate, and
// otherwise zero.
func (r *Record) OutdatedEdition() inventory.Edition {
	if len(r.Members) == 0 || r.Edition >= inventory.LatestEdition {
		return 0
	}
	return max(r.Edition, inventory.FirstEdition)
}

// UsesStateLogins reports whether steps log in as the state says, where nothing else does.
func (r *Record) UsesStateLogins() bool {
	return !r.WithoutStateLogins && r.OutdatedEdition() != inventory.FirstEdition
}

// Migrate makes the record what the latest edition would have written. Its
// arguments are one state and configuration, as the record's own edition reads
// them and as the latest does.
//
// Whatever was applied in its former form counts as applied in its latest. All
// else stays due, so a real change that arrives with an upgrade is not lost.
func (r *Record) Migrate(former, latest *Desired) {
	if r.OutdatedEdition() == 0 {
		return
	}
	r.WithoutStateLogins = !r.UsesStateLogins()
	r.Edition = inventory.LatestEdition
	was := pair(r, former)
	upgrade := &Upgrade{Former: digestsOf(was, former), Steps: map[string]string{}}
	for i, step := range former.Steps {
		if step.Digest != latest.Steps[i].Digest {
			upgrade.Steps[step.Digest] = latest.Steps[i].Digest
		}
	}

	hosts := latest.members()
	prints := fingerprints(latest.Inventory, hosts)
	unchanged := 0
	for i, match := range matchEditions(former.members(), hosts) {
		host := hosts[i]
		if !host.Skip && (match < 0 || was.listed[match].host.Skip) {
			upgrade.Waiting = append(upgrade.Waiting, host.Identity())
		}
		if match < 0 || was.listed[match].member == nil {
			continue
		}
		e := was.listed[match]
		e.member.migrateSteps(former.Steps, latest.Steps, e.host.Name, host.Name)
		if e.member.Fingerprint == e.fingerprint {
			e.member.restate(host, prints[i])
			unchanged++
		}
	}
	if unchanged == len(r.Members) && unchanged == len(was.listed) {
		r.relist(latest, pair(r, latest))
	}
	r.learnEvidence(latest)

	held := latest.skipping(upgrade.Waiting)
	upgrade.Latest = digestsOf(pair(r, held), held)
	if upgrade.Latest != upgrade.Former || len(upgrade.Waiting) > 0 {
		r.Upgrade = upgrade
	}
}

// MigrateRun gives the steps of a run that failed before the upgrade their latest
// digests, so that it can be resumed. The run may be nil.
func (r *Record) MigrateRun(failed *Run) {
	if r.Upgrade == nil || failed == nil {
		return
	}
	for _, step := range failed.Steps {
		step.Work.Digest = cmp.Or(r.Upgrade.Steps[step.Work.Digest], step.Work.Digest)
	}
}

// matchEditions is inventory.Match for two readings of one state. It falls back
// on names, because a host from an output or an ansible_host takes the identity
// of its machine once that machine's address can be read.
func matchEditions(former, latest []*inventory.Host) []int {
	matches := inventory.Match(former, latest)
	unmatched := make(map[string]int, len(former))
	for i, host := range former {
		unmatched[host.Name] = i
	}
	for _, match := range matches {
		if match >= 0 {
			delete(unmatched, former[match].Name)
		}
	}
	for i, host := range latest {
		if match, found := unmatched[host.Name]; found && matches[i] < 0 {
			matches[i] = match
		}
	}
	return matches
}

// migrateSteps renames the digests of the steps that were applied as they stand.
// The two lists have the same steps in the same order.
func (m *Member) migrateSteps(former, latest []Step, formerName, latestName string) {
	for i, step := range former {
		if applied, found := m.Steps[step.Name]; found && applied == step.digestFor(formerName) {
			m.Steps[step.Name] = latest[i].digestFor(latestName)
		}
		if m.hasCreated(step) {
			m.Created[step.Name] = latest[i].SourceDigest
		}
	}
}

// restate describes the member's machine anew, and counts that as applied.
func (m *Member) restate(host *inventory.Host, fingerprint string) {
	restated := *host
	restated.Drained = m.Host.Drained
	m.Host = &restated
	m.Fingerprint = fingerprint
}

// learnEvidence gives every member whose machine still exists what the state
// shows of it, so that a later reinstall is seen.
func (r *Record) learnEvidence(desired *Desired) {
	existing := desired.members()
	for _, absent := range desired.Absent {
		existing = append(existing, absent.Host)
	}
	for i, match := range inventory.Match(r.hosts(), existing) {
		if match >= 0 && inventory.SameMachine(r.Members[match].Host, existing[i]) {
			host := *r.Members[match].Host
			host.Evidence = existing[i].Evidence
			r.Members[match].Host = &host
		}
	}
}

// skipping returns a copy in which the hosts with these identities are skipped.
func (d *Desired) skipping(identities []string) *Desired {
	if len(identities) == 0 {
		return d
	}
	copied := *d
	copied.Inventory = d.Inventory.Clone()
	skipped := SetOf(identities)
	for _, host := range copied.Inventory.Hosts {
		host.Skip = host.Skip || skipped[host.Identity()]
	}
	return &copied
}

// Waiting names the desired hosts that must be skipped for now: only the upgrade
// has brought them in, and nothing has changed since.
func (r *Record) Waiting(desired *Desired) map[string]bool {
	if r.Upgrade == nil || len(r.Upgrade.Waiting) == 0 {
		return nil
	}
	held := desired.skipping(r.Upgrade.Waiting)
	if digestsOf(pair(r, held), held) != r.Upgrade.Latest {
		return nil
	}
	identities := SetOf(r.Upgrade.Waiting)
	waiting := map[string]bool{}
	for _, host := range desired.Inventory.Hosts {
		if identities[host.Identity()] {
			waiting[host.Name] = true
		}
	}
	return waiting
}

// followEdition notes which edition the record is about to take its hosts from.
func (r *Record) followEdition(pairs *pairing, desired *Desired) {
	r.WithoutStateLogins = !r.UsesStateLogins()
	r.Edition = max(r.Edition, desired.Edition)
	if r.Upgrade != nil && digestsOf(pairs, desired) != r.Upgrade.Latest {
		r.Upgrade = nil
	}
}
