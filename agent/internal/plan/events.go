package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
)

// due is the active members, sorted by the event that each is waiting for.
type due struct {
	force bool
	// fresh is a create in which no step has passed yet.
	fresh  bool
	vacant bool

	creating []entry
	adding   []entry
	// changed hosts have another name, address, groups or variables.
	changed []entry
	applied []entry
	pending []entry
	leaving []*Member
	// departed are the hosts that the after_remove steps are due for.
	departed []*inventory.Host
}

func sortOut(pairs *pairing, force bool) *due {
	d := &due{force: force}
	state := pairs.lifecycle()
	d.vacant = state == vacant
	if d.vacant {
		return d
	}
	d.fresh = state == creating
	if !d.fresh {
		d.leaving = pairs.gone
	}
	for _, e := range pairs.listed {
		switch {
		case !e.active():
			continue
		case d.fresh:
			d.creating = append(d.creating, e)
			continue
		case e.member == nil || !e.member.established():
			d.adding = append(d.adding, e)
			continue
		case e.member.Applied:
			d.applied = append(d.applied, e)
		default:
			d.creating = append(d.creating, e)
		}
		if e.member.Fingerprint != e.fingerprint {
			d.changed = append(d.changed, e)
		}
		if e.member.Pending != nil {
			d.pending = append(d.pending, e)
		}
	}
	return d
}

func (d *due) events(redefined bool) []string {
	var events []string
	if len(d.creating) > 0 {
		events = append(events, Create)
	}
	if len(d.leaving) > 0 {
		events = append(events, Remove)
	}
	if len(d.departed) > 0 {
		events = append(events, AfterRemove)
	}
	if len(d.adding) > 0 {
		events = append(events, Add)
	}
	if len(d.changed) > 0 || redefined {
		events = append(events, Update)
	}
	return events
}

func (d *due) pendingEvents() []string { return owedEvents(d.pending) }

func owedEvents(entries []entry) []string {
	var events []string
	for _, e := range entries {
		event := e.member.Pending.Event
		if event == "" {
			event = Update
		}
		if !slices.Contains(events, event) {
			events = append(events, event)
		}
	}
	return events
}

func (d *due) checked() Work {
	work := Work{Added: names(slices.Concat(d.creating, d.adding))}
	work.include(d.pending)
	work.Updated = union(work.Updated, names(d.changed))
	work.Joining = nil
	return work
}

func (d *due) removal(step Step) (Work, bool) {
	work := Work{Step: step.Name, Digest: step.Digest, Events: []string{Remove}}
	for _, member := range d.leaving {
		work.Removed = append(work.Removed, member.Host.Name)
	}
	work.Reason = "gone: " + Summarise(work.Removed)
	return work, step.on(Remove) && len(d.leaving) > 0
}

// work plans one step of the second pass.
func (d *due) work(step Step) (Work, bool) {
	work := Work{Step: step.Name, Digest: step.Digest, Added: names(d.adding), Joining: names(d.adding)}
	var reasons []string
	starts := func(event, reason string) {
		work.Events = append(work.Events, event)
		reasons = append(reasons, reason)
	}

	done := d.passedCreate(step)
	if step.on(Create) && len(done) < len(d.creating) {
		starts(Create, d.whyCreate(step))
		work.Added = names(d.creating)
		work.Joining = nil
		if step.on(Add) {
			work.Added = append(work.Added, names(d.adding)...)
		} else {
			work.Hidden = names(d.adding)
		}
	}
	if step.on(AfterRemove) && len(d.departed) > 0 {
		work.Departed = d.departed
		starts(AfterRemove, "gone: "+Summarise(HostNames(d.departed)))
	}
	if step.on(Add) && len(d.adding) > 0 {
		starts(Add, "new: "+Summarise(names(d.adding)))
	}
	var why string
	work.Updated, why = d.updated(step)
	if step.on(Update) && len(work.Updated) > 0 {
		starts(Update, why)
	}
	if slices.Equal(work.Events, []string{Create}) {
		work.Done = done
	}

	owing := d.owing(step)
	if len(work.Events) == 0 && len(owing) > 0 {
		work = Work{Step: step.Name, Digest: step.Digest, Events: owedEvents(owing), Only: names(owing)}
	}
	if len(owing) > 0 {
		reasons = append(reasons, "pending: "+Summarise(names(owing)))
		work.include(owing)
	}
	work.Reason = strings.Join(reasons, "; ")
	return work, len(work.Events) > 0
}

// RepeatsCreate is the reason of a create step that has passed and would run again.
const RepeatsCreate = "it has passed on these hosts, but its definition or files changed since, so it runs again"

func (d *due) whyCreate(step Step) string {
	for _, e := range d.creating {
		if e.member != nil && e.member.Created[step.Name] != "" && !e.member.hasCreated(step) {
			return RepeatsCreate
		}
	}
	return "nothing is applied yet"
}

// passedCreate names the hosts on which the step, as now defined, has passed
// during the create that is under way.
func (d *due) passedCreate(step Step) []string {
	var done []string
	for _, e := range d.creating {
		if e.member != nil && !e.member.Applied && e.member.hasCreated(step) {
			done = append(done, e.host.Name)
		}
	}
	return done
}

// updated gives muster_updated for one step.
func (d *due) updated(step Step) (hosts []string, reason string) {
	var stale []entry
	for _, e := range d.applied {
		if step.on(Update) && (d.force || e.member.Steps[step.Name] != step.digestFor(e.host.Name)) {
			stale = append(stale, e)
		}
	}
	everyone := len(stale) > 0 && len(stale) == len(d.applied)
	for _, e := range d.creating {
		if step.on(Update) && e.member != nil && e.member.hasCreated(step) && e.member.Steps[step.Name] != step.digestFor(e.host.Name) {
			stale = append(stale, e)
		}
	}
	if len(stale) == 0 {
		return names(d.changed), "changed: " + Summarise(names(d.changed))
	}
	reason = "its definition or files changed"
	switch {
	case d.force:
		reason = "--force"
	case len(d.changed) > 0 && len(stale) <= len(d.changed):
		reason = "changed: " + Summarise(names(d.changed))
	case !slices.ContainsFunc(stale, func(e entry) bool { return e.member.Steps[step.Name] != "" }):
		reason = "it has not passed in its present form"
	}
	if everyone {
		stale = slices.Concat(d.applied, d.creating, d.adding)
	}
	return union(names(stale), names(d.changed)), reason
}

func (d *due) owing(step Step) []entry {
	var owing []entry
	for _, e := range d.pending {
		if slices.Contains(e.member.Pending.Steps, step.Name) {
			owing = append(owing, e)
		}
	}
	return owing
}

// include puts pending hosts back in the groups that they had when they failed.
func (w *Work) include(owing []entry) {
	by := map[string][]string{}
	for _, e := range owing {
		by[e.member.Pending.Event] = append(by[e.member.Pending.Event], e.host.Name)
	}
	w.Added = union(w.Added, slices.Concat(by[Create], by[Add]))
	w.Joining = union(w.Joining, by[Add])
	w.Updated = union(w.Updated, by[Update])
}

// EventFor is the event that brought a host into the work, or "".
func (w Work) EventFor(host string) string {
	switch {
	case slices.Contains(w.Joining, host):
		return Add
	case slices.Contains(w.Added, host):
		return Create
	case slices.Contains(w.Updated, host):
		return Update
	}
	return ""
}

// HostNames lists the names of some hosts.
func HostNames(hosts []*inventory.Host) []string {
	list := make([]string, len(hosts))
	for i, host := range hosts {
		list[i] = host.Name
	}
	return list
}

func names(entries []entry) []string {
	var list []string
	for _, e := range entries {
		list = append(list, e.host.Name)
	}
	return list
}

func union(first, second []string) []string {
	present := SetOf(first)
	for _, name := range second {
		if !present[name] {
			first = append(first, name)
		}
	}
	return first
}

// Summarise lists a few names and counts the rest.
func Summarise(names []string) string {
	const shown = 6
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown-1], ", "), len(names)-shown+1)
}
