// Package scan walks a JSON stream through a small window, checking all of it
// and decoding only what the caller asks for.
//
// It stands in front of jsontext for speed. Plain strings, and values that are
// skipped and lie whole in the window, take the shortcuts in fast.go. Those only
// ever say "valid" or "not sure"; whatever they are not sure of is walked token
// by token, and jsontext judges each token.
package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/muster/muster/internal/limits"
)

// Limits on a document.
const (
	MaxDepth = limits.Depth
	// MaxValue bounds what is held at once: one string, or one decoded value.
	MaxValue = 256 << 20
	// MaxValues bounds all that is decoded of a document, as Count counts it.
	MaxValues = 12_000_000
)

const (
	firstWindow = 4 << 10
	// fullWindow is the capacity of a pipe, so that its writer can fill it again
	// while a window is scanned.
	fullWindow = 64 << 10
	// padding is the number of zero bytes after the window's data. They end every
	// loop in fast.go and let it load eight bytes at any position.
	padding = 8
)

// ErrCut is the cause of an Error when the input ends inside a value.
var ErrCut = errors.New("the input ends early")

// Error is a fault in the document. It never quotes the document.
type Error struct {
	Line   int
	Offset int64
	Cause  error
}

func (e *Error) Error() string {
	if e.Line == 1 { // a minified document has no other
		return fmt.Sprintf("line 1, byte %d: %v", e.Offset+1, e.Cause)
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// Scanner reads one JSON value. The first error sticks: after it, loops end and
// methods return zero values, so callers check Err once.
type Scanner struct {
	source io.Reader
	ended  bool
	err    error

	buf      []byte // buf[:end] is data, and padding follows it
	pos, end int
	offset   int64 // of buf[0] in the input
	line     int   // of buf[0]
	depth    int
	windows  int // how often buf has been filled

	// unsure is the offset at which the fast path last gave up. Trying again
	// before it would scan the same bytes once for each level of nesting.
	unsure int64

	// skipping is set inside a value that is dropped.
	skipping bool

	// values is how many have been decoded and kept.
	values int

	copyTo   io.Writer
	copyFrom int

	name, text []byte
	recent     *recentValues
	lastObject decodedObject
}

// New returns a Scanner whose input begins on the given line of a file.
func New(source io.Reader, line int) *Scanner {
	return &Scanner{source: source, line: line, buf: make([]byte, padding), recent: &recentValues{emptyList: []any{}}}
}

// Within runs read on text that Copy set aside at the given line. An error
// there becomes this Scanner's.
func (s *Scanner) Within(text io.Reader, line int, read func(*Scanner)) {
	if s.err != nil {
		return
	}
	inner := &Scanner{source: text, line: line, buf: make([]byte, padding), recent: s.recent, values: s.values}
	read(inner)
	s.values = inner.values
	if inner.err != nil {
		s.Abort(inner.err)
	}
}

// Err is the first error: an *Error, the reader's own, or Abort's.
func (s *Scanner) Err() error { return s.err }

// Fail ends the scan with an Error at the present position.
func (s *Scanner) Fail(cause error) {
	s.Abort(&Error{Line: s.Line(), Offset: s.offset + int64(s.pos), Cause: cause})
}

// Abort ends the scan with an error that no position would help with.
func (s *Scanner) Abort(err error) {
	if s.err == nil {
		s.err = err
		s.ended = true
		s.copyTo = nil
		s.pos = s.end
	}
}

// Line is the line of the present position.
func (s *Scanner) Line() int { return s.line + bytes.Count(s.buf[:s.pos], []byte{'\n'}) }

// Rest is the input that has not been scanned.
func (s *Scanner) Rest() io.Reader {
	return io.MultiReader(bytes.NewReader(s.buf[s.pos:s.end]), s.source)
}

// fill drops what lies before pos and reads more. It reports whether it got any.
func (s *Scanner) fill() bool {
	if s.ended {
		return false
	}
	held := s.end - s.pos
	if held >= MaxValue {
		s.Fail(errTooLarge)
		return false
	}
	if !s.flushCopy() {
		return false
	}
	s.line = s.Line()
	s.windows++
	s.lastObject = decodedObject{}
	s.offset += int64(s.pos)
	old := s.buf[s.pos:s.end]
	size := len(s.buf) - padding
	if wanted := max(firstWindow, min(4*size, fullWindow), min(2*held, MaxValue)); wanted > size {
		size = wanted
		s.buf = make([]byte, size+padding)
	}
	s.pos = 0
	s.copyFrom = 0
	s.end = copy(s.buf, old)

	// The window is at least half filled, so that a long token is not scanned
	// again for each small read.
	var err error
	for err == nil && s.end < held+(size-held+1)/2 {
		var n int
		n, err = s.source.Read(s.buf[s.end:size])
		s.end += n
	}
	clear(s.buf[s.end : s.end+padding])
	if err != nil {
		s.ended = true
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failed read, not the end
			s.Abort(err)
			return false
		}
	}
	return s.end > held
}

func (s *Scanner) flushCopy() bool {
	if s.copyTo != nil {
		if _, err := s.copyTo.Write(s.buf[s.copyFrom:s.pos]); err != nil {
			s.Abort(err)
		}
	}
	return s.err == nil
}

// Peek returns the first byte of the next token, or 0 after an error. The end
// of the input is an error.
func (s *Scanner) Peek() byte {
	if c := s.buf[s.pos]; c > ' ' {
		return c
	}
	return s.peekPastSpace()
}

func (s *Scanner) peekPastSpace() byte {
	for {
		s.pos = skipSpace(s.buf, s.pos)
		if s.pos < s.end {
			return s.buf[s.pos]
		}
		if !s.fill() {
			s.Fail(ErrCut)
			return 0
		}
	}
}

func (s *Scanner) expected(what string) {
	s.Fail(fmt.Errorf("invalid JSON: expected %s", what))
}

// open enters an object or array, and reports whether it has any content. A
// null is taken for an empty one.
func (s *Scanner) open(opening, closing byte, what string) bool {
	switch c := s.Peek(); {
	case c != opening:
		s.Skip()
		if c != 'n' {
			s.Fail(fmt.Errorf("expected %s", what))
		}
		return false
	case s.depth == MaxDepth:
		s.Fail(limits.ErrDepth)
		return false
	}
	s.pos++
	if s.Peek() == closing {
		s.pos++
		return false
	}
	s.depth++
	return s.err == nil
}

// next moves past a comma, or leaves the object or array.
func (s *Scanner) next(closing byte) bool {
	switch s.Peek() {
	case ',':
		s.pos++
		return true
	case closing:
		s.pos++
		s.depth--
	default:
		s.expected("a comma or " + string(closing))
	}
	return false
}

// Members ranges over an object. The loop's body must read or skip each value,
// and the name is valid only until it does. A loop that is left early ends the
// Scanner's use.
func (s *Scanner) Members(yield func(name []byte) bool) { s.members(nil, yield) }

// MembersThrough is Members, less most of those that the sieve turns away.
func (s *Scanner) MembersThrough(sieve *Sieve) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { s.members(sieve, yield) }
}

func (s *Scanner) members(sieve *Sieve, yield func(name []byte) bool) {
	for more := s.open('{', '}', "an object"); more; more = s.next('}') {
		if sieve != nil && s.depth+fastDepth <= MaxDepth {
			s.pos = skipMembers(s.buf, s.pos, sieve)
		}
		name, value := plainMember(s.buf, s.pos)
		if value > 0 {
			s.pos = value
		} else {
			name = s.memberName()
			if s.err != nil {
				return
			}
		}
		if !yield(name) {
			return
		}
	}
}

func (s *Scanner) memberName() []byte {
	if s.Peek() != '"' {
		s.expected("a name in double quotes")
		return nil
	}
	s.name = append(s.name[:0], s.Bytes()...)
	if s.Peek() != ':' {
		s.expected("a colon")
		return nil
	}
	s.pos++
	s.Peek()
	return s.name
}

// Items ranges over an array, as Members does over an object.
func (s *Scanner) Items(yield func() bool) {
	for more := s.open('[', ']', "a list"); more && yield(); {
		more = s.next(']')
	}
}

// Skip checks the next value and drops it.
func (s *Scanner) Skip() {
	first := s.Peek()
	if s.offset+int64(s.pos) >= s.unsure && s.depth+fastDepth <= MaxDepth {
		end, valid := skipValid(s.buf, s.pos)
		if valid {
			s.pos = end
			return
		}
		s.unsure = s.offset + int64(end)
	}
	wasSkipping := s.skipping
	s.skipping = true
	s.skipByTokens(first)
	s.skipping = wasSkipping
}

func (s *Scanner) skipByTokens(first byte) {
	switch first {
	case '{':
		for range s.Members {
			s.Skip()
		}
	case '[':
		for range s.Items {
			s.Skip()
		}
	case '"':
		s.Bytes()
	default:
		s.word()
	}
}

// Copy checks the next value and writes its text to w.
func (s *Scanner) Copy(w io.Writer) {
	s.Peek()
	if s.err != nil {
		return
	}
	s.copyTo = w
	s.copyFrom = s.pos
	s.Skip()
	s.flushCopy()
	s.copyTo = nil
}
