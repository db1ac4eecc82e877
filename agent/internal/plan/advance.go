package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/inventory"
)

// The methods here move a Record along with a run. Each can be repeated, since
// a crash may fall between saving the record and saving the run.

// BeginSecondPass starts the second pass: it forgets the members that are gone, takes in
// the new ones, and stops vouching for whatever the work is about to change.
func (r *Record) BeginSecondPass(desired *Desired, work []Work) {
	pairs := pair(r, desired)
	r.followEdition(pairs, desired)
	state := pairs.lifecycle()
	r.Departed = r.departures(pairs, desired)
	if state == creating && slices.ContainsFunc(pairs.gone, (*Member).established) {
		r.Once = nil
	}
	for i, e := range pairs.listed {
		switch {
		case !e.active() || state == vacant:
		case e.member == nil:
			pairs.listed[i].member = &Member{Host: e.host, Fingerprint: e.fingerprint}
		case state == creating && e.member.Applied:
			*e.member = Member{Host: e.host, Fingerprint: e.fingerprint, Once: e.member.Once}
		case !e.member.established():
			e.member.Fingerprint = e.fingerprint
		case e.member.Fingerprint != e.fingerprint:
			e.member.Fingerprint = ""
		}
	}
	r.relist(desired, pairs)
	r.Attempted = desired.Sources
	r.Tainted = desired.Tainted
	r.Digest = ""
	if state == vacant {
		r.Once = nil
	}

	members := r.ByName()
	for _, w := range work {
		if !w.Is(Update) || w.Only != nil {
			continue
		}
		for _, name := range w.Updated {
			if member := members[name]; member != nil && member.Applied && member.Fingerprint != "" {
				delete(member.Steps, w.Step)
			}
		}
	}
}

// departures are the hosts that the after_remove steps are due for. The record
// keeps them, because it forgets their members before those steps run.
func (r *Record) departures(pairs *pairing, desired *Desired) []*inventory.Host {
	awaited := slices.ContainsFunc(desired.Steps, func(step Step) bool { return step.on(AfterRemove) })
	if !awaited || pairs.lifecycle() != standing {
		return nil
	}
	departed := slices.Clone(r.Departed)
	roles := rolesOf(r.Groups)
	for _, member := range pairs.gone {
		host := *member.Host
		host.Roles = roles(member.Host)
		host.Vars = nil // they may hold sealed secrets
		// A replacement that has gone in turn takes the place of its predecessor.
		departed = slices.DeleteFunc(departed, func(earlier *inventory.Host) bool { return earlier.Name == host.Name })
		departed = append(departed, &host)
	}
	return departed
}

// relist makes the record's inventory the desired one, with the frozen members
// kept in their places and groups.
func (r *Record) relist(desired *Desired, pairs *pairing) {
	place := make(map[*Member]int, len(r.Members))
	for i, member := range r.Members {
		place[member] = i
	}
	var members []*Member
	var unrecorded []string
	taken := map[string]bool{}
	for _, e := range pairs.listed {
		if e.member == nil {
			unrecorded = append(unrecorded, e.host.Name)
			continue
		}
		host := *e.host
		host.Drained = e.member.Host.Drained
		e.member.Host = &host
		taken[host.Name] = true
		members = append(members, e.member)
	}
	inv := Without(desired.Inventory, unrecorded)

	formerGroups := memberships(r.Groups)
	for _, member := range r.Members {
		if !pairs.frozen[member] {
			continue
		}
		host := *member.Host
		groups := formerGroups[member.Host.Name]
		for taken[host.Name] {
			host.Name += "-old"
		}
		member.Host = &host
		taken[host.Name] = true
		members = append(members, member)
		for _, name := range groups {
			if group := inv.Group(name); group != nil {
				group.Hosts = append(group.Hosts, host.Name)
			}
		}
	}
	if len(pairs.frozen) > 0 {
		restoreOrder(members, inv.Groups, place)
	}
	r.Members = members
	r.Groups = inv.Groups
}

// restoreOrder puts members that were recorded before back in that order, ahead
// of the new ones.
func restoreOrder(members []*Member, groups []*inventory.Group, place map[*Member]int) {
	rank := make(map[string]int, len(members))
	for _, member := range members {
		at, known := place[member]
		if !known {
			at = len(place)
		}
		rank[member.Host.Name] = at
	}
	byRank := func(a, b string) int { return cmp.Compare(rank[a], rank[b]) }
	slices.SortStableFunc(members, func(a, b *Member) int { return byRank(a.Host.Name, b.Host.Name) })
	for _, group := range groups {
		slices.SortStableFunc(group.Hosts, byRank)
	}
}

// Passes are where one step has done what no later run may repeat.
type Passes struct {
	Step Step `json:"step"`
	// Once is for PassOnce, and Created and Whole are for PassCreate.
	Once    []string `json:"once,omitempty"`
	Created []string `json:"created,omitempty"`
	Whole   bool     `json:"whole,omitempty"`
}

// Note takes in the passes of a step.
func (r *Record) Note(passes Passes) {
	r.PassOnce(passes.Step.Name, passes.Once)
	r.PassCreate(passes.Step, passes.Created, passes.Whole)
}

// PassCreate notes that a create step has passed on some hosts, so that it is
// not repeated there. With whole, it has passed altogether, and hosts that
// appear from now on are added to this cluster rather than created with it.
func (r *Record) PassCreate(step Step, hosts []string, whole bool) {
	members := r.ByName()
	for _, name := range hosts {
		switch member := members[name]; {
		case member == nil:
		case member.Pending != nil:
			member.Pending.Steps = slices.DeleteFunc(member.Pending.Steps, func(owed string) bool { return owed == step.Name })
		case !member.Applied:
			if member.Created == nil {
				member.Created = map[string]string{}
				member.Steps = nil
			}
			if member.Steps == nil {
				member.Steps = map[string]string{}
			}
			member.Created[step.Name] = step.SourceDigest
			member.Steps[step.Name] = step.digestFor(name)
			member.Bootstrapped = member.Bootstrapped || whole
		}
	}
}

// PassOnce notes that a `once` step has passed on some hosts; "" stands for a
// step that runs on none.
func (r *Record) PassOnce(step string, hosts []string) {
	members := r.ByName()
	for _, name := range hosts {
		if member := members[name]; member != nil {
			member.Once = union(member.Once, []string{step})
		} else {
			r.Once = union(r.Once, []string{step})
		}
	}
}

// Commit ends a run that has passed. Pending hosts keep what they owe. Dropped
// hosts, which vanished meanwhile, are left for the next plan.
func (r *Record) Commit(desired *Desired, pending map[string]*Pending, dropped []string, now time.Time) {
	r.noteCode(desired.Code, r.commit(desired, pending, dropped, now), true, now)
}

// commit returns the members that now owe nothing.
func (r *Record) commit(desired *Desired, pending map[string]*Pending, dropped []string, now time.Time) map[*Member]bool {
	pairs := pair(r, desired)
	reached := map[*Member]bool{}
	r.Departed = nil
	vanished := SetOf(dropped)
	shared := digestsFor(desired.Steps, "")
	perHost := slices.ContainsFunc(desired.Steps, func(s Step) bool { return s.HostDigests != nil })
	for _, e := range pairs.listed {
		if e.member == nil || !e.active() {
			continue
		}
		if vanished[e.host.Name] {
			// Should it come back, the cluster will have been made without it.
			e.member.Bootstrapped = false
			continue
		}
		e.member.Applied = true
		e.member.Bootstrapped = false
		e.member.Created = nil
		e.member.Fingerprint = e.fingerprint
		e.member.Pending = pending[e.host.Name]
		reached[e.member] = e.member.Pending == nil
		if perHost {
			e.member.Steps = digestsFor(desired.Steps, e.host.Name)
		} else {
			e.member.Steps = maps.Clone(shared)
		}
	}
	r.Applied = desired.Sources
	r.Time = now
	r.Digest = r.digests(pairs, desired).Change
	return reached
}

// Accept records a state for which no step runs.
func (r *Record) Accept(desired *Desired, now time.Time) {
	var untouched []string
	if pair(r, desired).lifecycle() == vacant {
		// A bastion that is left over keeps whatever change it is due.
		for _, host := range desired.members() {
			untouched = append(untouched, host.Name)
		}
	}
	r.BeginSecondPass(desired, nil)
	r.noteCode(desired.Code, r.commit(desired, nil, untouched, now), false, now)
}

// digestsFor holds only the steps that a changed definition would start again.
func digestsFor(steps []Step, host string) map[string]string {
	digests := map[string]string{}
	for _, step := range steps {
		if step.on(Update) {
			digests[step.Name] = step.digestFor(host)
		}
	}
	return digests
}

// SetDrained marks hosts, given by their desired names, as drained or not.
func (r *Record) SetDrained(desired *Desired, hosts []string, drained bool) {
	members := r.Counterparts(desired)
	for _, name := range hosts {
		if member := members[name]; member != nil {
			host := *member.Host
			host.Drained = drained
			member.Host = &host
		}
	}
}

// Abandon forgets the members of a source whose state is gone for good.
func (r *Record) Abandon(source string) {
	var lost []string
	for _, member := range r.Members {
		if member.Host.Source == source {
			lost = append(lost, member.Host.Name)
		}
	}
	r.Groups = Without(r.Inventory(), lost).Groups
	r.Members = slices.DeleteFunc(r.Members, func(m *Member) bool { return m.Host.Source == source })
	of := func(revision Revision) bool { return revision.Source == source }
	r.Attempted = slices.DeleteFunc(slices.Clone(r.Attempted), of)
	r.Applied = slices.DeleteFunc(slices.Clone(r.Applied), of)
	r.Digest = ""
	if len(r.Members) == 0 {
		r.Once = nil
	}
}

// RemovalInventory is the applied inventory as the remove pass uses it. Hosts
// that survive are dialled as the state now has them, and those that have no
// address any more, or are skipped, are marked Skip.
func (r *Record) RemovalInventory(desired *Desired) *inventory.Inventory {
	pairs := pair(r, desired)
	inv := r.Inventory()
	hosts := inv.ByName()
	for _, member := range pairs.gone {
		if host := hosts[member.Host.Name]; host != nil {
			host.Skip = false
		}
	}
	for member := range pairs.frozen {
		if host := hosts[member.Host.Name]; host != nil {
			host.Skip = true
		}
	}
	for _, e := range pairs.listed {
		if e.member != nil && !e.member.IsCluster() {
			host := hosts[e.member.Host.Name]
			host.Address = e.host.Address
			host.PrivateIP = e.host.PrivateIP
			host.PublicIP = e.host.PublicIP
			host.Resource = e.host.Resource
			host.Key = e.host.Key
			host.Skip = !e.active()
		}
	}
	return inv
}
