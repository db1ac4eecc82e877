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

// assumeItems deals out the earlier items that the list no longer shows. An item with a known
// label, such as a name, gets the one that had it, or none. The others get the rest in order.
func assumeItems(value any, unknown []any, before any) (filled any, isWhole bool) {
	known, _ := value.([]any)
	earlier, _ := before.([]any)
	items := slices.Clone(known)
	shown := map[string]bool{}
	for _, item := range items {
		shown[itemKey(item)] = true
	}
	labels := labelsOf(earlier)
	sources := map[int]int{}
	var unlabelled []int
	isWhole = true
	for i, mask := range unknown[:min(len(unknown), len(items))] {
		switch source, isLabelled := labels.find(items[i]); {
		case !anyTrue(mask):
		case !isLabelled:
			unlabelled = append(unlabelled, i)
		case source < 0 || shown[itemKey(earlier[source])]:
			isWhole = false
		default:
			sources[i] = source
			shown[itemKey(earlier[source])] = true
		}
	}
	for source, item := range earlier {
		if len(unlabelled) > 0 && !shown[itemKey(item)] {
			sources[unlabelled[0]] = source
			unlabelled = unlabelled[1:]
		}
	}
	for i, source := range sources {
		item, whole := assume(items[i], unknown[i], earlier[source])
		items[i] = item
		isWhole = isWhole && whole
	}
	return items, isWhole && len(unlabelled) == 0
}

// labels has, for each member whose text differs in every item of a list, the item of each text.
type labels map[string]map[string]int

func labelsOf(items []any) labels {
	found := labels{}
	for i, item := range items {
		members, _ := item.(map[string]any)
		for key, member := range members {
			if text, isText := member.(string); isText {
				if found[key] == nil {
					found[key] = map[string]int{}
				}
				found[key][text] = i
			}
		}
	}
	maps.DeleteFunc(found, func(_ string, places map[string]int) bool { return len(places) < len(items) })
	return found
}

// find gives the earlier item with one of this one's labels, or -1.
func (l labels) find(item any) (source int, isLabelled bool) {
	members, _ := item.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(l)) {
		text, isText := members[key].(string)
		if source, found := l[key][text]; isText && found {
			return source, true
		}
		isLabelled = isLabelled || isText
	}
	return -1, isLabelled
}

// itemKey is the same for equal values, since fmt sorts a map's keys.
func itemKey(item any) string { return fmt.Sprintf("%#v", item) }
