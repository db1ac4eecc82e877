// Package ansiblecfg reads and writes ansible.cfg as Ansible's parser, Python's
// configparser, understands it.
package ansiblecfg

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"gopkg.in/ini.v1"

	"github.com/muster/muster/internal/textfile"
)

// Name is the file that Ansible looks for in its working directory.
const Name = "ansible.cfg"

// File is an ansible.cfg. What [DEFAULT] sets is in each of its sections.
type File struct{ ini *ini.File }

// ini.v1 takes backticks and triple quotes for quoting, and writes them around a
// value with a line break. They mean nothing to Ansible, so it never sees them.
const hiddenBacktick, hiddenQuotes, hiddenNewline = "\x01", "\x02", "\x03"

// Parse reads a file's content. The path is for messages.
func Parse(path string, content []byte) (File, error) {
	text, err := textfile.Decode(path, content)
	if err != nil {
		return File{}, err
	}
	hidden := strings.NewReplacer("`", hiddenBacktick, `"""`, hiddenQuotes).Replace(textfile.UnixLines(string(text)))
	lines, err := unfold(path, hidden)
	if err != nil {
		return File{}, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{
		InsensitiveKeys:         true,
		IgnoreInlineComment:     true,
		IgnoreContinuation:      true,
		PreserveSurroundedQuote: true,
		// By default [a.b] inherits from [a].
		ChildSectionDelimiter: "\x00",
	}, []byte(strings.Join(lines, "\n")))
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	spreadDefaults(file)
	return File{file}, nil
}

// unfold gives one line for each header and each key, without comments. ini.v1
// would take any indented line for more of the value above it. configparser does
// so only if the line is deeper than that value's key.
func unfold(path, text string) ([]string, error) {
	var lines []string
	inValue := false
	depth := 0
	breaks := hiddenNewline
	for i, line := range strings.Split(text, "\n") {
		content := withoutComment(line)
		indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
		isHeader := strings.HasPrefix(content, "[") && strings.Contains(content, "]")
		switch {
		case indent == len(line):
			breaks += hiddenNewline
			continue
		case content == "":
			continue
		case inValue && indent > depth:
			lines[len(lines)-1] += breaks + content
		case !isHeader && strings.IndexAny(content, "=:") < 1:
			return nil, fmt.Errorf("%s:%d: the line is neither a [section] nor KEY = VALUE", path, i+1)
		case !isHeader && len(lines) == 0:
			return nil, fmt.Errorf("%s:%d: a setting needs a section, such as [defaults], above it", path, i+1)
		default:
			lines = append(lines, content)
			inValue = !isHeader
			depth = indent
		}
		if err := textfile.Check(path, i+1, []byte(content)); err != nil {
			return nil, err
		}
		breaks = hiddenNewline
	}
	return lines, nil
}

// withoutComment drops what configparser does: a line that starts with # or ;, and
// the rest of a line after a space and a semicolon.
func withoutComment(line string) string {
	line, _, _ = strings.Cut(" "+line, " ;")
	line, _, _ = strings.Cut(line, "\t;")
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") {
		return ""
	}
	return line
}

// spreadDefaults empties [DEFAULT] into the sections that inherit from it, so that
// a section which is added later does not.
func spreadDefaults(file *ini.File) {
	defaults := file.Section(ini.DefaultSection)
	for _, key := range defaults.Keys() {
		for _, section := range file.Sections() {
			if !section.HasKey(key.Name()) {
				section.Key(key.Name()).SetValue(key.Value())
			}
		}
		defaults.DeleteKey(key.Name())
	}
}

// Encode gives the file's text.
func (f File) Encode() ([]byte, error) {
	var text bytes.Buffer
	if _, err := f.ini.WriteTo(&text); err != nil {
		return nil, err
	}
	return []byte(strings.NewReplacer(hiddenBacktick, "`", hiddenQuotes, `"""`, hiddenNewline, "\n  ").Replace(text.String())), nil
}

// Has reports whether a key is set, if only to nothing.
func (f File) Has(section, key string) bool { return f.ini.Section(section).HasKey(key) }

// Get gives a key's value without the quotes around it, or "" if it is not set.
func (f File) Get(section, key string) string {
	if !f.Has(section, key) {
		return ""
	}
	value := f.ini.Section(section).Key(key).Value()
	return unquote(strings.NewReplacer(hiddenBacktick, "`", hiddenQuotes, `"""`, hiddenNewline, "\n").Replace(value))
}

// Set sets a key.
func (f File) Set(section, key, value string) {
	f.ini.Section(section).Key(key).SetValue(strings.NewReplacer("`", hiddenBacktick, "\n", hiddenNewline).Replace(value))
}

// SetDefault sets a key that is not set.
func (f File) SetDefault(section, key, value string) {
	if !f.Has(section, key) {
		f.Set(section, key, value)
	}
}

// Delete unsets a key.
func (f File) Delete(section, key string) { f.ini.Section(section).DeleteKey(key) }

// Rewrite replaces the value of every key with what change makes of it.
func (f File) Rewrite(change func(key, value string) string) {
	for _, section := range f.ini.Sections() {
		for _, key := range section.KeyStrings() {
			value := f.Get(section.Name(), key)
			if changed := change(key, value); changed != value {
				f.Set(section.Name(), key, changed)
			}
		}
	}
}

// Inventories lists the files and folders that the key inventory names, as written.
func (f File) Inventories() []string {
	var paths []string
	for path := range strings.SplitSeq(f.Get("defaults", "inventory"), ",") {
		if path = strings.TrimSpace(path); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// unquote drops a pair of quotes around a whole value, as Ansible does.
func unquote(value string) string {
	if len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && strings.IndexByte(value[1:], value[0]) == len(value)-2 {
		return value[1 : len(value)-1]
	}
	return value
}
