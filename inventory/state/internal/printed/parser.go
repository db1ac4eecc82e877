package printed

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// parser parses values as plain `terraform output` prints them. They look like
// HCL but are not: strings are quoted as in Go, nothing in a heredoc is escaped,
// and before 0.14 many strings have no quotes at all.
type parser struct {
	rest   string
	line   int
	depth  int
	values int
	// These are set by a placeholder anywhere in the present output.
	sensitive, unknown bool
}

// NameLength is the length of the identifier that text begins with.
func NameLength(text string) int {
	for i := range len(text) {
		if c := text[i]; c != '_' && c != '-' && c-'0' > 9 && (c|0x20)-'a' >= 26 && c < 0x80 || strings.HasPrefix(text[i:], "│") {
			return i
		}
	}
	return len(text)
}

// keyLength is the length of the map key that text begins with, quoted or not.
func keyLength(text string) int {
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		return len(quoted)
	}
	return NameLength(text)
}

func isAssignment(line string) bool {
	length := NameLength(line)
	return length > 0 && (strings.HasPrefix(line[length:], " = ") || line[length:] == " =")
}

func opensHeredoc(line string) bool {
	line = strings.TrimRight(line, "_")
	return strings.HasSuffix(line, "<<EOT") || strings.HasSuffix(line, "<<-EOT")
}

// opensValue recognises the first line of a value that is printed without its name.
func opensValue(line string) bool {
	_, err := strconv.Unquote(line)
	return line == "{" || opensList(line) || strings.HasPrefix(line, "<<") && opensHeredoc(line) || conversionLength(line) > 0 ||
		strings.HasPrefix(line, `"`) && (err == nil || !strings.Contains(line[1:], `"`) || jsontext.Value(line).IsValid())
}

func conversionLength(text string) int {
	for _, name := range []string{"tolist(", "toset(", "tomap(", "tostring(", "tonumber(", "tobool("} {
		if strings.HasPrefix(text, name) {
			return len(name)
		}
	}
	return 0
}

func (p *parser) advance(length int) {
	p.line += strings.Count(p.rest[:length], "\n")
	p.rest = p.rest[length:]
}

func (p *parser) skip(characters string) {
	p.advance(len(p.rest) - len(strings.TrimLeft(p.rest, characters)))
}

func (p *parser) take(prefix string) bool {
	found := strings.HasPrefix(p.rest, prefix)
	if found {
		p.advance(len(prefix))
	}
	return found
}

func (p *parser) restOfLine() string {
	line, _, _ := strings.Cut(p.rest, "\n")
	return line
}

// check refuses a stray byte in text of the present line.
func (p *parser) check(text string) error { return textfile.Check("", p.line, []byte(text)) }

func (p *parser) expected(what string) error {
	if strings.TrimSpace(p.rest) == "" {
		return decode.CutShort(p.line)
	}
	return fmt.Errorf("line %d: expected %s, as `terraform output` prints it; `terraform output -json` is the safer form", p.line, what)
}

// outputs parses NAME = VALUE entries to the end of the text.
func (p *parser) outputs() (map[string]Output, error) {
	outputs := map[string]Output{}
	inMessage := false
	for ; p.rest != ""; p.take("\n") {
		line := p.restOfLine()
		inMessage = inMessage && !isAssignment(line) || strings.HasPrefix(line, "Warning: ")
		if inMessage || isWrapperLine(line) || strings.TrimSpace(line) == "" {
			p.advance(len(line))
			continue
		}
		p.skip(" \t")
		line = p.restOfLine()
		if !isAssignment(line) {
			return nil, p.expected("NAME = VALUE")
		}
		name := line[:NameLength(line)]
		if _, repeated := outputs[name]; repeated {
			return nil, p.expected("each output once")
		}
		if err := p.check(name); err != nil {
			return nil, err
		}
		p.advance(len(name) + len(" ="))
		output, err := p.output()
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(p.restOfLine()) != "" {
			return nil, p.expected("the end of the line")
		}
		if output.Value != nil || output.Unknown {
			outputs[name] = output
		}
	}
	return outputs, nil
}

func (p *parser) output() (Output, error) {
	p.sensitive = false
	p.unknown = false
	value, err := p.value()
	return Output{Value: value, Sensitive: p.sensitive, Unknown: p.unknown}, err
}

func (p *parser) value() (any, error) {
	p.depth++
	if p.depth > scan.MaxDepth {
		return nil, fmt.Errorf("line %d: %w", p.line, limits.ErrDepth)
	}
	p.values++
	if p.values > limits.Items {
		return nil, fmt.Errorf("line %d: %w; give `terraform output -json`", p.line, limits.ErrItems)
	}
	defer func() { p.depth-- }()
	p.skip(" \t")
	switch length := conversionLength(p.rest); {
	case length > 0:
		p.advance(length)
		return p.converted()
	case p.take("["):
		return p.list()
	case p.take("{"):
		return p.object()
	case p.take("<<"):
		return p.heredoc()
	case strings.HasPrefix(p.rest, `"`):
		return p.quoted()
	}
	return p.bare()
}

// converted parses the rest of tolist([...]) or tomap(null) /* of string */.
func (p *parser) converted() (value any, err error) {
	if !p.take("null") {
		value, err = p.value()
		if err != nil {
			return nil, err
		}
	}
	if !p.take(")") {
		return nil, p.expected("a closing parenthesis")
	}
	if p.take(" /*") {
		comment, _, _ := strings.Cut(p.restOfLine(), "*/")
		p.advance(len(comment))
		p.take("*/")
	}
	return value, nil
}

func (p *parser) quoted() (string, error) {
	quoted, err := strconv.QuotedPrefix(p.rest)
	if err != nil {
		if !strings.Contains(p.rest, "\n") {
			return "", decode.CutShort(p.line)
		}
		return "", p.expected("a string in double quotes")
	}
	// Unquote would turn a stray byte into U+FFFD.
	if err := p.check(quoted); err != nil {
		return "", err
	}
	p.advance(len(quoted))
	return strconv.Unquote(quoted)
}

func (p *parser) list() ([]any, error) {
	list := []any{}
	for p.skip(" \t\n"); !p.take("]"); p.skip(" \t\n") {
		if p.rest == "" || strings.ContainsAny(p.rest[:1], ",})") {
			return nil, p.expected("a value or ]")
		}
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
		p.skip(" \t\n")
		if !p.take(",") && !strings.HasPrefix(p.rest, "]") {
			return nil, p.expected("a comma or ]")
		}
	}
	return list, nil
}

func (p *parser) object() (map[string]any, error) {
	object := map[string]any{}
	p.values += 2 // for the memory that it takes
	for p.skip(" \t\n"); !p.take("}"); p.skip(" \t\n,") {
		key := p.rest[:keyLength(p.rest)]
		if err := p.check(key); err != nil {
			return nil, err
		}
		p.advance(len(key))
		p.skip(" \t")
		if key == "" || !p.take("=") {
			if !strings.Contains(p.rest, "\n") {
				return nil, decode.CutShort(p.line)
			}
			return nil, p.expected(`"KEY" = VALUE or }`)
		}
		if unquoted, err := strconv.Unquote(key); err == nil {
			key = unquoted
		}
		var err error
		object[key], err = p.value()
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

// heredoc parses the rest of <<EOT or <<-EOT. The newline before the closing
// word is not part of the text, unlike in HCL.
func (p *parser) heredoc() (string, error) {
	indented := p.take("-")
	word := strings.TrimSpace(p.restOfLine())
	if word == "" || NameLength(word) != len(word) {
		return "", p.expected("a heredoc's word")
	}
	var lines []string
	for p.advance(len(p.restOfLine())); p.take("\n"); p.advance(len(lines[len(lines)-1])) {
		line := p.restOfLine()
		trimmed := strings.TrimLeft(line, " \t")
		if end := strings.TrimSpace(trimmed); end == word || indented && end == word+"," {
			indent := line[:len(line)-len(trimmed)]
			for i := range lines {
				lines[i] = strings.TrimPrefix(lines[i], indent)
			}
			p.advance(len(indent) + len(word))
			return strings.Join(lines, "\n"), nil
		}
		if err := checkOutsideComment(p.line, line); err != nil {
			return "", err
		}
		lines = append(lines, line)
		if len(lines) > limits.Items {
			return "", fmt.Errorf("line %d: %w", p.line, limits.ErrItems)
		}
	}
	return "", decode.CutShort(p.line)
}

// bare parses a value without quotes. That of a whole output runs to the end of
// the line.
func (p *parser) bare() (any, error) {
	ends := "\n"
	if p.depth > 1 {
		ends = "\n,]}"
	}
	word := p.rest
	if end := strings.IndexAny(word, ends); end >= 0 {
		word = word[:end]
	}
	if err := p.check(word); err != nil {
		return nil, err
	}
	p.advance(len(word))
	value := p.meaning(strings.TrimSpace(word))
	if number, ok := value.(json.Number); ok && limits.Length(string(number)) > limits.Digits {
		// Before 0.14 a string has no quotes, and a hash such as 12e45678 is no number.
		return string(number), nil
	}
	return value, nil
}

// meaning is the value of a word without quotes.
func (p *parser) meaning(word string) any {
	switch {
	case word == "null", strings.HasPrefix(word, "null /*"):
		return nil
	case word == "true", word == "false":
		return word == "true"
	case word == "<sensitive>", word == "(sensitive value)", word == "(sensitive)":
		p.sensitive = true
		p.unknown = true
		return nil
	case word == "(known after apply)":
		p.unknown = true
		return nil
	case word != "" && (word[0] == '-' || word[0]-'0' <= 9) && jsontext.Value(word).IsValid():
		return json.Number(word)
	}
	return word
}
