package scan

// A Sieve lets through the names that were added to it, and a few others. It has
// one bit for each combination of a name's length, first byte and last byte.
type Sieve [64]uint64

func sieveBit(name []byte) (word int, bit uint64) {
	if len(name) == 0 {
		return 0, 1
	}
	return (len(name) + 5*int(name[len(name)-1])) & 63, 1 << (name[0] & 63)
}

// Add lets a name through.
func (s *Sieve) Add(name string) {
	word, bit := sieveBit([]byte(name))
	s[word] |= bit
}

// Passes is false only for a name that was not added.
func (s *Sieve) Passes(name []byte) bool {
	word, bit := sieveBit(name)
	return s[word]&bit != 0
}
