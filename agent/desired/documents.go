package desired

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory/state"
)

// decode reads what was fetched. Only a pipe or a command may give several
// documents: in a state file, a second one is damage.
func (f *feed) decode(body io.Reader) (*version, error) {
	traits := f.source.Traits()
	if !traits.Once && f.spec.Command == nil {
		snapshot, err := state.Read(body, f.keep)
		return &version{snapshot: snapshot}, err
	}
	documents, err := state.ReadAll(body, f.keep)
	if err != nil {
		return nil, err
	}
	if len(documents) == 1 {
		return &version{snapshot: documents[0]}, nil
	}
	return versionOfDocuments(documents, traits.Location)
}

// versionOfDocuments makes each document a unit. Terragrunt prints them in the order
// in which its units finish, so only a lineage is a name that lasts. Unless each
// has one, they are numbered.
func versionOfDocuments(documents []*state.Snapshot, location string) (*version, error) {
	v := &version{numbered: slices.ContainsFunc(documents, func(d *state.Snapshot) bool { return d.Lineage == "" })}
	places := map[string]int{}
	for i, document := range documents {
		if first, seen := places[document.Lineage]; seen && document.Lineage != "" {
			return nil, fmt.Errorf("the documents %d and %d have one lineage, so they are one state; give it once", first+1, i+1)
		}
		places[document.Lineage] = i
		name := document.Lineage
		if v.numbered {
			name = strconv.Itoa(i + 1)
		}
		v.units = append(v.units, unit{name: name, location: location, version: &version{snapshot: document}})
	}
	if !v.numbered {
		slices.SortFunc(v.units, func(a, b unit) int { return strings.Compare(a.name, b.name) })
	}
	return v, nil
}
