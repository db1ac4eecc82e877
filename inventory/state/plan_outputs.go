package state

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

func (p *plan) outputsBefore(prior map[string]Output) map[string]Output {
	outputs := map[string]Output{}
	maps.Copy(outputs, prior)
	for name, c := range p.outputChanges {
		c.before.Sensitive = c.before.Sensitive || prior[name].Sensitive
		outputs[name] = c.before
		if c.before.Value == nil {
			delete(outputs, name)
		}
	}
	return outputs
}

// assumedOutputs is nil for none.
func (p *plan) assumedOutputs(planned map[string]Output) (assumed map[string]Output) {
	for name, c := range p.outputChanges {
		if !c.Unknown {
			continue
		}
		value, isWhole := assume(c.Value, c.unknown, c.before.Value)
		if reflect.DeepEqual(value, c.Value) {
			continue
		}
		if assumed == nil {
			assumed = map[string]Output{}
		}
		assumed[name] = Output{Value: value, Sensitive: planned[name].Sensitive || c.before.Sensitive, Unknown: !isWhole}
	}
	return assumed
}

// assume fills the unknown parts of a value from an earlier one, and reports whether that had them all.
func assume(value, unknown, before any) (filled any, isWhole bool) {
	if !anyTrue(unknown) {
		return value, true
	}
	switch unknown := unknown.(type) {
	case map[string]any:
		return assumeMembers(value, unknown, before)
	case []any:
		return assumeItems(value, unknown, before)
	}
	return before, before != nil
}

func assumeMembers(value any, unknown map[string]any, before any) (filled any, isWhole bool) {
	known, _ := value.(map[string]any)
	earlier, _ := before.(map[string]any)
	members := map[string]any{}
	maps.Copy(members, known)
	isWhole = true
	for key, mask := range unknown {
		member, whole := assume(known[key], mask, earlier[key])
		if member != nil {
			members[key] = member
		}
		isWhole = isWhole && whole
	}
	return members, isWhole
}

// assumeItems deals out, in order, the earlier items that the list no longer shows.
func assumeItems(value any, unknown []any, before any) (filled any, isWhole bool) {
	known, _ := value.([]any)
	earlier, _ := before.([]any)
	items := slices.Clone(known)
	shown := map[string]bool{}
	for _, item := range items {
		shown[itemKey(item)] = true
	}
	missing := slices.DeleteFunc(slices.Clone(earlier), func(item any) bool { return shown[itemKey(item)] })
	isWhole = true
	for i, mask := range unknown[:min(len(unknown), len(items))] {
		if !anyTrue(mask) {
			continue
		}
		if len(missing) == 0 {
			return items, false
		}
		item, whole := assume(items[i], mask, missing[0])
		items[i] = item
		missing = missing[1:]
		isWhole = isWhole && whole
	}
	return items, isWhole
}

// itemKey is the same for equal values, since fmt sorts a map's keys.
func itemKey(item any) string { return fmt.Sprintf("%#v", item) }
