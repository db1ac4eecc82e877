package inventory

import "strings"

// Match pairs two lists of hosts. For each host of after it gives the index of
// its counterpart in before, or -1. Hosts pair by type and incarnation first,
// so a moved block changes nothing, and then by identity; SameMachine tells
// whether such a pair is a replacement.
func Match(before, after []*Host) []int {
	pairs := make([]int, len(after))
	for i := range pairs {
		pairs[i] = -1
	}
	taken := make([]bool, len(before))
	type key struct{ kind, incarnation, source, place string }
	pair := func(keyOf func(*Host) (key, bool)) {
		waiting := map[key]int{}
		for i := len(before) - 1; i >= 0; i-- {
			if k, ok := keyOf(before[i]); ok && !taken[i] {
				waiting[k] = i
			}
		}
		for i, host := range after {
			if k, ok := keyOf(host); ok && pairs[i] < 0 {
				if found, ok := waiting[k]; ok {
					pairs[i] = found
					taken[found] = true
					delete(waiting, k)
				}
			}
		}
	}
	// Two machines can share an incarnation that is only a creation time, so
	// those that have not moved are paired before any that has.
	pair(func(h *Host) (key, bool) { return key{h.Type, h.evidence().Incarnation, h.Source, h.Key}, true })
	// Two live machines that exchange their MAC addresses have not moved.
	pair(func(h *Host) (key, bool) {
		return key{h.Type, h.ID, h.Source, h.Key}, h.evidence().Editable && h.ID != ""
	})
	pair(func(h *Host) (key, bool) {
		incarnation := h.evidence().Incarnation
		return key{kind: h.Type, incarnation: incarnation}, incarnation != ""
	})
	pair(func(h *Host) (key, bool) { return key{source: h.Source, place: h.Key}, true })
	return pairs
}

// SameMachine reports whether two hosts that Match paired are one machine,
// rather than a machine and its replacement. A machine whose system has been
// reinstalled is a replacement.
func SameMachine(before, after *Host) bool {
	was := before.evidence()
	is := after.evidence()
	if before.Evidence != nil && after.Evidence != nil {
		if len(ChangedMarks(before, after)) > 0 {
			return false
		}
		if was.Editable || is.Editable || strings.EqualFold(was.Incarnation, is.Incarnation) {
			return true
		}
	}
	return was.Incarnation == is.Incarnation || was.Incarnation == "" || is.Incarnation == ""
}
