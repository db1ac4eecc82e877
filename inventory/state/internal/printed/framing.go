package printed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/state/internal/decode"
)

// maxText bounds what is not a JSON object: plain outputs, and the lines around
// a JSON document. Those are held whole.
const maxText = 64 << 20

// FindJSON reads lines until one opens a JSON object, and leaves text at its
// brace. If there is no such line, head is the whole document.
func FindJSON(text *bufio.Reader) (head []byte, found bool, err error) {
	// Plain outputs have braces too: indented in a list, and anywhere in a heredoc.
	inValue := false
	inText := false
	for {
		ahead, _ := text.Peek(512)
		if brace := objectStart(ahead); brace >= 0 && !inText && (!inValue || ahead[0] != ' ' && ahead[0] != '\t') {
			_, err := text.Discard(brace)
			return head, true, err
		}
		start := len(head)
		for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
			var part []byte
			part, err = text.ReadSlice('\n')
			head = append(head, part...)
			if len(head) > maxText {
				return nil, false, decode.TooLarge("the text that is not a JSON object", maxText)
			}
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read, not the end
			return head, false, nil
		} else if err != nil {
			return nil, false, err
		}
		line := strings.TrimSpace(textfile.WithoutColour(string(head[start:])))
		inText = inText || opensHeredoc(line) || opensList(line)
		inValue = inValue || opensValue(line) || isAssignment(line) || isYAMLKey(line)
	}
}

// objectStart returns the position of the brace with which the first line of
// ahead opens a JSON document, or -1.
func objectStart(ahead []byte) int {
	brace := bytes.IndexByte(ahead, '{')
	if brace < 0 || strings.Trim(textfile.WithoutColour(string(ahead[:brace])), " \t\r\uFEFF") != "" {
		return -1
	}
	rest := string(ahead[brace:])
	if line, _, _ := strings.Cut(rest, "\n"); isJSONLog(line) {
		return -1
	}
	// `terraform output NAME` prints a map as { "key" = value }.
	key := strings.TrimSpace(rest[1:])
	if length := keyLength(key); length > 0 && strings.HasPrefix(strings.TrimLeft(key[length:], " "), "=") {
		return -1
	}
	return brace
}

// isJSONLog recognises a line of Terragrunt's JSON log, or of `terraform apply
// -json`.
func isJSONLog(line string) bool {
	members, isObject := strings.CutPrefix(line, "{")
	members, _, _ = strings.Cut(members, "{") // an output can have such members too
	has := func(name string) bool { return strings.Contains(members, `"`+name+`":"`) }
	return isObject && (has("@level") || has("level") && (has("msg") || has("message")))
}

// opensList tells a list from an INI section and from "[INFO] ...".
func opensList(line string) bool {
	rest, ok := strings.CutPrefix(line, "[")
	rest = strings.TrimSpace(rest)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], `"{[`))
}

// CheckTrailer reads what follows the only document that there may be.
func CheckTrailer(rest io.Reader, line int) error {
	next, line, err := NextJSON(rest, line, false)
	if next != nil {
		return SecondDocument(line)
	}
	return err
}

// SecondDocument is the error for one that begins on that line.
func SecondDocument(line int) error {
	return fmt.Errorf("line %d: a second JSON document follows the first; give each as a source of its own, or pipe them in", line)
}

// HidesDocument reports whether text that would be passed over has a state in it,
// as when a wrapper has begun the state's line.
func HidesDocument(text []byte) bool {
	return bytes.Contains(text, []byte(`{"version":`)) && bytes.Contains(text, []byte(`"lineage":"`)) ||
		bytes.Contains(text, []byte(`{"format_version":"`))
}

// HiddenDocument is the error for one on that line.
func HiddenDocument(line int) error {
	return fmt.Errorf("line %d: there is a document that does not begin its line, and it would be lost; let nothing else print to the pipe", line)
}

// NextJSON reads what follows a JSON document, which ended on that line. Wrappers
// add lines of their own there. It gives the rest from the next document on, and
// that one's line, or nil if there is none. With strict, it refuses to pass over
// a line that HidesDocument.
func NextJSON(rest io.Reader, line int, strict bool) (next io.Reader, at int, err error) {
	// A line is judged by as much of it as fits the buffer.
	lines := bufio.NewReader(rest)
	length := 0
	for sameLine := true; ; sameLine = false {
		start, err := lines.ReadSlice('\n')
		if err != nil && err != io.EOF && !errors.Is(err, bufio.ErrBufferFull) { //nolint:errorlint // a wrapped EOF is a failed read, not the end
			return nil, 0, err
		}
		switch text := strings.Trim(textfile.WithoutColour(string(start)), blank); {
		case text == "", isJSONLog(text), strings.HasPrefix(text, "::"), sameLine && text == "%":
		case text[0] == '{':
			opening := bytes.Clone(start[bytes.IndexByte(start, '{'):])
			buffered, _ := lines.Peek(lines.Buffered())
			return io.MultiReader(bytes.NewReader(append(opening, buffered...)), rest), line, nil
		case strict && HidesDocument(start):
			return nil, 0, HiddenDocument(line)
		case sameLine, opensList(text), strings.ContainsAny(text[:1], `}],"`):
			return nil, 0, fmt.Errorf("line %d: invalid JSON: it goes on after its closing brace; "+
				"use the document as Terraform wrote it", line)
		}
		length += len(start)
		for errors.Is(err, bufio.ErrBufferFull) && length <= maxText {
			start, err = lines.ReadSlice('\n')
			length += len(start)
		}
		switch {
		case length > maxText:
			return nil, 0, decode.TooLarge("the text after the JSON document", maxText)
		case err == io.EOF: //nolint:errorlint // likewise
			return nil, 0, nil
		case err != nil:
			return nil, 0, err
		}
		line++
	}
}

// blank is white space, with the padding and end-of-file marks of some copies.
const blank = " \t\r\n\x00\x1a\uFEFF"
