package format

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/limits"
)

const (
	// maxNesting is where Python's own parser gives up.
	maxNesting = 200
	// longestNumber is Python's limit on the digits of an integer.
	longestNumber = limits.Digits
)

// pythonLiteral reads text as ast.literal_eval does. A tuple becomes a list.
// Sets and complex numbers, which no other format can carry, are not read.
func pythonLiteral(text string) (value any, ok bool) {
	p := &pythonReader{rest: text}
	items, comma := p.items(0)
	switch {
	case p.failed || p.peek() != 0 || p.rest != "" || len(items) == 0:
		return nil, false
	case comma:
		return items, true
	}
	return items[0], true
}

type pythonReader struct {
	rest   string
	depth  int
	failed bool
}

func (p *pythonReader) fail() any {
	p.failed = true
	p.rest = ""
	return nil
}

// peek skips spaces and a comment, and returns the next byte or 0.
func (p *pythonReader) peek() byte {
	p.rest = strings.TrimLeft(p.rest, " \t")
	if p.rest == "" || p.rest[0] == '#' {
		p.rest = ""
		return 0
	}
	return p.rest[0]
}

func (p *pythonReader) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.rest = p.rest[min(1, len(p.rest)):]
	return true
}

// items reads values up to and including end, and reports whether it met a comma.
func (p *pythonReader) items(end byte) (items []any, comma bool) {
	items = []any{}
	for !p.failed && !p.take(end) {
		items = append(items, p.value())
		if p.take(',') {
			comma = true
		} else if p.peek() != end {
			p.fail()
		}
	}
	return items, comma
}

func (p *pythonReader) value() any {
	p.depth++
	defer func() { p.depth-- }()
	switch c := p.peek(); {
	case p.depth > maxNesting:
		return p.fail()
	case p.take('['):
		items, _ := p.items(']')
		return items
	case p.take('('):
		items, comma := p.items(')')
		if len(items) == 1 && !comma {
			return items[0]
		}
		return items
	case p.take('{'):
		return p.dictionary()
	case p.take('-'):
		return p.number("-")
	case p.take('+'), isDigit(c), c == '.':
		return p.number("")
	case p.atString():
		var text strings.Builder
		for p.atString() {
			p.readString(&text)
		}
		return text.String()
	}
	for word, value := range map[string]any{"True": true, "False": false, "None": nil} {
		if rest, ok := strings.CutPrefix(p.rest, word); ok {
			p.rest = rest
			return value
		}
	}
	return p.fail()
}

func (p *pythonReader) dictionary() any {
	entries := map[string]any{}
	for !p.failed && !p.take('}') {
		key, ok := keyText(p.value())
		if !ok || !p.take(':') {
			return p.fail()
		}
		entries[key] = p.value()
		if !p.take(',') && p.peek() != '}' {
			return p.fail()
		}
	}
	return entries
}

// keyText spells a scalar key as JSON would.
func keyText(key any) (string, bool) {
	switch key.(type) {
	case nil:
		return "null", true
	case []any, map[string]any:
		return "", false
	}
	return fmt.Sprint(key), true
}

func (p *pythonReader) number(sign string) any {
	p.peek()
	end := strings.IndexAny(p.rest, " \t,:)]}#")
	if end < 0 {
		end = len(p.rest)
	}
	word := strings.ToLower(p.rest[:end])
	p.rest = p.rest[end:]
	if word == "" || len(word) > longestNumber || !isDigit(word[0]) && word[0] != '.' {
		return p.fail()
	}
	// Go spells numbers as Python does, except that Python has no 007 and no
	// hexadecimal fractions.
	if integer, ok := new(big.Int).SetString(sign+word, 0); ok {
		if word[0] == '0' && integer.Sign() != 0 && !isLetter(word[1]) {
			return p.fail()
		}
		return json.Number(integer.String())
	}
	if strings.ContainsAny(word, ".e") && !strings.Contains(word, "x") {
		if number, ok := fraction(sign + word); ok {
			return number
		}
	}
	return p.fail()
}

// fraction spells a floating-point number so that it is never read as an integer.
func fraction(text string) (json.Number, bool) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return "", false
	}
	encoded, err := json.Marshal(value)
	if !strings.ContainsAny(string(encoded), ".e") {
		encoded = append(encoded, ".0"...)
	}
	return json.Number(encoded), err == nil
}

// stringPrefix returns the letters before an opening quote.
func (p *pythonReader) stringPrefix() (prefix string, ok bool) {
	at := strings.IndexAny(p.rest[:min(3, len(p.rest))], `"'`)
	if at < 0 {
		return "", false
	}
	prefix = strings.ToLower(p.rest[:at])
	switch prefix {
	case "", "r", "u", "b", "rb", "br":
		return prefix, true
	}
	return "", false
}

func (p *pythonReader) atString() bool {
	p.peek()
	_, ok := p.stringPrefix()
	return ok
}

func (p *pythonReader) readString(text *strings.Builder) {
	prefix, _ := p.stringPrefix()
	p.rest = p.rest[len(prefix):]
	quote := p.rest[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(p.rest, triple) {
		quote = triple
	}
	p.rest = p.rest[len(quote):]
	for !strings.HasPrefix(p.rest, quote) {
		switch {
		case len(p.rest) < 2:
			p.fail()
			return
		case p.rest[0] != '\\':
			text.WriteByte(p.rest[0])
			p.rest = p.rest[1:]
		case strings.Contains(prefix, "r"):
			text.WriteString(p.rest[:2])
			p.rest = p.rest[2:]
		default:
			p.readEscape(text)
		}
	}
	p.rest = p.rest[len(quote):]
}

func (p *pythonReader) readEscape(text *strings.Builder) {
	const named, meant = `\'"abfnrtv`, "\\'\"\a\b\f\n\r\t\v"
	c := p.rest[1]
	if at := strings.IndexByte(named, c); at >= 0 {
		text.WriteByte(meant[at])
		p.rest = p.rest[2:]
		return
	}
	start := 2
	end := 2
	base := 16
	switch {
	case c == 'x':
		end += 2
	case c == 'u':
		end += 4
	case c == 'U':
		end += 8
	case '0' <= c && c <= '7':
		digits := p.rest[1:min(4, len(p.rest))]
		start = 1
		end = 1 + len(digits) - len(strings.TrimLeft(digits, "01234567"))
		base = 8
	default:
		// Python keeps the backslash of an escape that it does not know.
		text.WriteByte('\\')
		p.rest = p.rest[1:]
		return
	}
	code, err := strconv.ParseUint(p.rest[start:min(end, len(p.rest))], base, 31)
	if err != nil || end > len(p.rest) || !utf8.ValidRune(rune(code)) {
		p.fail()
		return
	}
	text.WriteRune(rune(code))
	p.rest = p.rest[end:]
}
