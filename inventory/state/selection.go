package state

import (
	"maps"
	"slices"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// wanted is a set of top-level attributes. A nil one means that the resource is
// not kept at all.
type wanted struct {
	all   bool
	names map[string]string
	sieve scan.Sieve
	// sparse are those of names that are not wanted when they are empty.
	sparse map[string]bool
	// common has a slot for each of names that may go to Resource.Common, and
	// commonMaps the map for each combination of their values.
	common     map[string]int
	commonMaps map[commonValues]map[string]any
	// found is how many the last instance had, to size the next one's map.
	found int
}

// commonValues are the scalars of one instance, by slot.
type commonValues [4]any

func sparseSet(names, common []string) *wanted {
	w := new(wanted).with(slices.Concat(names, common))
	for name := range w.names {
		w.sparse[name] = true
	}
	for slot, name := range common[:min(len(common), len(commonValues{}))] {
		if !slices.Contains(names, name) {
			w.common[name] = slot
		}
	}
	return w
}

// with returns a new set that also has the given names, whatever their values.
func (w *wanted) with(names []string) *wanted {
	wider := &wanted{names: map[string]string{}, sparse: map[string]bool{}, common: map[string]int{}}
	if w != nil {
		wider.all = w.all
		wider.sieve = w.sieve
		maps.Copy(wider.names, w.names)
		maps.Copy(wider.sparse, w.sparse)
		maps.Copy(wider.common, w.common)
	}
	for _, name := range names {
		if name == All {
			wider.all = true
		} else if name != "" {
			wider.names[name] = name
			wider.sieve.Add(name)
			delete(wider.sparse, name)
			delete(wider.common, name)
		}
	}
	return wider
}

// lookup returns the set's own copy of a name.
func (w *wanted) lookup(name []byte) (string, bool) {
	if !w.sieve.Passes(name) {
		return "", false
	}
	known, ok := w.names[string(name)]
	return known, ok
}

func (w *wanted) omits(name string, value any) bool {
	list, isList := value.([]any)
	return (isList && len(list) == 0 || value == nil || value == "") && w.sparse[name]
}

// commonMap is the one map that has these values, or nil if there are none.
func (w *wanted) commonMap(values commonValues) map[string]any {
	if values == (commonValues{}) {
		return nil
	}
	if known := w.commonMaps[values]; known != nil {
		return known
	}
	common := map[string]any{}
	for name, slot := range w.common {
		if values[slot] != nil {
			common[name] = values[slot]
		}
	}
	if w.commonMaps == nil {
		w.commonMaps = map[commonValues]map[string]any{}
	}
	w.commonMaps[values] = common
	return common
}

func (w *wanted) trim(attributes map[string]any) {
	if !w.all {
		maps.DeleteFunc(attributes, func(name string, value any) bool { return w.names[name] == "" || w.omits(name, value) })
	}
}

// selection is a Keep, indexed for the readers' look-ups.
type selection struct {
	keep   Keep
	byType map[typeModes]*wanted
	byName map[[2]string][]*addressRule
	// latest is the last answer of ofType. Instances of a type come together.
	latestKey typeModes
	latest    *wanted
}

type typeModes struct {
	name          string
	managed, data bool
}

const dataPrefix = "data."

type addressRule struct {
	target     Resource
	attributes []string
	// widened remembers base.with(attributes), as one rule can cover thousands of instances.
	base, widened *wanted
}

func newSelection(keep Keep) *selection {
	s := &selection{keep: keep, byType: map[typeModes]*wanted{}, byName: map[[2]string][]*addressRule{}}
	for address, attributes := range keep.Addresses {
		if target, ok := parseAddress(address); ok && address != All {
			name := [2]string{target.Type, target.Name}
			s.byName[name] = append(s.byName[name], &addressRule{target: target, attributes: attributes})
		}
	}
	return s
}

// ofType returns what is wanted of every instance of a type in the given modes.
func (s *selection) ofType(key typeModes) *wanted {
	if key != s.latestKey {
		w, known := s.byType[key]
		if !known {
			w = s.gather(key)
			s.byType[key] = w
		}
		s.latestKey = key
		s.latest = w
	}
	return s.latest
}

func (s *selection) gather(key typeModes) *wanted {
	var keys []string
	if key.managed {
		keys = append(keys, key.name, All)
	}
	if key.data {
		keys = append(keys, dataPrefix+key.name)
	}
	var w *wanted
	if names, ok := s.keep.Sparse[key.name]; (ok || s.keep.Common[key.name] != nil) && key.managed {
		w = sparseSet(names, s.keep.Common[key.name])
	}
	if names, ok := s.keep.Addresses[All]; ok {
		w = w.with(names)
	}
	for _, key := range keys {
		if names, ok := s.keep.Types[key]; ok {
			w = w.with(names)
		}
	}
	return w
}

// atMost returns all that may be wanted of an instance whose type and name are
// known. Its module, mode and key may still lie ahead in the document.
func (s *selection) atMost(r *Resource) *wanted {
	return s.matching(r, typeModes{r.Type, !r.Data, true}, func(target *Resource) bool {
		return r.Key == nil || coversKey(target.Key, r.Key)
	})
}

// exactly returns what is wanted of an instance that is fully known.
func (s *selection) exactly(r *Resource) *wanted {
	return s.matching(r, typeModes{r.Type, !r.Data, r.Data}, func(target *Resource) bool {
		return target.Data == r.Data && coversKey(target.Key, r.Key) &&
			slices.EqualFunc(target.Modules, r.Modules, func(a, b Step) bool { return a.Name == b.Name && coversKey(a.Key, b.Key) })
	})
}

// mayOvershoot reports whether atMost may have kept attributes that exactly would
// drop.
func (s *selection) mayOvershoot(r *Resource) bool {
	_, alsoAsData := s.keep.Types[dataPrefix+r.Type]
	return r.Data || alsoAsData || len(s.byName[[2]string{r.Type, r.Name}]) > 0
}

func (s *selection) matching(r *Resource, modes typeModes, matches func(target *Resource) bool) *wanted {
	w := s.ofType(modes)
	for _, rule := range s.byName[[2]string{r.Type, r.Name}] {
		if matches(&rule.target) {
			if rule.widened == nil || rule.base != w {
				rule.base = w
				rule.widened = w.with(rule.attributes)
			}
			w = rule.widened
		}
	}
	return w
}

func coversKey(asked, key any) bool { return asked == nil || asked == key }
