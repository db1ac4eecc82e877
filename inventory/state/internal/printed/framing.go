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

// CheckTrailer reads what follows a JSON document. Wrappers add lines of their
// own there, but more JSON means that the document is not the whole story.
func CheckTrailer(rest io.Reader, line int) error {
	trailer, err := io.ReadAll(io.LimitReader(rest, maxText+1))
	if err != nil {
		return err
	}
	if len(trailer) > maxText {
		return decode.TooLarge("the text after the JSON document", maxText)
	}
	sameLine := true
	for text := range strings.Lines(textfile.WithoutColour(string(trailer))) {
		text = strings.Trim(text, blank)
		switch {
		case text == "", isJSONLog(text), strings.HasPrefix(text, "::"), sameLine && text == "%":
		case text[0] == '{':
			return fmt.Errorf("line %d: a second JSON document follows the first; give each as a source of its own", line)
		case sameLine, opensList(text), strings.ContainsAny(text[:1], `}],"`):
			return fmt.Errorf("line %d: invalid JSON: it goes on after its closing brace; "+
				"use the document as Terraform wrote it", line)
		}
		line++
		sameLine = false
	}
	return nil
}

// blank is white space, with the padding and end-of-file marks of some copies.
const blank = " \t\r\n\x00\x1a\uFEFF"
