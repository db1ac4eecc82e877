package discover

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// paths are places in a resource's attributes, best first. A path is names
// joined by dots. It passes through every item of a list,
// "name[key=value].inner" takes only the blocks that match, and "name.*.inner"
// passes through every value of a map.
//
// A path never enters a sensitive value, so nothing read this way is a secret.
type paths []string

// walk calls visit with each value at the path until it returns false, which
// walk then returns too.
func walk(value any, path string, visit func(any) bool) bool {
	if items, isList := value.([]any); isList {
		for _, item := range items {
			if !walk(item, path, visit) {
				return false
			}
		}
		return true
	}
	if path == "" {
		return value == nil || visit(value)
	}
	block, _ := value.(map[string]any)
	if rest, anyKey := strings.CutPrefix(path, "*."); anyKey {
		for _, key := range sortedKeys(block) {
			if !walk(block[key], rest, visit) {
				return false
			}
		}
		return true
	}
	name := topLevel(path)
	inner := block[name]
	rest := path[len(name):]
	switch {
	case inner == nil:
		return true
	case rest == "":
		return walk(inner, "", visit)
	case rest[0] == '.':
		return walk(inner, rest[1:], visit)
	}
	filter, rest, _ := strings.Cut(rest[1:], "].")
	key, wanted, _ := strings.Cut(filter, "=")
	items, _ := inner.([]any)
	for _, item := range items {
		if fields, _ := item.(map[string]any); text(fields[key]) == wanted && !walk(item, rest, visit) {
			return false
		}
	}
	return true
}

// first returns the first text that is not empty, and the path that held it.
func (p paths) first(attributes map[string]any) (found, path string) {
	for _, path := range p {
		walk(attributes, path, func(value any) bool {
			found = text(value)
			return found == ""
		})
		if found != "" {
			return found, path
		}
	}
	return "", ""
}

func (p paths) text(attributes map[string]any) string {
	found, _ := p.first(attributes)
	return found
}

// all returns every text that is not empty.
func (p paths) all(attributes map[string]any) []string {
	var found []string
	for _, path := range p {
		walk(attributes, path, func(value any) bool {
			if item := text(value); item != "" {
				found = append(found, item)
			}
			return true
		})
	}
	return found
}

// texts returns the texts in a value or a list, but for the empty ones.
func texts(value any) []string {
	var found []string
	walk(value, "", func(item any) bool {
		if item := text(item); item != "" {
			found = append(found, item)
		}
		return true
	})
	return found
}

// sensitive returns the first path that is blocked by a sensitive value.
func (p paths) sensitive(attributes map[string]any) string {
	for _, path := range p {
		if name := topLevel(path); (inventory.Vars{name: attributes[name]}).HasSecrets() {
			revealed := map[string]any{name: inventory.Reveal(attributes[name])}
			if only := (paths{path}); only.text(attributes) == "" && only.text(revealed) != "" {
				return path
			}
		}
	}
	return ""
}

// topLevels returns the attributes that a state must keep for these paths.
func topLevels(lists ...paths) []string {
	var names []string
	for _, list := range lists {
		for _, path := range list {
			if name := topLevel(path); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func topLevel(path string) string {
	for end := range len(path) {
		if path[end] == '.' || path[end] == '[' {
			return path[:end]
		}
	}
	return path
}

// text spells a scalar as an old state would, so that 7 and "7", or false and
// "false", mean the same. Anything else, a secret included, is empty.
func text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return string(value)
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

func sortedKeys[V any](items map[string]V) []string {
	return slices.SortedFunc(maps.Keys(items), inventory.NaturalCompare)
}

// readTags merges maps, lists of words and "a;b" strings into one map, in which
// earlier paths win. Providers copy tags to attributes such as tags_all without
// their sensitivity, so a key that is sensitive in one path is dropped from all.
func readTags(attributes map[string]any, from paths) map[string]string {
	var tags map[string]string
	var hidden []string
	add := func(key, value string) {
		if _, present := tags[key]; present || key == "" {
			return
		}
		if tags == nil {
			tags = map[string]string{}
		}
		tags[key] = value
	}
	for _, path := range from {
		walk(attributes, path, func(value any) bool {
			switch value := value.(type) {
			case inventory.Secret:
				hidden = slices.AppendSeq(hidden, maps.Keys(readTags(map[string]any{"tags": inventory.Reveal(value)}, paths{"tags"})))
			case map[string]any:
				for key, item := range value {
					if _, secret := item.(inventory.Secret); secret {
						hidden = append(hidden, key)
					} else if item != nil {
						add(key, text(item))
					}
				}
			default:
				for word := range strings.SplitSeq(text(value), ";") {
					add(strings.TrimSpace(word), "")
				}
			}
			return true
		})
	}
	for _, key := range hidden {
		delete(tags, key)
	}
	return tags
}

// tagPairs says where the blocks are that hold one tag each, and what their key is called.
type tagPairs struct {
	blocks paths
	key    string
}

// addTagPairs comes after inferRoles, so that a role among these tags takes away
// none that the first edition gave by name.
func (f *finder) addTagPairs() {
	for _, m := range f.Machines {
		kind := m.origin.kind
		if kind == nil || kind.pairs.blocks == nil || m.Tags != nil {
			continue
		}
		for _, path := range kind.pairs.blocks {
			walk(m.Attributes, path, func(block any) bool {
				fields, _ := block.(map[string]any)
				m.addTag(text(fields[kind.pairs.key]), text(fields["value"]))
				return true
			})
		}
		m.addTaggedRoles(f.roleCache)
	}
}

// addTag makes a comma list of the values of one key. It passes over an empty
// value, which is also how a sensitive one reads.
func (m *Machine) addTag(key, value string) {
	if key == "" || value == "" {
		return
	}
	if m.Tags == nil {
		m.Tags = map[string]string{}
	}
	if m.Tags[key] != "" {
		value = m.Tags[key] + "," + value
	}
	m.Tags[key] = value
}
