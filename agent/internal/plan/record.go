package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/inventory"
)

// Record is what runs have done so far, host by host. The zero value is a
// pipeline that has never run.
type Record struct {
	// Members are the hosts and clusters that a run has touched, in order.
	Members []*Member
	Groups  []*inventory.Group
	Progress
}

// Progress is the part of a Record that is about no single host.
type Progress struct {
	// Attempted is the state that a run last started on, which guards compare
	// with. Applied is the last that was carried out in full, at Time.
	Attempted []Revision
	Applied   []Revision
	Time      time.Time
	Tainted   []string
	// Digest is the Plan.Digest that was last carried out in full.
	Digest string
	// Departed are the hosts that have gone, until the after_remove steps have passed.
	Departed []*inventory.Host
	// Once names the `once` steps that have passed and run on no host.
	Once []string
	// Edition is that of the members' hosts and digests. The first release wrote none.
	Edition inventory.Edition
	Upgrade *Upgrade
	// Code is what was last applied in full. Proven is the last that had soaked when
	// other code came. Either may be nil.
	Code, Proven *Code
	// WithoutStateLogins is set for good in a record that the first edition began. That
	// read no logins from the state, and its steps go on logging in as they did.
	WithoutStateLogins bool
}

// Member is one host or cluster in the Record.
type Member struct {
	Host *inventory.Host
	// Applied is set once a whole run has passed with the member in it.
	Applied bool
	// Bootstrapped is set until then, from the moment that a create step has passed.
	Bootstrapped bool
	// Replaced is set when an operator has confirmed that the machine was made
	// again, although the state does not show it.
	Replaced bool
	// Fingerprint covers the name, address, groups and variables that are known
	// to be applied. It is empty while an update is under way.
	Fingerprint string
	// Steps holds, for each step, the digest that is known to be applied.
	Steps map[string]string
	// Created holds the SourceDigest of each create step that has passed, until Applied.
	Created map[string]string
	// Once names the `once` steps that have passed on this incarnation.
	Once    []string
	Pending *Pending
}

// Pending is what a tolerated host still has to catch up on.
type Pending struct {
	Reason string `json:"reason"`
	// Event is the one that the run had for the host, or empty for a host
	// that only a step's pattern brought in.
	Event string `json:"event,omitempty"`
	// Steps is empty when only a check is owed.
	Steps []string `json:"steps,omitempty"`
}

// IsCluster tells a cluster from a host.
func (m *Member) IsCluster() bool { return isCluster(m.Host) }

func isCluster(host *inventory.Host) bool { return strings.HasPrefix(host.Name, clusterPrefix) }

// is reports whether a host that was matched with the member is the same machine.
func (m *Member) is(host *inventory.Host) bool {
	return !m.Replaced && inventory.SameMachine(m.Host, host)
}

func (m *Member) hasCreated(step Step) bool {
	outline, passed := m.Created[step.Name]
	return passed && outline == step.SourceDigest
}

// established reports whether losing the member would lose finished work.
func (m *Member) established() bool { return m.Applied || m.Bootstrapped }

// Inventory returns a copy of the hosts that runs have touched, in their groups.
func (r *Record) Inventory() *inventory.Inventory {
	inv := &inventory.Inventory{Groups: r.Groups}
	for _, member := range r.Members {
		if !member.IsCluster() {
			inv.Hosts = append(inv.Hosts, member.Host)
		}
	}
	return inv.Clone()
}

// ByName indexes the members by their hosts' names.
func (r *Record) ByName() map[string]*Member {
	index := make(map[string]*Member, len(r.Members))
	for _, member := range r.Members {
		index[member.Host.Name] = member
	}
	return index
}

// Survivors tells, by their recorded names, the members whose machines still exist.
func (r *Record) Survivors(desired *Desired) map[string]bool {
	alive := map[string]bool{}
	for _, member := range r.Members {
		alive[member.Host.Name] = true
	}
	for _, member := range pair(r, desired).gone {
		delete(alive, member.Host.Name)
	}
	return alive
}

// Counterparts gives, by desired name, the record of each machine that has one.
func (r *Record) Counterparts(desired *Desired) map[string]*Member {
	return r.counterparts(desired.Inventory.Hosts)
}

func (r *Record) counterparts(hosts []*inventory.Host) map[string]*Member {
	members := map[string]*Member{}
	for i, match := range inventory.Match(r.hosts(), hosts) {
		if match >= 0 && r.Members[match].is(hosts[i]) {
			members[hosts[i].Name] = r.Members[match]
		}
	}
	return members
}

// Doubted names the desired hosts that may have been made again: their MAC address
// has changed, and nothing else tells. Only their host keys can settle that.
func (r *Record) Doubted(desired *Desired) []string {
	var names []string
	var members map[string]*Member
	for _, host := range desired.Inventory.Hosts {
		if host.Evidence == nil || host.Skip {
			continue
		}
		if members == nil {
			members = r.Counterparts(desired)
		}
		member := members[host.Name]
		if member == nil || member.Host.Drained || member.Host.Evidence == nil {
			continue
		}
		if member.Host.Evidence.Incarnation != host.Evidence.Incarnation {
			names = append(names, host.Name)
		}
	}
	return names
}

// PendingHosts names those that have something to catch up on.
func (r *Record) PendingHosts() []string {
	var names []string
	for _, member := range r.Members {
		if member.Pending != nil {
			names = append(names, member.Host.Name)
		}
	}
	return names
}

// OnceDone tells, by name, the hosts on whose machines a `once` step has passed.
func (r *Record) OnceDone(step string, hosts []*inventory.Host) map[string]bool {
	done := map[string]bool{}
	for name, member := range r.counterparts(hosts) {
		done[name] = slices.Contains(member.Once, step)
	}
	return done
}

// Loss describes the removal of all that was applied from one source.
func (r *Record) Loss(source string) []Change {
	var lost []Change
	for _, member := range r.Members {
		if member.established() && member.Host.Source == source {
			lost = append(lost, describe(Remove, member.Host))
		}
	}
	return lost
}

func (r *Record) hosts() []*inventory.Host {
	hosts := make([]*inventory.Host, len(r.Members))
	for i, member := range r.Members {
		hosts[i] = member.Host
	}
	return hosts
}

// Without returns a copy of an inventory that lacks the named hosts.
func Without(inv *inventory.Inventory, names []string) *inventory.Inventory {
	inv = inv.Clone()
	if len(names) == 0 {
		return inv
	}
	unwanted := SetOf(names)
	inv.Hosts = slices.DeleteFunc(inv.Hosts, func(h *inventory.Host) bool { return unwanted[h.Name] })
	for _, group := range inv.Groups {
		group.Hosts = slices.DeleteFunc(group.Hosts, func(name string) bool { return unwanted[name] })
	}
	return inv
}

// SetOf makes a list quick to search.
func SetOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
