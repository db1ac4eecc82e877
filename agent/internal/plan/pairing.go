package plan

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// pairing lines the desired members up with the record's.
type pairing struct {
	// listed are the desired hosts and clusters, in order.
	listed []entry
	// gone are the members whose machine no longer exists, replaced ones too.
	gone []*Member
	// frozen are the members that stay as they are: stopped, excluded, or
	// replaced by a host that is skipped.
	frozen map[*Member]bool
	notes  []Note
}

// entry is one desired member.
type entry struct {
	host        *inventory.Host
	fingerprint string
	// member is the record of this same machine, and replaces that of the one
	// which had its place. At most one is set.
	member, replaces *Member
}

// active reports whether events and steps concern the entry.
func (e entry) active() bool { return !e.host.Skip && (e.member == nil || !e.member.Host.Drained) }

func pair(record *Record, desired *Desired) *pairing {
	members := desired.members()
	prints := fingerprints(desired.Inventory, members)
	existing := slices.Clone(members)
	for _, absent := range desired.Absent {
		existing = append(existing, absent.Host)
	}
	recorded := record.hosts()

	p := &pairing{listed: make([]entry, len(members)), frozen: map[*Member]bool{}}
	survives := make([]bool, len(recorded))
	for i, match := range inventory.Match(recorded, existing) {
		var member *Member
		if match >= 0 {
			member = record.Members[match]
		}
		if member != nil && isCluster(existing[i]) {
			// Hosts followed the record when their inventory was built.
			existing[i].Follow(member.Host)
		}
		same := member != nil && member.is(existing[i])
		if i >= len(members) {
			if same {
				survives[match] = true
				p.frozen[member] = true
				p.notes = append(p.notes, Note{member.Host.Name, desired.Absent[i-len(members)].Reason})
			}
			continue
		}
		e := entry{host: members[i], fingerprint: prints[i]}
		switch {
		case same:
			e.member = member
			survives[match] = true
		case member != nil && e.host.Skip:
			survives[match] = true
			p.frozen[member] = true
		default:
			e.replaces = member
		}
		p.listed[i] = e
		p.noteIfSkipped(e)
	}
	for i, member := range record.Members {
		if !survives[i] {
			p.gone = append(p.gone, member)
		}
	}
	return p
}

func (p *pairing) noteIfSkipped(e entry) {
	switch {
	case e.member != nil && e.member.Host.Drained:
		p.notes = append(p.notes, DrainedNote(e.host.Name))
	case e.host.Skip:
		p.notes = append(p.notes, Note{e.host.Name, "skipped by the inventory block"})
	}
}

// DrainedNote is the Note on a host that has been drained.
func DrainedNote(host string) Note {
	return Note{host, "drained; `muster drain --undo " + host + "` takes it back"}
}

// Leaving names the hosts of before whose machines are not in after.
func Leaving(before, after *Desired) []string {
	var record Record
	for _, host := range before.Inventory.Hosts {
		record.Members = append(record.Members, &Member{Host: host})
	}
	var names []string
	for _, member := range pair(&record, after).gone {
		names = append(names, member.Host.Name)
	}
	return names
}

// lifecycle is where the fleet as a whole stands.
type lifecycle int

const (
	// standing: something that was set up survives, so changes are incremental.
	standing lifecycle = iota
	// creating: nothing survives, and there are hosts to set up.
	creating
	// vacant: nothing survives, and nothing takes its place.
	vacant
)

func (p *pairing) lifecycle() lifecycle {
	counts := func(host *inventory.Host) bool { return !slices.Contains(host.Roles, inventory.Bastions) }
	// A bastion outlives the cluster behind it, so it proves nothing, unless
	// bastions are all that this pipeline has.
	if !slices.ContainsFunc(p.listed, func(e entry) bool { return counts(e.host) }) &&
		!slices.ContainsFunc(p.gone, func(m *Member) bool { return counts(m.Host) }) {
		counts = func(*inventory.Host) bool { return true }
	}
	for member := range p.frozen {
		if member.established() && counts(member.Host) {
			return standing
		}
	}
	state := vacant
	for _, e := range p.listed {
		switch {
		case !counts(e.host):
		case e.member != nil && e.member.established():
			return standing
		case e.active():
			state = creating
		}
	}
	return state
}
