package format

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/muster/muster/inventory"
)

// dialect is a way of spelling values. All three look like JSON.
type dialect int

const (
	inPython dialect = iota
	inJSON
	inYAML
)

const (
	addressVariable = "ansible_host"
	// flushAt keeps the buffer small however many hosts there are.
	flushAt = 64 << 10
	// longestSimpleKey is under YAML's limit of 1024 for a key without "? ".
	longestSimpleKey = 1000

	// INI has no way to mark text as literal, so text that looks like a template
	// is written as a template that gives that text. Ansible 2.14 needs the last
	// filter, or it would turn some results into lists.
	protectedPrefix = "{{ '"
	protectedSuffix = "' | b64decode | string }}"
)

// encoder appends to a buffer. It is given only values that have been validated.
type encoder struct {
	dialect dialect
	buf     []byte
	// pairs is a stack of sorted entries, shared so that a map costs no allocation.
	pairs []pair
	out   io.Writer
	err   error
}

type pair struct {
	key   string
	value any
}

func (e *encoder) write(parts ...string) {
	for _, part := range parts {
		e.buf = append(e.buf, part...)
	}
}

// endLine breaks the line, and hands over a buffer that is full.
func (e *encoder) endLine() {
	e.buf = append(e.buf, '\n')
	if e.out != nil && len(e.buf) >= flushAt {
		e.err = e.flush()
	}
}

func (e *encoder) line(parts ...string) {
	e.write(parts...)
	e.endLine()
}

// flush returns the first error of any write.
func (e *encoder) flush() error {
	if e.err == nil {
		_, e.err = e.out.Write(e.buf)
	}
	e.buf = e.buf[:0]
	return e.err
}

// eachSorted visits a map's entries in the order of their keys.
func (e *encoder) eachSorted(entries map[string]any, visit func(i int, key string, value any)) {
	if len(entries) == 0 {
		return
	}
	start := len(e.pairs)
	for key, value := range entries {
		e.pairs = append(e.pairs, pair{key, value})
	}
	sorted := e.pairs[start:]
	slices.SortFunc(sorted, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	for i, p := range sorted {
		visit(i, p.key, p.value)
	}
	e.pairs = e.pairs[:start]
}

// writesAddress reports whether Address, and not a variable, gives ansible_host.
func writesAddress(host *inventory.Host) bool {
	_, overridden := host.Vars[addressVariable]
	return host.Address != "" && !overridden
}

func (e *encoder) value(value any) {
	switch value := value.(type) {
	case nil:
		e.keyword("None", "null")
	case bool:
		if value {
			e.keyword("True", "true")
		} else {
			e.keyword("False", "false")
		}
	case json.Number:
		e.number(string(value))
	case string:
		e.literal(value)
	case inventory.Jinja:
		e.quoted(string(value))
	case inventory.Secret:
		e.value(value.Value)
	case []any:
		e.write("[")
		for i, item := range value {
			e.comma(i)
			e.value(item)
		}
		e.write("]")
	case inventory.Vars:
		e.value(map[string]any(value))
	case map[string]any:
		e.write("{")
		e.entries(value, 0)
		e.write("}")
	}
}

// entries writes the inside of a dictionary, after that many other entries.
func (e *encoder) entries(entries map[string]any, written int) {
	e.eachSorted(entries, func(i int, key string, value any) {
		e.comma(written + i)
		start := len(e.buf)
		e.quoted(key)
		if e.dialect == inYAML && len(e.buf)-start > longestSimpleKey {
			e.buf = slices.Insert(e.buf, start, '?', ' ')
		}
		e.write(": ")
		e.value(value)
	})
}

func (e *encoder) comma(position int) {
	if position > 0 {
		e.write(", ")
	}
}

func (e *encoder) keyword(python, other string) {
	if e.dialect == inPython {
		e.write(python)
	} else {
		e.write(other)
	}
}

func (e *encoder) number(text string) {
	at := strings.IndexAny(text, "eE")
	if e.dialect != inYAML || at < 0 {
		e.write(text)
		return
	}
	// YAML 1.1 reads an exponent only after a dot, and only with a sign.
	mantissa := text[:at]
	exponent := text[at+1:]
	e.write(mantissa)
	if !strings.Contains(mantissa, ".") {
		e.write(".0")
	}
	e.write("e")
	if exponent[0] != '-' && exponent[0] != '+' {
		e.write("+")
	}
	e.write(exponent)
}

// IsTemplateLike reports whether Ansible would run the text as Jinja.
func IsTemplateLike(text string) bool {
	if strings.HasPrefix(text, "#jinja2:") {
		return true
	}
	for {
		_, rest, found := strings.Cut(text, "{")
		if !found || rest == "" {
			return false
		}
		if rest[0] == '{' || rest[0] == '%' || rest[0] == '#' {
			return true
		}
		text = rest
	}
}

// literal writes text that must reach a task unevaluated. Other text is never
// marked, because Ansible 2.20 reads !unsafe "42" as a number.
func (e *encoder) literal(text string) {
	switch {
	case !IsTemplateLike(text):
		e.quoted(text)
	case e.dialect == inJSON:
		e.write(`{"__ansible_unsafe": `)
		e.quoted(text)
		e.write("}")
	case e.dialect == inYAML:
		e.write("!unsafe ")
		e.quoted(text)
	default:
		e.quoted(protectedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + protectedSuffix)
	}
}

// quoted writes text on one line in double quotes. In Python it holds no single
// quote, so that a host line can put single quotes around it.
func (e *encoder) quoted(text string) {
	e.buf = append(e.buf, '"')
	copied := 0
	for i := 0; i < len(text); {
		r := rune(text[i])
		size := 1
		plain := ' ' <= r && r <= '~' && r != '"' && r != '\\' && (r != '\'' || e.dialect != inPython)
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(text[i:])
			plain = size > 1 && unicode.IsPrint(r)
		}
		if !plain {
			e.write(text[copied:i])
			e.escape(r)
			copied = i + size
		}
		i += size
	}
	e.buf = append(append(e.buf, text[copied:]...), '"')
}

func (e *encoder) escape(r rune) {
	switch {
	case r == '"' || r == '\\':
		e.buf = append(e.buf, '\\', byte(r))
	case r == '\n':
		e.write(`\n`)
	case r == '\r':
		e.write(`\r`)
	case r == '\t':
		e.write(`\t`)
	case r <= 0xff && e.dialect != inJSON:
		e.buf = fmt.Appendf(e.buf, `\x%02x`, r)
	case r <= 0xffff:
		e.buf = fmt.Appendf(e.buf, `\u%04x`, r)
	case e.dialect == inJSON:
		high, low := utf16.EncodeRune(r)
		e.buf = fmt.Appendf(e.buf, `\u%04x\u%04x`, high, low)
	default:
		e.buf = fmt.Appendf(e.buf, `\U%08x`, r)
	}
}
