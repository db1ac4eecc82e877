package ssh

import (
	"encoding/json"
	"slices"
)

// pinSet is pins, oldest first, with indexes into them.
type pinSet struct {
	pins                   []pin
	byIdentity, byEndpoint map[string][]int
}

func newPinSet(pins []pin) (set pinSet) {
	for _, known := range pins {
		set.add(known)
	}
	return set
}

func (s *pinSet) add(added pin) {
	if s.pins == nil {
		s.byIdentity, s.byEndpoint = map[string][]int{}, map[string][]int{}
	}
	s.byIdentity[added.Identity] = append(s.byIdentity[added.Identity], len(s.pins))
	s.byEndpoint[added.Endpoint] = append(s.byEndpoint[added.Endpoint], len(s.pins))
	s.pins = append(s.pins, added)
}

// find gives the machine's pin and its position, or -1. A machine keeps its
// pin when either its Terraform address or its network address changes.
func (s *pinSet) find(machine pin) (pin, int) {
	if machine.Incarnation != "" {
		for _, i := range slices.Concat(s.byIdentity[machine.Identity], s.byEndpoint[machine.Endpoint]) {
			if s.pins[i].Incarnation == machine.Incarnation {
				return s.pins[i], i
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
		*s = newPinSet(slices.Delete(s.pins, i, i+1))
	}
	s.add(latest)
}

// isLatest tells whether the key last seen at the pin's address is the pin's.
func (s *pinSet) isLatest(known pin) bool {
	at := s.byEndpoint[known.Endpoint]
	return len(at) > 0 && s.pins[at[len(at)-1]].Key == known.Key
}

// formerKeys are those of the other machines that have had this one's address.
func (s *pinSet) formerKeys(machine pin) (keys []string) {
	_, own := s.find(machine)
	for _, i := range s.byEndpoint[machine.Endpoint] {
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
