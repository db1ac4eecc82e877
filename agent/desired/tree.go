package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/source"
)

const (
	// unitsAtOnce is how many units of a tree are fetched at the same time.
	unitsAtOnce = 16
	// mostUnitsNamed bounds a list of units in a message.
	mostUnitsNamed = 8
)

// unit is one of the states of a tree, or one of several documents in a pipe.
type unit struct {
	name, location string
	// version is nil for a unit of a tree that has no state.
	version *version
}

// branch is a unit of a tree, with the feed that reads it.
type branch struct {
	source.Unit
	feed *feed
}

// refreshTree makes one version of all the units, and keeps it while none changes.
// If any unit is locked or cannot be read, so is the tree.
func (f *feed) refreshTree(ctx context.Context, listed []source.Unit) error {
	f.followUnits(listed)
	units, err := readUnits(ctx, f.branches)
	if err == nil {
		err = checkDistinct(units)
	}
	if err != nil {
		if _, waiting := errors.AsType[*WaitError](err); waiting {
			f.busyAt = time.Now()
		}
		return err
	}
	before := f.current
	if before != nil && before.isTree && slices.Equal(before.units, units) && !f.busyAt.After(before.since) {
		return nil
	}
	// An apply that changes nothing leaves no trace but its lock, and the next unit
	// may be about to start.
	now := &version{isTree: true, units: units, since: f.busyAt}
	for _, u := range units {
		if u.version == nil {
			continue
		}
		now.since = later(now.since, u.version.since)
		now.revision.Modified = later(now.revision.Modified, u.version.revision.Modified)
		if failure := u.version.revision.Failure; failure != "" {
			now.revision.Failure = "unit " + u.name + ": " + failure
		}
	}
	if before != nil {
		// A unit that has come or gone is a change too, whatever the age of its state.
		now.since = time.Now()
	}
	f.current = now
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// followUnits keeps the feeds of the units that stay, and with them their revisions.
func (f *feed) followUnits(listed []source.Unit) {
	known := make(map[source.Unit]*feed, len(f.branches))
	for _, b := range f.branches {
		known[b.Unit] = b.feed
	}
	f.branches = make([]branch, len(listed))
	for i, u := range listed {
		if known[u] == nil {
			known[u] = newFeed(f.spec, u.Source, f.wanted)
		}
		f.branches[i] = branch{u, known[u]}
	}
}

// ReadTime is what the configuration allows for one read of the sources, with the units that
// they have now. It is zero where that is the default time-out of one state.
func (r *Reader) ReadTime() (longest time.Duration) {
	for _, f := range r.feeds {
		allowed := f.spec.Timeout
		// An error is left to the first read.
		if units, _, _ := f.tree.Units(); len(units) > unitsAtOnce {
			rounds := (len(units) + unitsAtOnce - 1) / unitsAtOnce
			allowed = time.Duration(rounds) * cmp.Or(allowed, source.DefaultTimeout)
		}
		longest = max(longest, allowed)
	}
	return longest
}

func readUnits(ctx context.Context, branches []branch) ([]unit, error) {
	units := make([]unit, len(branches))
	failures := make([]error, len(branches))
	// In an outage each unit would wait out its own timeout. Units start in order, so
	// the first that fails is always among those that were tried.
	var hopeless atomic.Bool
	reading := workgroup.New()
	reading.SetLimit(unitsAtOnce)
	for i, b := range branches {
		if hopeless.Load() {
			break
		}
		reading.Go(func() error {
			units[i], failures[i] = b.read(ctx)
			if _, waiting := errors.AsType[*WaitError](failures[i]); failures[i] != nil && !waiting {
				hopeless.Store(true)
			}
			return nil
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	return units, worstOf(failures)
}

func (b branch) read(ctx context.Context) (unit, error) {
	found, err := b.feed.look(ctx)
	wait, waiting := errors.AsType[*WaitError](err)
	switch {
	case err == nil, waiting && wait.Missing && !wait.uninitialised:
		return unit{name: b.Name, location: b.Source.Traits().Location, version: found}, nil
	case waiting && !wait.Missing:
		wait.Reason = "unit " + b.Name + ": " + wait.Reason
		// Asking again costs a request for each unit.
		wait.RetryIn = max(wait.RetryIn, min(time.Second, b.feed.interval()))
		return unit{}, wait
	case waiting:
		// Nothing tells whether it has a state, so this must not pass for a missing one.
		return unit{}, fmt.Errorf("unit %s: %s", b.Name, wait.Reason)
	}
	return unit{}, fmt.Errorf("unit %s: %w", b.Name, err)
}

// checkDistinct refuses two units that read one state, or a state and its copy, whose machines
// would each be two hosts. A lineage alone does not tell, since the parts of a split state share it.
func checkDistinct(units []unit) error {
	byLineage := map[string][]unit{}
	for _, u := range units {
		if u.version == nil {
			continue
		}
		own := u.version.snapshot
		for _, other := range byLineage[own.Lineage] {
			switch {
			case other.location == u.location:
				return fmt.Errorf("the units %s and %s have one state, %s; give each its own", other.name, u.name, u.location)
			case own.Lineage != "" && len(own.Resources) > 0 && sameResources(own, other.version.snapshot):
				return fmt.Errorf("the units %s and %s have copies of one state, %s and %s; keep only one in the tree",
					other.name, u.name, other.location, u.location)
			}
		}
		byLineage[own.Lineage] = append(byLineage[own.Lineage], u)
	}
	return nil
}

// sourcesOf gives each of a version's states the name that its hosts will bear.
// A unit is a source of its own to the rules and to the engine, so what keeps
// sources apart, and guards each one's lineage and serial, does the same for units.
func (f *feed) sourcesOf(v *version) []rules.Source {
	if v.snapshot != nil {
		return []rules.Source{{Name: f.spec.Name, Snapshot: v.snapshot, Location: f.source.Traits().Location, Members: v.membersIn(v.snapshot)}}
	}
	var sources []rules.Source
	for _, u := range v.units {
		if u.version != nil {
			snapshot := u.version.snapshot
			sources = append(sources, rules.Source{Name: inventory.UnitSource(f.spec.Name, u.name), Snapshot: snapshot, Location: u.location, Members: v.membersIn(snapshot)})
		}
	}
	return sources
}

func (f *feed) warningsOf(v *version) []string {
	warnings := []string{v.revision.Warning, v.revision.Failure}
	for _, u := range v.units {
		if u.version != nil {
			warnings = append(warnings, u.version.revision.Warning)
		}
	}
	if unapplied := v.unapplied(); len(unapplied) > 0 && !f.spec.Optional {
		warnings = append(warnings, fmt.Sprintf("%s: no state yet in %s: %s; if that is as it should be, set optional = true in the source block",
			f.source.Traits().Location, prose.Count(len(unapplied), "unit"), prose.List(unapplied, mostUnitsNamed)))
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

func (v *version) unapplied() (names []string) {
	for _, u := range v.units {
		if u.version == nil {
			names = append(names, u.name)
		}
	}
	return names
}

// vacancy is the error of a tree in which no unit has a state.
func (v *version) vacancy() error {
	if len(v.units) == 0 {
		return fmt.Errorf("%w: no unit is there; a unit is a Terraform or Terragrunt folder, or a state file", source.ErrNoState)
	}
	return fmt.Errorf("%w: no unit has been applied yet (%s)", source.ErrNoState, prose.List(v.unapplied(), mostUnitsNamed))
}
