package scan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
)

var errTooLarge = fmt.Errorf("one value is larger than the limit of %d MiB", MaxValue>>20)

// ErrTooMany is the cause of an Error past MaxValues.
var ErrTooMany = fmt.Errorf("the outputs and attributes in use have more values than the limit of %d", MaxValues)

// BytesPerValue is about the memory that a plain value takes. Whatever takes more
// counts as several.
const BytesPerValue = 40

const (
	valuesPerObject = 8
	// longObject is the length from which a map is slow to fill, and wastes room.
	longObject = 1000
)

// Count notes values that the caller keeps. Value counts its own.
func (s *Scanner) Count(values int) {
	s.values += values
	if s.values > MaxValues && s.err == nil {
		s.Fail(ErrTooMany)
	}
}

// Counted is how many values have been noted.
func (s *Scanner) Counted() int { return s.values }

// Forget sets the count back to what it was, for values that have been dropped.
func (s *Scanner) Forget(counted int) { s.values = min(s.values, counted) }

// Bytes reads a string, and takes null for an empty one. The result is valid
// until the Scanner's next call.
func (s *Scanner) Bytes() []byte {
	if c := s.Peek(); c != '"' {
		s.Skip()
		if c != 'n' {
			s.Fail(errors.New("expected a string"))
		}
		return nil
	}
	if end := plainEnd(s.buf, s.pos+1); s.buf[end] == '"' {
		text := s.buf[s.pos+1 : end]
		s.pos = end + 1
		return text
	}
	return s.unquote()
}

func (s *Scanner) unquote() []byte {
	length := 1
	for {
		for s.pos+length >= s.end {
			if !s.fill() {
				s.Fail(ErrCut)
				return nil
			}
		}
		end := plainEnd(s.buf, s.pos+length)
		length = end - s.pos
		if end == s.end {
			continue
		}
		c := s.buf[end]
		if c < ' ' {
			s.expected("a closing quote")
			return nil
		}
		length++
		if c == '"' {
			break
		} else if c == '\\' {
			length++
		}
	}
	quoted := s.buf[s.pos : s.pos+length]
	// A stray byte is harmless in what is skipped, and fast.go does not see it there.
	if !s.skipping && !utf8.Valid(quoted) {
		s.Fail(textfile.ErrStrayByte)
		return nil
	}
	var err error
	// Half a surrogate pair is an error to AppendUnquote, which still gives the
	// text with U+FFFD in its place, as Terraform's own decoder does.
	s.text, err = jsontext.AppendUnquote(s.text[:0], quoted)
	if err != nil &&
		!jsontext.Value(quoted).IsValid(jsontext.AllowInvalidUTF8(true)) {
		s.expected("a valid escape after a backslash")
		return nil
	}
	s.pos += length
	return s.text
}

// word reads a number, true, false or null.
func (s *Scanner) word() []byte {
	length := 0
	digits := true
	for {
		for c := s.buf[s.pos+length]; inWord(c); c = s.buf[s.pos+length] {
			length++
			digits = digits && c-'0' <= 9
		}
		if s.pos+length < s.end || !s.fill() {
			break
		}
	}
	if s.err != nil {
		return nil
	}
	word := s.buf[s.pos : s.pos+length]
	switch {
	case digits && (length == 1 || length > 1 && word[0] != '0'),
		string(word) == "null", string(word) == "true", string(word) == "false",
		jsontext.Value(word).IsValid():
		s.pos += length
		return word
	case s.pos+length == s.end:
		s.Fail(ErrCut)
	default:
		s.expected("a value")
	}
	return nil
}

// Text is Bytes as a string.
func (s *Scanner) Text() string { return s.Intern(s.Bytes()) }

// Intern returns text as a string, sharing it with an equal one seen recently.
func (s *Scanner) Intern(text []byte) string { return s.recent.boxed(text).(string) }

// Value decodes the next value to nil, a bool, a string, a json.Number, a []any
// or a map[string]any.
func (s *Scanner) Value() any { return s.value(s.offset + int64(s.pos) + MaxValue) }

// SharedValue is Value, except that an object which is spelt like the last one
// that it gave may be that very map. On AWS, tags_all mostly repeats tags.
func (s *Scanner) SharedValue() any {
	if s.Peek() != '{' {
		return s.Value()
	}
	last := &s.lastObject
	if last.text != nil && last.depth == s.depth && bytes.HasPrefix(s.buf[s.pos:s.end], last.text) {
		s.pos += len(last.text)
		return last.value
	}
	start := s.pos
	window := s.windows
	value := s.Value()
	if s.windows == window && s.err == nil {
		*last = decodedObject{s.buf[start:s.pos], s.depth, value}
	}
	return value
}

// decodedObject is an object whose text lies in the present window.
type decodedObject struct {
	text  []byte
	depth int
	value any
}

func (s *Scanner) value(limit int64) any {
	if s.offset > limit {
		s.Fail(errTooLarge)
	}
	s.Count(1)
	switch s.Peek() {
	case '"':
		text := s.Bytes()
		s.values += len(text) / BytesPerValue
		return s.recent.boxed(text)
	case '{':
		s.values += valuesPerObject
		object := map[string]any{}
		for name := range s.Members {
			s.values += 1 + len(name)/BytesPerValue
			if len(object) > longObject {
				s.values += 2
			}
			key := s.Intern(name)
			object[key] = s.value(limit)
		}
		return object
	case '[':
		var list []any
		for range s.Items {
			s.values++ // a list is held twice while it grows
			list = append(list, s.value(limit))
		}
		if len(list) == 0 {
			return s.recent.emptyList
		}
		return list
	}
	switch word := s.word(); string(word) {
	case "null", "":
		return nil
	case "true":
		return true
	case "false":
		return false
	default:
		number := string(word)
		length := limits.Length(number)
		if length > limits.Digits {
			s.Fail(limits.ErrDigits)
		}
		s.values += length / BytesPerValue
		return json.Number(number)
	}
}

// recentValues holds short strings and the empty list, already boxed. Zones, tag
// names and the like repeat on every machine, and each would be allocated anew.
type recentValues struct {
	slots     [256]any
	emptyList any
}

func (r *recentValues) boxed(text []byte) any {
	n := len(text)
	if n == 0 {
		return ""
	}
	if n > 48 {
		return string(text)
	}
	slot := &r.slots[(n*59+int(text[0])*31+int(text[n/2])*7+int(text[n-1]))%len(r.slots)]
	if known, _ := (*slot).(string); known != string(text) {
		*slot = string(text)
	}
	return *slot
}
