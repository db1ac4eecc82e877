package inventory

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
	pair(func(h *Host) (key, bool) { return key{h.Type, h.Incarnation, h.Source, h.Key}, true })
	pair(func(h *Host) (key, bool) { return key{kind: h.Type, incarnation: h.Incarnation}, h.Incarnation != "" })
	pair(func(h *Host) (key, bool) { return key{source: h.Source, place: h.Key}, true })
	return pairs
}

// SameMachine reports whether two hosts that Match paired are one machine,
// rather than a machine and its replacement.
func SameMachine(before, after *Host) bool {
	return before.Incarnation == after.Incarnation || before.Incarnation == "" || after.Incarnation == ""
}
