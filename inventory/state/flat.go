package state

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// maxFlatDepth is far more than any schema has. Past it, keys are left whole.
const maxFlatDepth = 32

// flat holds attributes as Terraform stored them before 0.12: "tags.Name",
// "disk.0.size", with the lengths in "tags.%" and "disk.#". The lengths are
// often wrong, and old states use "#" for maps too, so the keys decide.
type flat map[string]any

// scanFlat decodes the wanted attributes, in nested form.
func scanFlat(s *scan.Scanner, w *wanted) map[string]any {
	if w == nil {
		s.Skip()
		return nil
	}
	entries := flat{}
	for name := range s.Members {
		attribute, _, _ := bytes.Cut(name, []byte{'.'})
		if _, ok := w.lookup(attribute); ok || w.all {
			// Each part of the key may become an object.
			s.Count(1 + len(name)/scan.BytesPerValue + min(bytes.Count(name, []byte{'.'}), maxFlatDepth))
			key := s.Intern(name)
			entries[key] = s.Value()
		} else {
			s.Skip()
		}
	}
	return entries.block(0)
}

// split groups the entries by the first part of their keys.
func (f flat) split() (scalars map[string]any, nested map[string]flat) {
	scalars = map[string]any{}
	nested = map[string]flat{}
	for key, value := range f {
		switch head, rest, found := strings.Cut(key, "."); {
		case !found:
			scalars[key] = value
		case nested[head] == nil:
			nested[head] = flat{rest: value}
		default:
			nested[head][rest] = value
		}
	}
	return scalars, nested
}

// block expands entries whose names come from a schema, and so have no dots.
func (f flat) block(depth int) map[string]any {
	object, nested := f.split()
	for name, value := range object {
		if (value == "true" || value == "false") && name != "id" && name != "name" {
			object[name] = value == "true"
		}
	}
	for name, entries := range nested {
		object[name] = entries.collection(depth+1, false)
	}
	return object
}

func (f flat) collection(depth int, isItem bool) any {
	_, isMap := f["%"]
	_, counted := f["#"]
	delete(f, "%")
	delete(f, "#")
	numbered := !isMap
	holdsCollections := false
	for key := range f {
		head, _, _ := strings.Cut(key, ".")
		numbered = numbered && isFlatIndex(head)
		holdsCollections = holdsCollections || strings.HasSuffix(key, ".#") || strings.HasSuffix(key, ".%")
	}
	switch {
	case depth > maxFlatDepth:
	case numbered:
		return f.list(depth)
	case holdsCollections, isItem && !isMap && !counted:
		return f.block(depth)
	}
	return map[string]any(f) // a map's keys may hold dots: kubernetes.io/role
}

// list puts the members of a set in the order of their hashes.
func (f flat) list(depth int) []any {
	items, nested := f.split()
	for index, entries := range nested {
		items[index] = entries.collection(depth+1, true)
	}
	list := make([]any, 0, len(items))
	for _, index := range slices.SortedFunc(maps.Keys(items), inventory.NaturalCompare) {
		list = append(list, items[index])
	}
	return list
}

// isFlatIndex recognises a position in a list, or the hash of a set's member.
func isFlatIndex(text string) bool {
	digits := strings.TrimLeft(text, "~-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}
