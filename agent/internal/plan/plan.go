package plan

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/inventory"
)

// Plan is the difference between the Record and the Desired inventory, and the
// work that closes it.
type Plan struct {
	// Events is empty when no run is needed.
	Events  []string
	Changes []Change
	// Work is in the order of the run: the remove pass, then the rest.
	Work   []Work
	Guards []Guard
	// Skipped are the hosts that steps and checks leave alone.
	Skipped []Note
	// Drained names the desired hosts that have been drained.
	Drained []string
	// CatchUp is set when nothing has changed, and only pending hosts are tried again.
	CatchUp bool
	// Repairs is set when nothing has changed, and steps run again on hosts that have drifted.
	Repairs bool
	// Digest covers the desired hosts and steps, and so names the change
	// to them. A new serial alone leaves it as it is.
	Digest string
	// HostsDigest covers the desired hosts alone. A failed run can be resumed
	// only while it stays the same.
	HostsDigest string
	// Checked holds the muster_* groups as the run's checks see them.
	Checked Work
	// Vacant is set when no applied host survives and none takes its place.
	Vacant bool
	// Recorded is set when the Record has nothing to learn from this state.
	Recorded bool
}

// Note is a remark on one host.
type Note struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// Work is one step to run, with the hosts that it is about.
type Work struct {
	Step   string
	Digest string
	Events []string
	Reason string

	// The members of muster_added, muster_updated and muster_removed.
	Added   []string
	Updated []string
	Removed []string
	// Departed are what expressions see as muster_removed in an after_remove step,
	// whose inventory no longer lists them.
	Departed []*inventory.Host
	// Joining are the hosts for a preset's new_* groups.
	Joining []string
	// Hidden hosts appeared during a create, whose steps must not see them.
	Hidden []string
	// Done hosts have passed the step before: during this create, or in the
	// failed run that is being resumed.
	Done []string
	// Only, if set, confines the step to these pending hosts.
	Only []string
	// Limit, unless nil, names the only targets that the step may touch.
	Limit []string
	// Waived is set when an operator has chosen to go on without the step.
	Waived bool
}

// Within returns the work under a further limit, which may be nil.
func (w Work) Within(limit []string) Work {
	if limit != nil && w.Limit != nil {
		allowed := SetOf(w.Limit)
		limit = slices.DeleteFunc(slices.Clone(limit), func(name string) bool { return !allowed[name] })
	}
	if limit != nil {
		w.Limit = limit
	}
	return w
}

// Is reports whether the event is one of those that start the work.
func (w Work) Is(event string) bool { return slices.Contains(w.Events, event) }

// Less returns the work without some hosts in its groups.
func (w Work) Less(hosts []string) Work {
	unwanted := SetOf(hosts)
	for _, group := range []*[]string{&w.Added, &w.Updated, &w.Joining} {
		*group = slices.DeleteFunc(slices.Clone(*group), func(name string) bool { return unwanted[name] })
	}
	return w
}

// IsAboutNobody reports whether the work's groups are all empty.
func (w Work) IsAboutNobody() bool {
	return len(w.Added)+len(w.Updated)+len(w.Removed)+len(w.Departed) == 0
}

// Options are the operator's say in planning.
type Options struct {
	// Force counts every step's definition as changed.
	Force bool
	// MaxRemoved gives, for a number of hosts, how many may go unapproved.
	MaxRemoved func(total int) int
	// Approve is guard's approve.
	Approve bool
	// Repair has the drift that is to be repaired, if any.
	Repair DriftReport
}

// Make plans. It changes neither argument.
func Make(record *Record, desired *Desired, options Options) *Plan {
	pairs := pair(record, desired)
	digests := record.digests(pairs, desired)
	plan := &Plan{Skipped: pairs.notes, Digest: digests.Change, HostsDigest: digests.Hosts}
	plan.Recorded = record.Digest == plan.Digest && len(pairs.gone) == 0 &&
		slices.Equal(record.Applied, desired.Sources) && slices.Equal(record.Tainted, desired.Tainted) && record.Code.Is(desired.Code)
	for _, e := range pairs.listed {
		if e.member != nil && e.member.Host.Drained {
			plan.Drained = append(plan.Drained, e.host.Name)
		}
	}

	due := sortOut(pairs, options.Force)
	due.departed = record.departures(pairs, desired)
	plan.Vacant = due.vacant
	plan.Checked = due.checked()
	plan.Changes = changes(record, desired, pairs, due)
	for _, step := range desired.Steps {
		if work, ok := due.removal(step); ok {
			plan.Work = append(plan.Work, work)
		}
	}
	redefined := false
	for _, step := range desired.Steps {
		if work, ok := due.work(step); ok {
			plan.Work = append(plan.Work, work)
			redefined = redefined || work.Is(Update) && work.Only == nil
		}
	}
	plan.Events = due.events(redefined)
	if len(plan.Events) == 0 && len(due.pending) > 0 {
		plan.Events = due.pendingEvents()
		plan.CatchUp = true
	}
	if !plan.HasChange() && len(pairs.gone) == 0 {
		plan.addRepairs(options.Repair, desired, due)
	}

	plan.Guards = guards(record, desired, pairs, options)
	if options.Approve && !plan.CatchUp && len(plan.Events)+len(pairs.gone) > 0 {
		plan.Guards = append(plan.Guards, Guard{"approve", "the guard block asks for approval of every change"})
	}
	return plan
}

func hostsDigest(pairs *pairing, desired *Desired) string {
	var text []byte
	// A stopped machine that is then destroyed is another change.
	for _, absent := range desired.Absent {
		text = appendText(appendText(text, absent.Host.Identity()), absent.Host.Incarnation)
	}
	for _, e := range pairs.listed {
		for _, part := range []string{e.host.Source, e.host.Key, e.host.Incarnation, e.fingerprint} {
			text = appendText(text, part)
		}
		text = strconv.AppendBool(text, e.active())
	}
	return digest(text)
}

func changeDigest(hosts string, desired *Desired) string {
	text := []byte(hosts)
	for _, step := range desired.Steps {
		text = appendText(appendText(text, step.Name), step.Digest)
		for _, host := range slices.Sorted(maps.Keys(step.HostDigests)) {
			text = appendText(text, step.HostDigests[host])
		}
	}
	for _, source := range desired.Sources {
		text = appendText(text, source.Lineage)
	}
	return digest(text)
}
