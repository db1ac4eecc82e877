package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// trait is a condition, and the machines for which it holds.
type trait struct {
	expr string
	// word is the value that it asks for, which a group may be named after.
	word     string
	machines []*rules.Machine
	// accidental traits, such as a zone, count only for a group that is named after them.
	accidental bool
}

// conditions writes the conditions that choose some of a set of machines. It
// prefers those that will also suit machines that are made later.
type conditions struct {
	machines []*rules.Machine
	traits   map[*rules.Machine][]*trait
}

func newConditions(machines []*rules.Machine) *conditions {
	c := &conditions{machines: machines, traits: map[*rules.Machine][]*trait{}}
	known := map[string]*trait{}
	facts := factsOf(machines)
	for _, m := range machines {
		add := func(expr, word string, accidental bool) {
			known[expr] = cmp.Or(known[expr], &trait{expr: expr, word: word, accidental: accidental})
			known[expr].machines = append(known[expr].machines, m)
			c.traits[m] = append(c.traits[m], known[expr])
		}
		for _, role := range m.Host.Roles {
			// A `where` for a standard group changes who has that role.
			if !slices.Contains([]string{inventory.Bastions, inventory.Masters, inventory.Etcd, inventory.Infra, inventory.Nodes}, role) {
				add("contains(host.roles, "+hcltext.Quote(role)+")", role, false)
			}
		}
		if m.Found == nil {
			add("host.name == "+hcltext.Quote(m.Host.Name), "", false)
		} else if block, _, counted := strings.Cut(m.Host.Resource, "["); counted {
			add("startswith(host.resource, "+hcltext.Quote(block+"[")+")", "", false)
		} else {
			add("host.resource == "+hcltext.Quote(block), "", false)
		}
		for _, f := range facts {
			if text := f.text(m); text != "" && len(text) <= 64 {
				add(f.expr+" == "+hcltext.Quote(text), text, !f.isTag || f.name == "Name")
			}
		}
	}
	return c
}

// choosing gives the condition for a group's members. If it has to list them, by
// the key, it says so.
func (c *conditions) choosing(members []*rules.Machine, group string, key fact) (expr string, listed bool) {
	const mostTraits = 3
	if len(members) == 0 {
		return "false", false
	}
	candidates := c.traitsOnlyOf(members, group)
	if len(members) == len(c.machines) && !slices.ContainsFunc(candidates, func(t *trait) bool { return len(t.machines) == len(members) && t.names(group) }) {
		return "true", false
	}
	covered := map[*rules.Machine]bool{}
	gain := func(t *trait) (count int) {
		for _, m := range t.machines {
			if !covered[m] {
				count++
			}
		}
		return count
	}
	var exprs []string
	for len(exprs) < mostTraits && len(candidates) > 0 {
		best := slices.MaxFunc(candidates, func(a, b *trait) int { return cmp.Compare(gain(a), gain(b)) })
		exprs = append(exprs, best.expr)
		for _, m := range best.machines {
			covered[m] = true
		}
		if len(covered) == len(members) {
			return strings.Join(exprs, " || "), false
		}
	}
	keys := make([]string, len(members))
	for i, m := range members {
		keys[i] = key.text(m)
	}
	return "contains(" + hcltext.Texts(keys) + ", " + key.expr + ")", true
}

// traitsOnlyOf lists the traits that no other machine has, with those first that
// the group is named after.
func (c *conditions) traitsOnlyOf(members []*rules.Machine, group string) []*trait {
	holders := map[*trait]int{}
	var named, others []*trait
	for _, m := range members {
		for _, t := range c.traits[m] {
			holders[t]++
			switch {
			case holders[t] < len(t.machines):
			case t.names(group):
				named = append(named, t)
			case !t.accidental:
				others = append(others, t)
			}
		}
	}
	return append(named, others...)
}

func (t *trait) names(group string) bool {
	word := strings.Trim(inventory.GroupName(t.word), "_")
	return len(word) > 1 && strings.Contains(strings.ToLower(inventory.GroupName(group)), strings.ToLower(word))
}
