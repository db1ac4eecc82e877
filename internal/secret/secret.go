// Package secret says which texts in a value are secret, and hides them wherever
// they are printed, however they have been quoted.
package secret

import (
	"encoding/json"
	"slices"

	"github.com/muster/muster/inventory"
)

// IsIn reports whether any part of a value is marked sensitive.
func IsIn(value any) bool { return inventory.Vars{"": value}.HasSecrets() }

// Texts lists the strings and numbers that are marked sensitive in a value of the
// kind that inventory.Vars holds.
func Texts(value any) []string { return appendTexts(nil, value, false) }

// AllTexts is Texts for a value that is sensitive as a whole.
func AllTexts(value any) []string { return appendTexts(nil, value, true) }

// InInventory is Texts for the variables of all hosts and groups, each text once.
func InInventory(inv *inventory.Inventory) []string {
	var texts []string
	for _, host := range inv.Hosts {
		texts = appendTexts(texts, host.Vars, false)
	}
	for _, group := range inv.Groups {
		texts = appendTexts(texts, group.Vars, false)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func appendTexts(texts []string, value any, sensitive bool) []string {
	switch value := value.(type) {
	case inventory.Secret:
		return appendTexts(texts, value.Value, true)
	case inventory.Vars:
		return appendTexts(texts, map[string]any(value), sensitive)
	case map[string]any:
		for _, item := range value {
			texts = appendTexts(texts, item, sensitive)
		}
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item, sensitive)
		}
	case json.Number:
		return appendTexts(texts, string(value), sensitive)
	case string:
		if sensitive && value != "" {
			return append(texts, value)
		}
	}
	return texts
}
