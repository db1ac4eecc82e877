package discover

import (
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// KeepEvidence says what ReadEvidence needs of a state, besides Keep. It is
// apart because only a comparison with what is applied has a use for it.
func KeepEvidence() state.Keep {
	sparse := map[string][]string{}
	for name, entry := range knownTypes() {
		if kind := entry.machine; kind != nil && kind.marks != nil {
			sparse[name] = topLevels(kind.marks, kind.editableBy)
		}
	}
	return state.Keep{Sparse: sparse}
}

// ReadEvidence returns what the state shows of whether this is still the same
// machine. It is nil where the incarnation says it all, or is the operator's own.
func (m *Machine) ReadEvidence() *inventory.Evidence {
	kind := m.origin.kind
	if kind == nil || kind.marks == nil && kind.unseen == "" || m.Pending || m.Why.Incarnation == machineBlock {
		return nil
	}
	evidence := &inventory.Evidence{
		Incarnation: kind.incarnation.text(m.Attributes),
		Editable:    kind.editable != nil && kind.editable(m),
		Incomplete:  kind.unseen != "",
	}
	for i, path := range kind.marks {
		value := strings.ToLower(kind.marks[i : i+1].text(m.Attributes))
		if kind.spellMark != nil {
			value = kind.spellMark(value)
		}
		// Providers store 0 for a number that is not set.
		if value == "" || value == "0" {
			continue
		}
		if evidence.Marks == nil {
			evidence.Marks = map[string]string{}
		}
		evidence.Marks[path] = value
	}
	return evidence
}

// afterLastSlash drops the zone or node from the front of an id.
func afterLastSlash(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }
