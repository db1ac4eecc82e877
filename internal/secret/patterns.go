package secret

import "github.com/armon/go-radix"

// pieceSize is the longest pattern. A longer text is known by its pieces, which
// bounds the work at each byte of output and finds most of a secret that was cut.
const pieceSize = 128

// patterns finds any of many texts. A radix tree takes one more at any time and
// needs one node for it; an Aho-Corasick automaton would have to be built again
// for each host's result, and needs a node for each byte.
type patterns struct {
	tree *radix.Tree
	// openings spares the tree nearly all places. It is indexed by opening.
	openings *[1 << 16]bool
}

func (p *patterns) isEmpty() bool { return p.tree == nil }

// add takes a text of at least the shortest length.
func (p *patterns) add(text string) {
	if p.isEmpty() {
		p.tree = radix.New()
		p.openings = new([1 << 16]bool)
	}
	for start := 0; start < len(text); start += pieceSize {
		// The last piece overlaps the one before, so that it is no shorter.
		end := min(start+pieceSize, len(text))
		piece := text[max(0, end-pieceSize):end]
		p.tree.Insert(piece, nil)
		p.openings[opening(piece)] = true
	}
}

// find gives the places of patterns, in order and apart from each other.
func (p *patterns) find(text string) []Span {
	var found []Span
	for at := 0; at+Shortest <= len(text); at++ {
		if !p.openings[opening(text[at:])] {
			continue
		}
		if pattern, _, matches := p.tree.LongestPrefix(text[at:]); matches {
			found = join(found, Span{at, at + len(pattern)})
		}
	}
	return found
}

// opening is a multiplicative hash of the first four bytes.
func opening(text string) uint16 {
	first := uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
	return uint16(first * 2654435761 >> 16)
}
