package compare

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// closeVariables keeps a group's variable a group's and a host's a host's, because
// a playbook's group_vars overrule only the first.
func (c *closer) closeVariables(ctx context.Context) error {
	if err := c.remeasure(ctx); err != nil {
		return err
	}
	if len(c.lacking()) > 0 {
		byGroup, err := c.lister.todayByGroup(ctx)
		if err != nil {
			return err
		}
		lines, awaiting := c.groupVariableLines(byGroup)
		c.try("variables of groups", lines)
		if err := c.remeasure(ctx); err != nil {
			return err
		}
		c.try("variables of hosts", c.hostVariableLines(awaiting))
		if err := c.remeasure(ctx); err != nil {
			return err
		}
	}
	if err := c.unsetVariables(ctx); err != nil {
		return err
	}
	c.try("variables of the group all", c.localhostLines())
	return nil
}

// lacking has, by variable, the hosts for which muster does not give today's value.
func (c *closer) lacking() map[string]map[string]bool {
	lacking := map[string]map[string]bool{}
	for _, d := range c.differences {
		if d.Kind != Variable || d.Today == nil || !inventory.ValidVariableName(d.Name) {
			continue
		}
		for _, host := range d.Hosts {
			if c.pairs.listed(host) == "" {
				continue // see localhostLines
			}
			if lacking[d.Name] == nil {
				lacking[d.Name] = map[string]bool{}
			}
			lacking[d.Name][host] = true
		}
	}
	return lacking
}

// writableGroups are today's groups that muster has with the same hosts, the largest first.
func (c *closer) writableGroups() (groups []string, members map[string][]string) {
	today := c.today
	members = map[string][]string{}
	for _, name := range append([]string{inventory.All}, today.groupNames()...) {
		hosts := today.members(name)
		if name == inventory.All || c.mayWrite(name) && c.muster.groups[name] != nil && sameSet(namesOf(c.machinesOf(hosts)), c.muster.members(name)) {
			groups = append(groups, name)
			members[name] = slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return c.pairs.listed(host) == "" })
		}
	}
	slices.SortStableFunc(groups, func(a, b string) int { return len(members[b]) - len(members[a]) })
	return groups, members
}

// groupVariableLines also gives, by variable, the hosts that will have today's
// value once a secret is in the environment.
func (c *closer) groupVariableLines(byGroup *listing) (lines draft, awaiting map[string][]string) {
	awaiting = map[string][]string{}
	lacking := c.lacking()
	groups, members := c.writableGroups()
	for _, group := range groups {
		if byGroup.groups[group] == nil {
			continue
		}
		vars := byGroup.groups[group].Vars
		for _, name := range sortedKeys(vars) {
			takers := slices.DeleteFunc(slices.Clone(members[group]), func(host string) bool {
				return !lacking[name][host] || !reflect.DeepEqual(c.today.vars[host][name], vars[name])
			})
			if len(takers) == 0 {
				continue
			}
			if l, ok := c.constant(name, vars, group); ok {
				l.group = group
				l.setting = groupVars
				lines = append(lines, l)
				if l.comment == fromEnvironment {
					awaiting[name] = append(awaiting[name], takers...)
				}
			}
		}
	}
	return lines, awaiting
}

// constant writes one of the variables, which the owner has. A secret is read from
// the output that has it, or else from the environment, which only text can be.
func (c *closer) constant(name string, vars inventory.Vars, owner string) (line, bool) {
	value := vars[name]
	if !c.secrecy.hides(name, value, vars) {
		return line{variable: name, expr: literal(value)}, true
	}
	for _, output := range sortedKeys(c.Outputs) {
		if c.Outputs[output].Sensitive && reflect.DeepEqual(c.Outputs[output].Value, value) {
			return line{variable: name, expr: index("output", output)}, true
		}
	}
	if _, isText := value.(string); !isText {
		c.note("the block lacks " + name + ", which is secret; move it to group_vars or host_vars under vars_dir")
		return line{}, false
	}
	variable := name
	if owner != inventory.All {
		variable = owner + "_" + name
	}
	expr := "env(" + hcltext.Quote(strings.ToUpper(inventory.GroupName(variable))) + ")"
	c.note("the block reads secrets with env(), so they differ until today's values are exported under those names")
	return line{variable: name, expr: expr, comment: fromEnvironment}, true
}

const fromEnvironment = "Secret: export today's value, or move it to a vault under vars_dir."

func (c *closer) hostVariableLines(awaiting map[string][]string) (lines draft) {
	lacking := c.lacking()
	for name, hosts := range awaiting {
		for _, host := range hosts {
			delete(lacking[name], host)
		}
	}
	groups, members := c.writableGroups()
	machines := c.listedMachines()
	facts := slices.Concat(factsOf(machines), []fact{nameFact(), addressFact()})
	rows := map[string]string{}
	for _, name := range sortedKeys(lacking) {
		for _, group := range groups {
			if !slices.ContainsFunc(members[group], func(host string) bool { return lacking[name][host] }) {
				continue
			}
			if l, ok := c.ruleFor(name, group, members[group], facts, machines); ok {
				l.group = group
				l.setting = hostVars
				lines = append(lines, l)
				for _, host := range members[group] {
					delete(lacking[name], host)
				}
			}
		}
		for host := range lacking[name] {
			if l, ok := c.constant(name, c.varsWithAddress(host), host); ok {
				rows[host] += hcltext.Comment(l.comment) + key(name) + " = " + l.expr + "\n"
			}
		}
	}
	if len(rows) > 0 {
		lines = append(lines, c.hostTable(rows, machines))
	}
	return lines
}

func (c *closer) varsWithAddress(host string) inventory.Vars {
	vars := inventory.Vars{}
	maps.Copy(vars, c.today.vars[host])
	vars[addressVariable], _ = c.today.variable(host, addressVariable)
	return vars
}

// ruleFor finds one expression that gives a variable to all of a group's hosts.
func (c *closer) ruleFor(name, group string, hosts []string, facts []fact, machines []*rules.Machine) (line, bool) {
	values := make([]any, len(hosts))
	for i, host := range hosts {
		var isSet bool
		if values[i], isSet = c.today.variable(host, name); !isSet {
			return line{}, false
		}
	}
	varies := slices.ContainsFunc(values, func(value any) bool { return !reflect.DeepEqual(value, values[0]) })
	_, isText := values[0].(string)
	var fitting []fact
	for _, f := range facts {
		fits := true
		for i := 0; i < len(hosts) && fits; i++ {
			fits = f.is(c.pairs.machines[hosts[i]], values[i])
		}
		// Port 80 or "true" may equal some attribute by chance, which a value of a machine's own does not.
		switch {
		case !fits:
		case strings.EqualFold(f.name, name):
			return line{variable: name, expr: f.expr}, true
		case isText && (varies || f.tellsApart(slices.DeleteFunc(slices.Clone(machines), func(m *rules.Machine) bool { return f.of(m) == nil }))),
			secret.IsIn(f.of(c.pairs.machines[hosts[0]])):
			fitting = append(fitting, f)
		}
	}
	switch {
	case len(fitting) > 0:
		return line{variable: name, expr: fitting[0].expr}, true
	case varies || len(hosts) == 1:
		return line{}, false
	}
	return c.constant(name, c.varsWithAddress(hosts[0]), group)
}

// hostTable has the variables that no rule gives.
func (c *closer) hostTable(rows map[string]string, machines []*rules.Machine) line {
	key := nameFact()
	comment := "No rule gives these from the state, so a new host will lack them."
	// A plugin's variables describe a machine, and must not pass to one that takes its name.
	if idFact().tellsApart(machines) && !slices.ContainsFunc(sortedKeys(rows), func(host string) bool { return !c.namesItsMachine(host) }) {
		key = idFact()
		comment += "\nThe constants above are what all hosts have today, and may not suit a new one." +
			"\nDelete the variables that no playbook reads, and compare with --ignore-var."
	}
	keyed := make(map[string]string, len(rows))
	for host, row := range rows {
		keyed[key.text(c.pairs.machines[host])] = "{\n" + row + "}"
	}
	return line{group: inventory.All, setting: hostVars, expr: table(keyed, key.expr, "{}"), comment: comment}
}

func (c *closer) namesItsMachine(host string) bool {
	for _, value := range c.today.vars[host] {
		if id, _ := value.(string); id == c.pairs.machines[host].Host.ID {
			return true
		}
	}
	return false
}

// unsetVariables takes away with null what only muster sets. That works for some
// variables, such as a preset's, so it keeps only the lines that had the effect.
func (c *closer) unsetVariables(ctx context.Context) error {
	surplus := func() (names []string) {
		for _, d := range c.differences {
			if d.Kind == Variable && d.Today == nil {
				names = append(names, d.Name)
			}
		}
		return sortedKeys(setOf(names))
	}
	// A host that has the variable today must keep it.
	names := without(surplus(), c.today.variableNames())
	before := *c
	for range 2 {
		var lines draft
		for _, name := range names {
			lines = append(lines, line{group: inventory.All, setting: groupVars, variable: name, expr: "null"})
		}
		c.try("null variables", lines)
		if err := c.remeasure(ctx); err != nil {
			return err
		}
		gone := without(names, surplus())
		if len(gone) == len(names) {
			break
		}
		*c = before
		names = gone
	}
	if left := surplus(); len(left) > 0 {
		c.note("no block takes away " + prose.List(left, 8) + "; `muster explain HOST` says what sets a variable. " +
			"Remove it there, or accept it with --ignore-var; --no-jump leaves out the routes")
	}
	return nil
}
