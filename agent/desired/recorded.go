package desired

import (
	"fmt"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Recorded is a state that a pipeline has acted on.
type Recorded struct {
	// Source is as in inventory.Host.
	Source  string
	Lineage string
	// HasHosts is set if hosts or clusters are applied from it.
	HasHosts bool
	// Anonymous is set if one of them is known only by its place in this state.
	Anonymous bool
	// Siblings are the sources that had its lineage at the same time, as the parts of a state that was split do.
	Siblings []string
}

// checkRecorded holds a version against what the pipeline has acted on. Units come
// and go, so only that tells one that has vanished from one that never was.
func (f *feed) checkRecorded(v *version) error {
	if f.recorded == nil {
		return nil
	}
	if v.numbered {
		return fmt.Errorf("%s: these documents have no lineage, so nothing tells which is which from one run to the next; "+
			"pipe in `state pull`, or name the units' folder", f.source.Traits().Location)
	}
	recorded, err := f.recorded()
	if err != nil && v.snapshot == nil {
		// For a plain state this is left to whoever reads the record next.
		return err
	}
	present := f.sourcesOf(v)
	names := make(map[string]bool, len(present))
	for _, s := range present {
		names[s.Name] = true
	}
	// Only a state with hosts can be given up by an approval, so those come first.
	var hostless error
	for _, was := range recorded {
		block, name := inventory.SplitSource(was.Source)
		if block != f.spec.Name || names[was.Source] || was.movedWithin(present) {
			continue
		}
		reason, expected := f.whyMissing(v, name)
		missing := &WaitError{Source: was.Source, Reason: reason, Missing: true, RetryIn: f.interval()}
		if was.HasHosts {
			return missing
		}
		if expected && hostless == nil {
			missing.Reason += "; put it back, or take the unit or the source out"
			hostless = missing
		}
	}
	return hostless
}

// movedWithin reports whether the state is now another unit's, where its machines
// will be recognised.
func (r Recorded) movedWithin(present []rules.Source) bool {
	return r.Lineage != "" && !r.Anonymous && slices.ContainsFunc(present, func(s rules.Source) bool {
		return s.Snapshot.Lineage == r.Lineage && !slices.Contains(r.Siblings, s.Name)
	})
}

// whyMissing words the absence of a unit's state, or with no name the source's own.
// expected is set if the place where it belongs is still there.
func (f *feed) whyMissing(v *version, name string) (reason string, expected bool) {
	location := f.source.Traits().Location
	switch at := slices.IndexFunc(v.units, func(u unit) bool { return u.name == name }); {
	case at >= 0:
		return fmt.Sprintf("unit %s: %s: there is no state, and there was one", name, v.units[at].location), true
	case name != "":
		return fmt.Sprintf("%s: the unit %s is gone", location, name), false
	case len(v.units) > 0:
		return location + ": this was one state, and now has units", false
	}
	return location + ": there is no state, and there was one", true
}
