// Package textfile turns the bytes of people's files into text. A file is
// UTF-8, or UTF-16 with its byte-order mark. Nothing else is guessed at.
//
// A byte that is not UTF-8 is a stray byte. Decoding leaves it as it is, since
// only the parser knows whether it stands in a comment, where it is harmless.
// The parser passes whatever it does use through Check.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/muster/muster/internal/limits"
)

var (
	// ErrStrayByte is the cause of an error about text that is not UTF-8.
	ErrStrayByte = errors.New("the line is not UTF-8; save the file as UTF-8")
	// ErrZeroByte is the cause of an error about what is not text at all.
	ErrZeroByte = errors.New("this is a binary file, or text in UTF-32 or in UTF-16 without its byte-order mark; save text as UTF-8")
)

// Error says on which line a file is not text. It never quotes the file.
type Error struct {
	// Path may be empty.
	Path string
	Line int
	// Cause is ErrStrayByte or ErrZeroByte.
	Cause error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("line %d: %v", e.Line, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

const (
	mark = "\uFEFF"
	// headLength is how much of a file's start must be free of zero bytes.
	headLength = 256
)

// NewReader decodes a stream. The path is for messages, and may be empty. An
// error of r comes from the returned reader, so r must repeat its errors.
func NewReader(path string, r io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReader(r)
	head, _ := text.Peek(len(mark))
	// Text with no mark skips the decoder, which would copy it in small pieces.
	if isUTF16(head) {
		text = bufio.NewReader(transform.NewReader(text, keepDamage{unicode.BOMOverride(transform.Nop)}))
	}
	// A tool that adds a mark does not always look for one first.
	for hasMark(text) {
		_, _ = text.Discard(len(mark)) // it has been peeked
	}
	head, _ = text.Peek(headLength)
	// Zero bytes at the very end are the padding of some copies.
	if bytes.HasPrefix(head, []byte{0}) || bytes.IndexByte(bytes.TrimRight(head, "\x00"), 0) >= 0 {
		return nil, &Error{Path: path, Line: lineAt(head, bytes.IndexByte(head, 0)), Cause: ErrZeroByte}
	}
	return text, nil
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

func hasMark(text *bufio.Reader) bool {
	head, _ := text.Peek(len(mark))
	return string(head) == mark
}

// keepDamage turns the U+FFFD that the decoder writes for damaged UTF-16 into
// stray bytes. Otherwise a damaged name or password would pass for a good one.
type keepDamage struct{ transform.Transformer }

func (k keepDamage) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = k.Transformer.Transform(dst, src, atEOF)
	if written := dst[:nDst]; bytes.Contains(written, []byte("\uFFFD")) {
		copy(written, bytes.ReplaceAll(written, []byte("\uFFFD"), []byte("\xff\xff\xff")))
	}
	return nDst, nSrc, err
}

// Decode is NewReader for content that is in memory.
func Decode(path string, content []byte) ([]byte, error) {
	r, err := NewReader(path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	text := bytes.NewBuffer(make([]byte, 0, len(content)+bytes.MinRead))
	_, err = text.ReadFrom(r)
	return text.Bytes(), err
}

// Read reads and decodes a file.
func Read(path string) ([]byte, error) {
	content, err := limits.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, content)
}

// ReadValue reads a file that holds one value, such as a token or a passphrase.
// It has no comments, so every byte must be text. The line end that an editor
// adds is no part of the value.
func ReadValue(path string) (string, error) {
	text, err := Read(path)
	if err != nil {
		return "", err
	}
	if err := Check(path, 1, text); err != nil {
		return "", err
	}
	if zero := bytes.IndexByte(text, 0); zero >= 0 {
		return "", &Error{Path: path, Line: lineAt(text, zero), Cause: ErrZeroByte}
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

// Check gives an *Error for the first stray byte in text, which begins on the
// given line of its file.
func Check(path string, line int, text []byte) error {
	for content := range bytes.Lines(text) {
		if !utf8.Valid(content) {
			return &Error{Path: path, Line: line, Cause: ErrStrayByte}
		}
		line++
	}
	return nil
}

// UnixLines ends every line with LF. A lone CR ends a line only in a file that
// has no LF, and is otherwise part of the text.
func UnixLines(text string) string {
	if !strings.Contains(text, "\n") {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// Like gives a text that has Unix line ends those of an original file, and a
// byte-order mark if that has one. The result is UTF-8, whatever the original is.
func Like(original, text []byte) []byte {
	if decoded, _ := Decode("", original); bytes.Contains(decoded, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if isUTF16(original) || bytes.HasPrefix(original, []byte(mark)) {
		return append([]byte(mark), text...)
	}
	return text
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
