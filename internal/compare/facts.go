package compare

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// fact is something that an expression can read of a machine.
type fact struct {
	// name is that of the field, the tag or the attribute.
	name string
	// expr gives null for a machine that lacks the fact, where strict fails.
	expr, strict string
	// of gives nil for such a machine.
	of    func(m *rules.Machine) any
	isTag bool
}

func field(name string, of func(*inventory.Host) string) fact {
	return fact{name: name, expr: "host." + name, strict: "host." + name, of: func(m *rules.Machine) any {
		if text := of(m.Host); text != "" {
			return text
		}
		return nil
	}}
}

func nameFact() fact    { return field("name", func(h *inventory.Host) string { return h.Name }) }
func addressFact() fact { return field("address", func(h *inventory.Host) string { return h.Address }) }
func idFact() fact      { return field("id", func(h *inventory.Host) string { return h.ID }) }
func resourceFact() fact {
	return field("resource", func(h *inventory.Host) string { return h.Resource })
}

// factsOf lists what the state says of the machines, the plainest facts first.
func factsOf(machines []*rules.Machine) []fact {
	facts := []fact{
		field("machine_name", func(h *inventory.Host) string { return h.MachineName }),
		field("private_ip", func(h *inventory.Host) string { return h.PrivateIP }),
		field("public_ip", func(h *inventory.Host) string { return h.PublicIP }),
		idFact(),
		field("zone", func(h *inventory.Host) string { return h.Zone }),
		{name: "tags", expr: "host.tags", of: func(m *rules.Machine) any {
			tags := map[string]any{}
			for name, value := range m.Host.Tags {
				tags[name] = value
			}
			return tags
		}},
	}
	tags := map[string]int{}
	attributes := map[string]int{}
	for _, m := range machines {
		for name := range m.Host.Tags {
			tags[name]++
		}
		for name := range attributesOf(m) {
			attributes[name]++
		}
	}
	for _, name := range sortedKeys(tags) {
		facts = append(facts, fact{
			name: name, isTag: true, expr: "lookup(host.tags, " + hcltext.Quote(name) + ", null)", strict: index("host.tags", name),
			of: func(m *rules.Machine) any {
				if value, has := m.Host.Tags[name]; has {
					return value
				}
				return nil
			},
		})
	}
	for _, name := range sortedKeys(attributes) {
		f := fact{name: name, strict: index("host.attributes", name), of: func(m *rules.Machine) any { return attributesOf(m)[name] }}
		f.expr = f.strict
		if attributes[name] < len(machines) {
			f.expr = "try(" + f.strict + ", null)"
		}
		facts = append(facts, f)
	}
	return facts
}

func attributesOf(m *rules.Machine) map[string]any {
	if m.Found == nil {
		return nil
	}
	return m.Found.Attributes
}

func index(collection, name string) string {
	if inventory.UsableVariableName(name) {
		return collection + "." + name
	}
	return collection + "[" + hcltext.Quote(name) + "]"
}

// text is empty unless the fact is text that is not sensitive.
func (f fact) text(m *rules.Machine) string {
	text, _ := f.of(m).(string)
	return text
}

func (f fact) is(m *rules.Machine, value any) bool {
	return reflect.DeepEqual(inventory.Reveal(f.of(m)), value)
}

// tellsApart reports whether each machine has a text of its own.
func (f fact) tellsApart(machines []*rules.Machine) bool {
	seen := map[string]bool{"": true}
	for _, m := range machines {
		if seen[f.text(m)] {
			return false
		}
		seen[f.text(m)] = true
	}
	return true
}

// keyFact picks a fact that tells machines apart before they have their names.
func keyFact(machines []*rules.Machine) (fact, bool) {
	facts := append([]fact{resourceFact()}, factsOf(machines)...)
	i := slices.IndexFunc(facts, func(f fact) bool { return f.tellsApart(machines) })
	return facts[max(i, 0)], i >= 0
}

// fieldExpression gives each machine its wanted text: by the first of the facts that
// suits most, and by a table for the rest. It is empty if no table can be made.
func fieldExpression(wanted map[*rules.Machine]string, facts []fact, machines []*rules.Machine) (expr string, exceptions int) {
	suited := func(f fact) (count int) {
		for m, text := range wanted {
			if f.text(m) == text {
				count++
			}
		}
		return count
	}
	best := slices.MaxFunc(facts, func(a, b fact) int { return cmp.Compare(suited(a), suited(b)) })
	if suited(best) == len(wanted) {
		return best.expr, 0
	}
	key, found := keyFact(machines)
	if !found {
		return "", 0
	}
	rows := map[string]string{}
	for m, text := range wanted {
		if best.text(m) != text {
			rows[key.text(m)] = hcltext.Quote(text)
		}
	}
	return table(rows, key.expr, best.expr), len(rows)
}
