package state

import (
	"bytes"
	"compress/flate"
	"io"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// spoolPlain is how much a spool holds before it starts to compress.
const spoolPlain = 1 << 20

// A spool holds text that came before what is needed to read it, as when sorted
// keys put "instances" before "type". That can be most of a large state, which
// repeats itself and so shrinks to a few percent. It stays in memory because a
// state holds secrets.
type spool struct {
	plain, packed bytes.Buffer
	packer        *flate.Writer
}

func (s *spool) Write(p []byte) (int, error) {
	if s.packer == nil {
		if s.plain.Len()+len(p) <= spoolPlain {
			return s.plain.Write(p)
		}
		s.packer, _ = flate.NewWriter(&s.packed, flate.BestSpeed) // fails only on a wrong level
	}
	return s.packer.Write(p)
}

// reader ends the writing.
func (s *spool) reader() io.Reader {
	if s.packer == nil {
		return &s.plain
	}
	_ = s.packer.Close() // writing to a Buffer cannot fail
	return io.MultiReader(&s.plain, flate.NewReader(&s.packed))
}

// postpone sets the next value aside, and returns a function that reads it.
func postpone(s *scan.Scanner) func(read func(*scan.Scanner)) {
	var text spool
	line := s.Line()
	s.Copy(&text)
	return func(read func(*scan.Scanner)) { s.Within(text.reader(), line, read) }
}
