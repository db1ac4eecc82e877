package ssh

import (
	"encoding/json"
	"slices"
	"strings"
)

// pinSet is pins, oldest first, with indexes into them. A pin that is replaced
// leaves a gap until compact, so that replacing thousands is not quadratic.
type pinSet struct {
	pins                           []pin
	byIdentity, byEndpoint, byName map[string][]int
}

func newPinSet(pins []pin) (set pinSet) {
	for _, known := range pins {
		set.add(known)
	}
	return set
}

func (s *pinSet) add(added pin) {
	if s.pins == nil {
		s.byIdentity = map[string][]int{}
		s.byEndpoint = map[string][]int{}
		s.byName = map[string][]int{}
	}
	s.byIdentity[added.Identity] = append(s.byIdentity[added.Identity], len(s.pins))
	s.byEndpoint[added.Endpoint] = append(s.byEndpoint[added.Endpoint], len(s.pins))
	s.byName[added.name()] = append(s.byName[added.name()], len(s.pins))
	s.pins = append(s.pins, added)
}

func (s *pinSet) remove(position int) {
	isRemoved := func(i int) bool { return i == position }
	removed := s.pins[position]
	s.byIdentity[removed.Identity] = slices.DeleteFunc(s.byIdentity[removed.Identity], isRemoved)
	s.byEndpoint[removed.Endpoint] = slices.DeleteFunc(s.byEndpoint[removed.Endpoint], isRemoved)
	s.byName[removed.name()] = slices.DeleteFunc(s.byName[removed.name()], isRemoved)
	s.pins[position] = pin{}
}

// list is the pins without the gaps.
func (s *pinSet) list() []pin {
	return slices.DeleteFunc(slices.Clone(s.pins), func(known pin) bool { return known == pin{} })
}

func (s *pinSet) compact() {
	if slices.Contains(s.pins, pin{}) {
		*s = newPinSet(s.list())
	}
}

// find gives the machine's pin and its position, or -1. A machine keeps its
// pin when either its Terraform address or its network address changes.
func (s *pinSet) find(machine pin) (pin, int) {
	if machine.Incarnation != "" {
		for _, i := range slices.Concat(s.byIdentity[machine.Identity], s.byEndpoint[machine.Endpoint]) {
			// Two sites can have the same address and the same small id.
			known := s.pins[i]
			if known.Incarnation == machine.Incarnation && (known.Identity == machine.Identity || known.Network == machine.Network) {
				return known, i
			}
		}
	}
	for _, i := range slices.Backward(s.byIdentity[machine.Identity]) {
		if machine.Incarnation == "" || s.pins[i].Incarnation == "" {
			return s.pins[i], i
		}
	}
	return pin{}, -1
}

// put makes the pin the latest at its address, in place of the machine's last.
func (s *pinSet) put(latest pin) {
	known, i := s.find(latest)
	if known == latest && s.isLatest(latest) {
		return
	}
	if i >= 0 {
		s.remove(i)
	}
	s.add(latest)
}

// isLatest tells whether the key last seen under the pin's name is the pin's.
func (s *pinSet) isLatest(known pin) bool {
	at := s.byName[known.name()]
	return len(at) > 0 && s.pins[at[len(at)-1]].Key == known.Key
}

// isDoubtful reports whether a pin that records no network shares its address
// and key with another machine's. The first release dialled every host through
// one bastion, so where two sites share an address it pinned one machine twice.
func (s *pinSet) isDoubtful(known pin) bool {
	return known.Network == "" && slices.ContainsFunc(s.byEndpoint[known.Endpoint], func(i int) bool {
		other := s.pins[i]
		// A pin with no identity but its address may well be the same machine's.
		isAnother := other.Identity != known.Identity && !strings.HasPrefix(other.Identity, other.Endpoint)
		return isAnother && other.Key == known.Key
	})
}

// formerKeys are those of the other machines that have had this one's address or alias.
func (s *pinSet) formerKeys(machine pin) (keys []string) {
	_, own := s.find(machine)
	for _, i := range slices.Concat(s.byEndpoint[machine.Endpoint], s.byName[machine.name()]) {
		if i != own {
			keys = append(keys, s.pins[i].Key)
		}
	}
	return keys
}

func (s *pinSet) encode() []byte {
	// Strings and numbers always encode.
	data, _ := json.MarshalIndent(pinsFile{pinsVersion, s.pins}, "", " ")
	return append(data, '\n')
}
