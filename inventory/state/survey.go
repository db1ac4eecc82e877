package state

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/inventory/state/internal/printed"
)

// surveyedInstances is how many instances of each type a survey decodes whole.
const surveyedInstances = 5

// A survey notes where each type of resource holds IP addresses. A nil one
// notes nothing.
type survey struct {
	seen  map[string]int
	found map[string]map[string]bool
}

func newSurvey() *survey {
	return &survey{seen: map[string]int{}, found: map[string]map[string]bool{}}
}

func (s *survey) wants(r *Resource) bool {
	return s != nil && !r.Data && s.seen[r.Type] < surveyedInstances
}

func (s *survey) note(r *Resource) {
	if s.seen[r.Type]++; s.found[r.Type] == nil {
		s.found[r.Type] = map[string]bool{}
	}
	for name, value := range r.Attributes {
		noteAddresses(s.found[r.Type], name, value)
	}
}

func (s *survey) paths(resourceType string) []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.found[resourceType]))
}

// noteAddresses reports whether value holds an address. Of a list, it notes only
// the first item that does.
func noteAddresses(paths map[string]bool, path string, value any) (found bool) {
	switch value := value.(type) {
	case string:
		if found = printed.IsHostAddress(value); found {
			paths[path] = true
		}
	case []any:
		for i := 0; i < len(value) && !found; i++ {
			found = noteAddresses(paths, path+"["+strconv.Itoa(i)+"]", value[i])
		}
	case map[string]any:
		for key, item := range value {
			step := "." + key
			if printed.NameLength(key) != len(key) || key == "" || key[0] <= '9' {
				step = string(appendKey(nil, key))
			}
			found = noteAddresses(paths, path+step, item) || found
		}
	}
	return found
}
