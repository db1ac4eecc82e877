package journal

import (
	"strings"

	"github.com/muster/muster/inventory"
)

// JSON has no way to tell Jinja or a sealed secret from text, so each is stored
// as an object with one of these keys. Data that looks like such an object is
// wrapped in turn.
const (
	tagPrefix = "muster:"
	jinjaTag  = tagPrefix + "jinja"
	secretTag = tagPrefix + "secret"
	dataTag   = tagPrefix + "data"
)

func storedHost(host *inventory.Host) *inventory.Host {
	stored := *host
	stored.Vars = mapVars(host.Vars, storedValue)
	return &stored
}

func storedGroups(groups []*inventory.Group) []*inventory.Group {
	stored := make([]*inventory.Group, len(groups))
	for i, group := range groups {
		copied := *group
		copied.Vars = mapVars(group.Vars, storedValue)
		stored[i] = &copied
	}
	return stored
}

// loadVars undoes storedHost and storedGroups in place.
func loadVars(hosts []*inventory.Host, groups []*inventory.Group) {
	for _, host := range hosts {
		host.Vars = mapVars(host.Vars, loadedValue)
	}
	for _, group := range groups {
		group.Vars = mapVars(group.Vars, loadedValue)
	}
}

func mapVars(vars map[string]any, change func(any) any) map[string]any {
	if vars == nil {
		return nil
	}
	changed := make(map[string]any, len(vars))
	for name, value := range vars {
		changed[name] = change(value)
	}
	return changed
}

func mapItems(items []any, change func(any) any) []any {
	changed := make([]any, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

func storedValue(value any) any {
	switch value := value.(type) {
	case inventory.Jinja:
		return map[string]any{jinjaTag: string(value)}
	case inventory.Secret:
		return map[string]any{secretTag: value.Value}
	case []any:
		return mapItems(value, storedValue)
	case map[string]any:
		if len(value) == 0 {
			return map[string]any{}
		}
		stored := mapVars(value, storedValue)
		for key := range value {
			if strings.HasPrefix(key, tagPrefix) {
				return map[string]any{dataTag: stored}
			}
		}
		return stored
	}
	return value
}

func loadedValue(value any) any {
	switch value := value.(type) {
	case []any:
		return mapItems(value, loadedValue)
	case map[string]any:
		if text, ok := value[jinjaTag].(string); ok {
			return inventory.Jinja(text)
		}
		if hash, ok := value[secretTag].(string); ok {
			return inventory.Secret{Value: hash}
		}
		if data, ok := value[dataTag].(map[string]any); ok {
			value = data
		}
		return mapVars(value, loadedValue)
	}
	return value
}
