package rules

import (
	"cmp"
	"slices"
)

// orderGroups applies each group's `order`, once the hosts have their names. A
// name that is no member is passed over, since machines come and go.
func (b *builder) orderGroups() error {
	for _, rule := range b.rules.own.groups {
		if rule.order == nil {
			continue
		}
		value, err := rule.order.once(b.scope)
		if err != nil {
			return err
		}
		names := asList(value)
		places := make(map[string]int, len(names))
		for i, item := range slices.Backward(names) {
			name, err := rule.order.text(nil, "a host's name", item)
			if err != nil {
				return err
			}
			places[name] = i - len(names) // below the zero of a host that is not named
		}
		g := b.groups.get(rule.name)
		g.ordered = true
		g.direct = slices.Clone(g.direct)
		slices.SortStableFunc(g.direct, func(x, y *Machine) int { return cmp.Compare(places[x.Host.Name], places[y.Host.Name]) })
		b.keepAppliedOrder(g)
	}
	return nil
}
