package state

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
)

// terraformData copies its input to its output, and Terraform does not carry the
// input's sensitivity along. muster does.
const terraformData = "terraform_data"

// hide wraps a value in a Secret. A null hides nothing.
func hide(value any) any {
	switch value.(type) {
	case nil, inventory.Secret:
		return value
	}
	return inventory.Secret{Value: inventory.Reveal(value)}
}

// unshare replaces the values of an object with copies. Attributes that are spelt
// alike may share one, and a mark is meant for only one of them.
func unshare(object map[string]any) {
	for name, value := range object {
		object[name] = copied(value)
	}
}

// unshareResource gives a resource its own copy of every attribute, for marks to be put on.
func unshareResource(r *Resource) {
	maps.Copy(r.Attributes, r.Common)
	r.Common = nil
	unshare(r.Attributes)
}

func copied(value any) any {
	switch value := value.(type) {
	case map[string]any:
		value = maps.Clone(value)
		unshare(value)
		return value
	case []any:
		value = slices.Clone(value)
		for i, item := range value {
			value[i] = copied(item)
		}
		return value
	}
	return value
}

// hidePaths applies a state file's sensitive_attributes: a list of paths, each a
// list of steps.
func hidePaths(r *Resource, paths []any) {
	if len(paths) > 0 {
		unshareResource(r)
	}
	for _, path := range paths {
		steps, _ := path.([]any)
		if len(steps) == 0 {
			continue
		}
		name, _ := stepKey(steps[0]).(string)
		for _, name := range marked(r, name) {
			if value, ok := r.Attributes[name]; ok {
				r.Attributes[name] = hidePath(value, steps[1:])
			}
		}
	}
}

// marked returns the attributes that a mark on name stands for.
func marked(r *Resource, name string) []string {
	if r.Type == terraformData && name == "input" {
		return []string{name, "output"}
	}
	return []string{name}
}

// stepKey reads {"type": "get_attr", "value": NAME} and
// {"type": "index", "value": {"value": KEY, "type": ...}}.
func stepKey(step any) any {
	fields, _ := step.(map[string]any)
	if index, ok := fields["value"].(map[string]any); ok {
		return index["value"]
	}
	return fields["value"]
}

// hidePath hides all of a value that the path cannot be followed into, as with
// the members of a set.
func hidePath(value any, steps []any) any {
	if len(steps) == 0 {
		return hide(value)
	}
	switch key := stepKey(steps[0]).(type) {
	case string:
		if object, ok := value.(map[string]any); ok {
			if item, ok := object[key]; ok {
				object[key] = hidePath(item, steps[1:])
			}
			return object
		}
	case json.Number:
		list, _ := value.([]any)
		if i, ok := wholeNumber(key); ok && i >= 0 && i < int64(len(list)) {
			list[i] = hidePath(list[i], steps[1:])
			return list
		}
	}
	return hide(value)
}

// hideMasked applies the sensitive_values of `show -json`: a copy of the values'
// shape with true at what is sensitive.
func hideMasked(r *Resource, mask any) {
	unshareResource(r)
	masks, _ := mask.(map[string]any)
	for name, mask := range masks {
		for _, name := range marked(r, name) {
			if value, ok := r.Attributes[name]; ok {
				r.Attributes[name] = hideMask(value, mask)
			}
		}
	}
}

func hideMask(value, mask any) any {
	if !anyTrue(mask) {
		return value
	}
	switch mask := mask.(type) {
	case map[string]any:
		if object, ok := value.(map[string]any); ok {
			for key, item := range object {
				object[key] = hideMask(item, mask[key])
			}
			return object
		}
	case []any:
		if list, ok := value.([]any); ok && len(list) == len(mask) {
			for i, item := range list {
				list[i] = hideMask(item, mask[i])
			}
			return list
		}
	}
	return hide(value)
}

func anyTrue(mask any) bool {
	switch mask := mask.(type) {
	case []any:
		for _, item := range mask {
			if anyTrue(item) {
				return true
			}
		}
	case map[string]any:
		for _, item := range mask {
			if anyTrue(item) {
				return true
			}
		}
	default:
		return isTrue(mask)
	}
	return false
}

// isTrue reads a flag, which old states give as a string.
func isTrue(flag any) bool { return flag == true || flag == "true" }
