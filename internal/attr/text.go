package attr

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// toText converts as Terraform does, from a number or a bool too. Want
// completes the message "NAME must be ...".
func (r Reader) toText(name string, value any, want string) (string, bool) {
	switch value := value.(type) {
	case string:
		// No path, argument or environment variable can hold one.
		if strings.ContainsRune(value, 0) {
			r.Invalid(name, "cannot hold a NUL character")
			return "", false
		}
		return value, true
	case json.Number:
		return value.String(), true
	case bool:
		return strconv.FormatBool(value), true
	case inventory.Jinja:
		r.Invalid(name, "cannot use jinja(), which only Ansible's variables understand")
	default:
		r.Invalid(name, "must be %s", want)
	}
	return "", false
}

// Scalar reads a string, a number or a bool as text, for the caller to parse.
// Want completes the message "NAME must be ...".
func (r Reader) Scalar(name, want string) (text string, given bool) {
	value := r.Value(name)
	if value == nil {
		return "", false
	}
	return r.toText(name, value, want)
}

// Text reads a string.
func (r Reader) Text(name string) string {
	text, _ := r.Scalar(name, "a string")
	return text
}

// Key reads a string that goes only into a cipher or a hash, and so may hold
// any character.
func (r Reader) Key(name string) string {
	switch value := r.Value(name).(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		text, _ := r.toText(name, value, "a string")
		return text
	}
}

// Filled reads a string that is required and cannot be blank.
func (r Reader) Filled(name string) string {
	r.Require(name)
	unknowns := r.Eval.Unknowns
	problems := len(r.Eval.Problems)
	text := r.Text(name)
	wasRead := r.Has(name) && unknowns == r.Eval.Unknowns && problems == len(r.Eval.Problems)
	if wasRead && strings.TrimSpace(text) == "" {
		r.Invalid(name, "cannot be empty")
	}
	return text
}

// Path reads a path on this machine, and resolves it.
func (r Reader) Path(name string) string {
	path := r.Text(name)
	if path == "" {
		return ""
	}
	path, err := r.Eval.Resolve(path)
	if err != nil {
		r.Reject(name, "Invalid "+name, "%v", err)
	}
	return path
}

// Texts reads a list of strings, or one string as a list of one. It is nil
// only when the list was not given.
func (r Reader) Texts(name string) []string { return r.TextsOf(name, r.Value(name)) }

// TextsOf is Texts for a value that the caller has read already.
func (r Reader) TextsOf(name string, value any) []string {
	if value == nil {
		return nil
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		text, ok := r.toText(name, item, "a list of plain values, none of them null")
		if !ok {
			return nil
		}
		texts[i] = text
	}
	return texts
}

// TextMap reads a map of strings. It leaves out what is null, which is how
// Terraform says "not set".
func (r Reader) TextMap(name string) map[string]string { return r.TextMapOf(name, r.Value(name)) }

// TextMapOf is TextMap for a value that the caller has read already.
func (r Reader) TextMapOf(name string, value any) map[string]string {
	if value == nil {
		return nil
	}
	items, ok := value.(map[string]any)
	if !ok {
		r.Invalid(name, `must be a map, as in { NAME = "value" }`)
		return nil
	}
	texts := make(map[string]string, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if items[key] != nil {
			texts[key], _ = r.toText(name, items[key], "a map of strings; pass a list or an object through jsonencode() or join()")
		}
	}
	return texts
}
