package backend

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/homedir"
)

// Env is an environment in the form of os.Environ. Nil is the process's own.
type Env []string

// All lists the variables as NAME=value.
func (e Env) All() []string {
	if e == nil {
		return os.Environ()
	}
	return slices.Clone(e)
}

// Get is the value of the first of these variables that is set and not empty.
func (e Env) Get(names ...string) string {
	for _, name := range names {
		if value := e.lookup(name); value != "" {
			return value
		}
	}
	return ""
}

// Path starts a relative path at dir, and "~/" at the home directory.
func (e Env) Path(dir, path string) string {
	if home := e.Get("HOME"); home != "" && homedir.Starts(path) {
		return filepath.Clean(homedir.ExpandIn(home, path))
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, ".", path)
}

func (e Env) lookup(name string) string {
	if e == nil {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// Settings are the arguments of a backend block as `init` saved them, or the
// parameters of a URL under the same names. They can hold credentials.
type Settings map[string]any

// Text is the first of these settings that is a string and not empty.
func (s Settings) Text(names ...string) string {
	for _, name := range names {
		if text, _ := s[name].(string); text != "" {
			return text
		}
	}
	return ""
}

// Flag is the first of these settings that is set, and whether any is.
func (s Settings) Flag(names ...string) (value, set bool) {
	for _, name := range names {
		switch given := s[name].(type) {
		case bool:
			return given, true
		case string:
			if parsed, err := strconv.ParseBool(given); err == nil {
				return parsed, true
			}
		}
	}
	return false, false
}

// Enabled is whether the first of these settings that is set is true.
func (s Settings) Enabled(names ...string) bool {
	value, _ := s.Flag(names...)
	return value
}

// List is a setting that holds several strings, or one.
func (s Settings) List(name string) []string {
	if text := s.Text(name); text != "" {
		return []string{text}
	}
	var texts []string
	items, _ := s[name].([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Block is a nested object, which older versions save as a list of one.
func (s Settings) Block(name string) Settings {
	value := s[name]
	if items, _ := value.([]any); len(items) > 0 {
		value = items[0]
	}
	block, _ := value.(map[string]any)
	return block
}
