package inventory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Evidence is what a state shows of whether a machine is still the same, on a
// provider where the incarnation alone cannot settle that. It is read-only.
type Evidence struct {
	// Incarnation is the one that the state gives. Follow may give the host another.
	Incarnation string `json:"incarnation,omitempty"`
	// Editable is set when that incarnation can change on a live machine, as a
	// MAC address can. A change of it then proves nothing.
	Editable bool `json:"editable,omitempty"`
	// Marks are values, by attribute, that change only when the machine is made
	// again or its system is reinstalled. A mark that is missing proves nothing,
	// because a refresh or an import may fill one in or empty it.
	Marks map[string]string `json:"marks,omitempty"`
	// Incomplete is set when Terraform can replace or reinstall the machine and
	// leave no proof of that in the state.
	Incomplete bool `json:"incomplete,omitempty"`
}

// ShowsReplacement reports whether the state is sure to show it when Terraform
// makes the machine again or reinstalls it. If not, only a new host key does.
// No state shows a reinstall that was made behind Terraform's back.
func (h *Host) ShowsReplacement() bool {
	evidence := h.evidence()
	return evidence.Incarnation != "" && !evidence.Editable && !evidence.Incomplete
}

func (h *Host) evidence() Evidence {
	if h.Evidence == nil {
		return Evidence{Incarnation: h.Incarnation}
	}
	return *h.Evidence
}

// ChangedMarks names, in order, the marks that two hosts have with different values.
func ChangedMarks(before, after *Host) []string {
	var changed []string
	marks := after.evidence().Marks
	for name, was := range before.evidence().Marks {
		if is, present := marks[name]; present && is != was {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// Follow gives the host its incarnation, in the light of the applied host that
// Match paired it with. Pins, holds and runs know a machine by its incarnation.
// So the same machine keeps the one that it was applied under, whatever the
// state calls it now, and a reinstalled machine gets a new one although its id
// stays.
func (h *Host) Follow(applied *Host) {
	if h.Evidence == nil && applied.Evidence == nil {
		return
	}
	was := applied.evidence()
	is := h.evidence()
	switch {
	case SameMachine(applied, h):
		h.Incarnation = cmp.Or(applied.Incarnation, is.Incarnation)
		h.Evidence = is.filledFrom(was)
	case applied.Evidence != nil && (is.Editable || is.Incarnation == was.Incarnation):
		h.Incarnation = is.Incarnation + "~" + successorSuffix(applied, h)
		h.Evidence = &is
	}
}

// filledFrom returns the evidence with whatever only the earlier one has.
func (e Evidence) filledFrom(earlier Evidence) *Evidence {
	if e.Incarnation == "" {
		e.Incarnation = earlier.Incarnation
		e.Editable = earlier.Editable
	}
	if len(earlier.Marks) > 0 && !maps.Equal(earlier.Marks, e.Marks) {
		marks := maps.Clone(earlier.Marks)
		maps.Copy(marks, e.Marks)
		e.Marks = marks
	}
	return &e
}

// successorSuffix covers the predecessor's incarnation too. A machine that goes
// back to an earlier image must not get the incarnation, and so the pin, that it
// had then.
func successorSuffix(predecessor, successor *Host) string {
	parts := []string{predecessor.Incarnation}
	for _, name := range ChangedMarks(predecessor, successor) {
		parts = append(parts, name, successor.Evidence.Marks[name])
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:4])
}
