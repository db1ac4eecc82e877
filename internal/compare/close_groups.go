package compare

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

func (c *closer) listedMachines() []*rules.Machine {
	return slices.DeleteFunc(slices.Clone(c.built.Machines), func(m *rules.Machine) bool { return m.LeftOut != "" })
}

// machinesOf passes over those of today's hosts that muster does not list.
func (c *closer) machinesOf(hosts []string) (machines []*rules.Machine) {
	for _, host := range hosts {
		if c.pairs.listed(host) != "" {
			machines = append(machines, c.pairs.machines[host])
		}
	}
	return machines
}

func namesOf(machines []*rules.Machine) []string {
	names := make([]string, len(machines))
	for i, m := range machines {
		names[i] = m.Host.Name
	}
	return names
}

// mayWrite reports whether a block may change the group.
func (c *closer) mayWrite(group string) bool {
	isNeeded := group == inventory.Bastions && c.NeedsBastions
	return inventory.AcceptedGroupName(group) && !isNeeded && !matchesAny(c.Ignore.Groups, group)
}

// groupByLines finds the families of groups that have a group for each value of a
// fact, as a plugin's keyed_groups do. A new value will then make a new group.
func (c *closer) groupByLines() draft {
	machines := c.listedMachines()
	missing := without(c.today.groupNames(), c.muster.groupNames())
	missing = slices.DeleteFunc(missing, func(group string) bool { return !c.mayWrite(group) })
	var exprs []string
	for _, f := range factsOf(machines) {
		byValue := map[string][]string{}
		holders := 0
		for _, m := range machines {
			if text := f.text(m); text != "" {
				byValue[text] = append(byValue[text], m.Host.Name)
				holders++
			}
		}
		for _, prefix := range prefixesFor(byValue, missing) {
			family, isWhole := c.family(prefix, byValue)
			// One group alone may end in a value by chance.
			if !isWhole || len(family) == 1 && !strings.HasSuffix(prefix, "_") {
				continue
			}
			expr := strings.TrimSuffix(hcltext.Quote(prefix), `"`) + "${" + f.strict + `}"`
			if holders < len(machines) || f.isTag {
				expr = "try(" + expr + ", null)"
			}
			exprs = append(exprs, expr)
			missing = without(missing, family)
		}
	}
	if len(exprs) == 0 {
		return nil
	}
	return draft{{setting: "group_by", expr: hcltext.List(exprs)}}
}

// prefixesFor lists what stands before one of the values in the groups' names.
func prefixesFor(byValue map[string][]string, groups []string) (prefixes []string) {
	if len(byValue) == 0 {
		return nil
	}
	ending := inventory.GroupName("_" + sortedKeys(byValue)[0])[1:]
	for _, group := range groups {
		if prefix, found := strings.CutSuffix(group, ending); found {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// family names the groups that the prefix and the values make, if today's
// inventory has each of them with just those hosts.
func (c *closer) family(prefix string, byValue map[string][]string) (groups []string, isWhole bool) {
	for value, hosts := range byValue {
		group := c.today.groups[inventory.GroupName(prefix+value)]
		if group == nil || len(group.Children) > 0 || !c.mayWrite(group.Name) || !sameSet(namesOf(c.machinesOf(group.Hosts)), hosts) {
			return nil, false
		}
		groups = append(groups, group.Name)
	}
	return groups, len(setOf(groups)) == len(groups)
}

func (c *closer) groupLines() (lines draft) {
	today := c.today
	conditions := newConditions(c.listedMachines())
	for _, name := range slices.DeleteFunc(today.groupNames(), func(name string) bool { return !c.mayWrite(name) }) {
		own := c.muster.groups[name]
		if own != nil && slices.Equal(namesOf(c.machinesOf(today.members(name))), c.muster.members(name)) {
			continue
		}
		if own == nil {
			own = &inventory.Group{}
			lines = append(lines, line{group: name})
		}
		if members := c.machinesOf(today.groups[name].Hosts); !sameSet(namesOf(members), own.Hosts) {
			expr, listed := conditions.choosing(members, name, nameFact())
			l := line{group: name, setting: "where", expr: expr}
			if listed {
				l.comment = "Nothing in the state sets these hosts apart, so a new machine will not join them."
			}
			lines = append(lines, l)
		}
		children := slices.DeleteFunc(slices.Clone(today.groups[name].Children), func(child string) bool {
			return isImplicit(child) || !c.mayWrite(child) && c.muster.groups[child] == nil
		})
		if !sameSet(children, own.Children) {
			lines = append(lines, line{group: name, setting: "children", expr: hcltext.Texts(children)})
		}
	}
	for _, name := range without(c.muster.groupNames(), today.groupNames()) {
		if len(c.muster.groups[name].Hosts) > 0 && c.mayWrite(name) {
			lines = append(lines, line{group: name, setting: "where", expr: "false"})
		}
	}
	return lines
}

func (c *closer) orderLines() (lines draft) {
	for _, name := range c.today.groupNames() {
		own := c.muster.groups[name]
		if own == nil || c.Ignore.Order || !c.mayWrite(name) {
			continue
		}
		if wanted := namesOf(c.machinesOf(c.today.groups[name].Hosts)); sameSet(wanted, own.Hosts) && !slices.Equal(wanted, own.Hosts) {
			lines = append(lines, line{group: name, setting: "order", expr: hcltext.Texts(wanted)})
		}
	}
	return lines
}
