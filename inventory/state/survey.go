package state

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/inventory/state/internal/printed"
)

// sampledInstances is how many instances of each type an addressFinder decodes
// whole.
const sampledInstances = 5

// An addressFinder records the attributes in which each type of resource holds IP
// addresses, for Keep.Survey. A nil one records nothing.
type addressFinder struct {
	seen  map[string]int
	found map[string]map[string]bool
}

func newAddressFinder() *addressFinder {
	return &addressFinder{seen: map[string]int{}, found: map[string]map[string]bool{}}
}

func (s *addressFinder) wants(r *Resource) bool {
	return s != nil && !r.Data && s.seen[r.Type] < sampledInstances
}

func (s *addressFinder) add(r *Resource) {
	s.seen[r.Type]++
	if s.found[r.Type] == nil {
		s.found[r.Type] = map[string]bool{}
	}
	for name, value := range r.Attributes {
		findAddresses(s.found[r.Type], name, value)
	}
}

func (s *addressFinder) paths(resourceType string) []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.found[resourceType]))
}

// findAddresses adds the path of each address in value, and reports whether there
// is any. Of a list, it adds only the first item that has one.
func findAddresses(paths map[string]bool, path string, value any) (found bool) {
	switch value := value.(type) {
	case string:
		found = printed.IsHostAddress(value)
		if found {
			paths[path] = true
		}
	case []any:
		for i := 0; i < len(value) && !found; i++ {
			found = findAddresses(paths, path+"["+strconv.Itoa(i)+"]", value[i])
		}
	case map[string]any:
		for key, item := range value {
			step := "." + key
			if printed.NameLength(key) != len(key) || key == "" || key[0] <= '9' {
				step = string(appendKey(nil, key))
			}
			found = findAddresses(paths, path+step, item) || found
		}
	}
	return found
}
