package format

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/inventory"
)

// iniReader follows Ansible's INI plugin, in which a group may be named as a
// child, or given variables, before its section.
type iniReader struct {
	*builder
	current  *inventory.Group
	kind     string
	declared map[string]bool
	// waiting holds the parents of each child that has no section yet.
	waiting  map[string][]*inventory.Group
	mentions []mention
}

// mention is a use of a group's name. The group must be declared by the end.
type mention struct {
	group, section string
	line           int
}

func (b *builder) readINI(text []byte) error {
	r := &iniReader{
		builder: b, current: b.group(inventory.Ungrouped, 1), kind: "hosts",
		declared: map[string]bool{inventory.All: true, inventory.Ungrouped: true},
		waiting:  map[string][]*inventory.Group{},
	}
	b.group(inventory.All, 1)
	for i, line := range splitLines(string(text)) {
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if err := r.readLine(line, i+1); err != nil {
			return err
		}
		if err := r.spend(i+1, 0); err != nil {
			return err
		}
	}
	return r.checkDeclared()
}

// checkDeclared refuses a group that is named, but declared neither in the file
// nor outside it.
func (r *iniReader) checkDeclared() error {
	undeclared := func(m mention) bool { return !r.declared[m.group] }
	if slices.ContainsFunc(r.mentions, undeclared) {
		// All of them are declared, so that they keep their order.
		for _, name := range r.outerGroups {
			r.declare(name, 1)
		}
	}
	if i := slices.IndexFunc(r.mentions, undeclared); i >= 0 {
		m := r.mentions[i]
		return r.errorAt(m.line, "[%s] names the group %q, which is not declared; add a line [%s]",
			inventory.Printable(m.section), m.group, inventory.Printable(m.group))
	}
	return nil
}

func (r *iniReader) declare(name string, number int) {
	r.group(name, number)
	r.declared[name] = true
	for _, parent := range r.waiting[name] {
		r.addChild(parent, name)
	}
	delete(r.waiting, name)
}

func (r *iniReader) readLine(line string, number int) error {
	if name, kind, ok := sectionHeader(line); ok {
		return r.openSection(name, kind, number)
	}
	if line[0] == '[' && line[len(line)-1] == ']' {
		return r.errorAt(number, "a section is [GROUP], [GROUP:vars] or [GROUP:children], with no spaces")
	}
	switch r.kind {
	case "vars":
		if err := r.checkText(number, line); err != nil {
			return err
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			return r.errorAt(number, "expected NAME=VALUE in [%s:vars]", inventory.Printable(r.current.Name))
		}
		vars := inventory.Vars{trimSpace(name): r.iniValue(trimSpace(value))}
		if err := vars.Validate(); err != nil {
			return r.errorAt(number, "%w", err)
		}
		setVars(&r.current.Vars, vars)
		return nil
	case "children":
		return r.readChild(line, number)
	}
	return r.readHost(line, number)
}

func (r *iniReader) openSection(name, kind string, number int) error {
	if err := r.checkText(number, name, kind); err != nil {
		return err
	}
	r.current = r.group(name, number)
	r.kind = kind
	switch kind {
	case "vars":
		r.mentions = append(r.mentions, mention{name, name + ":vars", number})
	case "hosts", "children":
		r.declare(name, number)
	default:
		return r.errorAt(number, "%q is not a kind of section; use vars or children", kind)
	}
	return nil
}

func (r *iniReader) readChild(line string, number int) error {
	name, _, _ := strings.Cut(line, "#")
	name = trimSpace(name)
	if err := r.checkText(number, name); err != nil {
		return err
	}
	if !isSectionName(name) {
		return r.errorAt(number, "expected one group's name in [%s:children]", inventory.Printable(r.current.Name))
	}
	if r.groups[name] != nil {
		r.addChild(r.current, name)
		return nil
	}
	r.waiting[name] = append(r.waiting[name], r.current)
	r.mentions = append(r.mentions, mention{name, r.current.Name + ":children", number})
	return nil
}

func (r *iniReader) readHost(line string, number int) error {
	if len(line) > limits.Items && strings.Count(line, " ")+strings.Count(line, "\t") > limits.Items {
		return r.errorAt(number, "%w", limits.ErrItems)
	}
	words, err := shellWords(line)
	if err != nil {
		return r.errorAt(number, "%w", err)
	}
	if err := r.checkText(number, words...); err != nil {
		return err
	}
	vars := make(inventory.Vars, len(words)-1)
	for i, word := range words[1:] {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			// The word is not shown: it may be the second half of a password.
			return r.errorAt(number, "word %d of the host line is not NAME=VALUE; put quotes around a value that has spaces", i+2)
		}
		vars[name] = r.iniValue(value)
	}
	if err := vars.Validate(); err != nil {
		return r.errorAt(number, "%w", err)
	}
	return r.addHosts(r.current, words[0], vars, number)
}

// iniValue reads a Python literal, or else text. What INI wrote to protect
// literal text becomes that text again.
func (r *iniReader) iniValue(text string) any {
	value, ok := pythonLiteral(text)
	if !ok {
		value = text
	}
	return inventory.MapLeaves(value, func(leaf any) any {
		text, ok := leaf.(string)
		if !ok {
			return leaf
		}
		encoded, hasPrefix := strings.CutPrefix(text, protectedPrefix)
		encoded, hasSuffix := strings.CutSuffix(encoded, protectedSuffix)
		if hasPrefix && hasSuffix {
			if literal, err := base64.StdEncoding.DecodeString(encoded); err == nil && IsTemplateLike(string(literal)) {
				return string(literal)
			}
		}
		return r.text(text)
	})
}

// sectionHeader reads [NAME] or [NAME:KIND], which a comment may follow.
func sectionHeader(line string) (name, kind string, ok bool) {
	title, rest, closed := strings.Cut(line, "]")
	title, opened := strings.CutPrefix(title, "[")
	name, kind, hasKind := strings.Cut(title, ":")
	if !hasKind {
		kind = "hosts"
	}
	rest = trimSpace(rest)
	if !opened || !closed || !isSectionName(name) || !isSectionName(kind) || rest != "" && rest[0] != '#' {
		return "", "", false
	}
	return name, kind, true
}

func isSectionName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r == ':' || r == ']' || isSpace(r) })
}

// splitLines breaks text wherever Python's str.splitlines does, and trims the lines.
func splitLines(text string) []string {
	var lines []string
	start := 0
	for i, r := range text {
		switch r {
		case '\n', '\r', '\v', '\f', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029:
			if r != '\n' || i == 0 || text[i-1] != '\r' {
				lines = append(lines, trimSpace(text[start:i]))
			}
			start = i + utf8.RuneLen(r)
		}
	}
	return append(lines, trimSpace(text[start:]))
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

func trimSpace(text string) string { return strings.TrimFunc(text, isSpace) }

// shellWords splits a line as Python's shlex does with comments on, where a #
// outside quotes ends the line even in the middle of a word.
func shellWords(line string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	started := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			i++
			if i == len(line) {
				return nil, errors.New("the line ends in a backslash; a host's variables must be on one line")
			}
			if quote == '"' && line[i] != '"' && line[i] != '\\' {
				word = append(word, c)
			}
			word = append(word, line[i])
			started = true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote = c
			started = true
		case c == '#':
			i = len(line)
		case c != ' ' && c != '\t':
			word = append(word, c)
			started = true
		case started:
			words = append(words, string(word))
			word = word[:0]
			started = false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if started {
		words = append(words, string(word))
	}
	return words, nil
}
