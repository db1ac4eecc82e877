package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
)

type roleRule struct {
	name  string
	where *expression
}

type groupRule struct {
	name            string
	at              hcl.Range
	inPreset        bool
	where, children *expression
	vars, hostVars  []*varRule
	// order names the members that come first.
	order *expression
	// writtenChildren are the children that are known without a state.
	writtenChildren []string
	// takesAddedFrom names a group. The hosts that a run adds to that group are
	// moved into this one for that run.
	takesAddedFrom string
}

// varRule gives one variable or, when it has no name, a map of them.
type varRule struct {
	name  string
	value *expression
}

type groupByRule struct {
	prefix string
	value  *expression
}

// requirement is a require block or a remind block. A require block refuses the
// inventory when its condition is false. A remind block, when its condition is
// true, asks for the variable that has its name.
type requirement struct {
	name               string
	condition, message *expression
}

func (d *decoder) layer(content *hcl.BodyContent) layer {
	attributes := content.Attributes
	l := layer{
		name:    d.beforeGroups(attributes["name"]),
		address: d.beforeGroups(attributes["address"]),
		exclude: d.beforeGroups(attributes["exclude"]),
		skip:    d.expression(attributes["skip"], true),
		groupBy: d.groupBy(attributes["group_by"]),
	}
	for _, block := range content.Blocks {
		switch block.Type {
		case "role":
			attributes := d.content(block.Body, []string{"where"}).Attributes
			d.require(block, attributes, "where")
			l.roles = append(l.roles, &roleRule{name: standardRole(d.groupName(block)), where: d.beforeGroups(attributes["where"])})
		case "group":
			l.groups = append(l.groups, d.group(block))
		case "remind":
			attributes := d.content(block.Body, []string{"when", "message"}).Attributes
			d.require(block, attributes, "message")
			l.reminders = append(l.reminders, &requirement{
				name:      block.Labels[0],
				condition: d.expression(attributes["when"], false),
				message:   d.expression(attributes["message"], false),
			})
		case "require":
			attributes := d.content(block.Body, []string{"condition", "error_message"}).Attributes
			d.require(block, attributes, "condition")
			l.requirements = append(l.requirements, &requirement{
				name:      block.Labels[0],
				condition: d.expression(attributes["condition"], false),
				message:   d.expression(attributes["error_message"], false),
			})
		}
	}
	return l
}

// standardRole accepts the singular of a standard group's name.
func standardRole(name string) string {
	if slices.Contains(standardGroups(), name+"s") {
		return name + "s"
	}
	return name
}

func (d *decoder) require(block *hcl.Block, attributes hcl.Attributes, name string) {
	if attributes[name] == nil {
		d.fail(block.DefRange, "Missing "+name, fmt.Sprintf("A %s block needs `%s = …`.", block.Type, name))
	}
}

func (d *decoder) group(block *hcl.Block) *groupRule {
	attributes := d.content(block.Body, []string{"where", "children", "order", "vars", "host_vars", "takes_added_from"}).Attributes
	rule := &groupRule{
		name:           d.groupName(block),
		at:             block.DefRange,
		inPreset:       d.inPreset,
		where:          d.expression(attributes["where"], true),
		children:       d.expression(attributes["children"], false),
		order:          d.expression(attributes["order"], false),
		vars:           d.variables(attributes["vars"], false),
		hostVars:       d.variables(attributes["host_vars"], true),
		takesAddedFrom: d.constantText(attributes["takes_added_from"]),
	}
	if children := attributes["children"]; children != nil {
		items, _ := hcl.ExprList(children.Expr)
		for _, item := range items {
			if name, ok := literalText(item); ok {
				rule.writtenChildren = append(rule.writtenChildren, name)
			}
		}
	}
	if rule.name == inventory.All && (rule.where != nil || rule.children != nil || rule.order != nil || rule.takesAddedFrom != "") {
		d.fail(block.DefRange, "Invalid group", `The group "all" always holds every host, so it takes only vars and host_vars. To leave hosts out, use exclude.`)
	}
	return rule
}

// checkAncestry reports a cycle among the children that are written out. Any
// other is found when the inventory is built.
func (d *decoder) checkAncestry(groups []*groupRule) {
	unvisited := make(map[string]*groupRule, len(groups))
	for _, rule := range groups {
		unvisited[rule.name] = rule
	}
	var visit func(name string, path []string)
	visit = func(name string, path []string) {
		rule := unvisited[name]
		if rule == nil {
			return
		}
		delete(unvisited, name)
		path = append(path, name)
		for _, child := range rule.writtenChildren {
			if start := slices.Index(path, child); start >= 0 {
				d.fail(rule.at, "Cycle of groups", fmt.Sprintf("The group %q contains itself: %s -> %s. Remove one of these children.",
					child, strings.Join(path[start:], " -> "), child))
			}
			visit(child, path)
		}
	}
	for _, rule := range groups {
		visit(rule.name, nil)
	}
}

func (d *decoder) groupName(block *hcl.Block) string {
	switch name := block.Labels[0]; {
	case name == inventory.All && block.Type == "group":
	case isReserved(name):
		d.fail(block.LabelRanges[0], "Reserved name", fmt.Sprintf("The group %q is filled by Ansible or by muster. Choose another name.", name))
	case !inventory.AcceptedGroupName(name):
		d.fail(block.LabelRanges[0], "Invalid group name", fmt.Sprintf(
			"A name is letters, digits, '_', '.' and '-', and starts with neither of the last two. Use %q.", inventory.GroupName(name)))
	}
	return block.Labels[0]
}

func isReserved(name string) bool {
	switch name {
	case inventory.All, inventory.Ungrouped, inventory.Added, inventory.Updated, inventory.Removed, "_meta":
		return true
	}
	return false
}

func (d *decoder) expression(attribute *hcl.Attribute, withHost bool) *expression {
	if attribute == nil {
		return nil
	}
	d.diags = d.diags.Extend(CheckExpression(attribute.Expr, withHost))
	return d.compile(attribute.Expr)
}

// beforeGroups reads an expression that the groups depend on.
func (d *decoder) beforeGroups(attribute *hcl.Attribute) *expression {
	e := d.expression(attribute, true)
	if e != nil && e.uses.Roots["group"] {
		d.fail(attribute.Expr.Range(), "Invalid "+attribute.Name, "The groups are made from this, so it cannot use `group`. Use host.roles.")
	}
	return e
}

// variables splits a map that is written out into its items, so that each is
// evaluated only as often as it has to be, and can be traced to its line.
func (d *decoder) variables(attribute *hcl.Attribute, withHost bool) []*varRule {
	whole := d.expression(attribute, withHost)
	if whole == nil {
		return nil
	}
	names, values, ok := items(attribute.Expr)
	if !ok {
		return []*varRule{{value: whole}}
	}
	rules := make([]*varRule, len(names))
	for i, name := range names {
		if !inventory.ValidVariableName(name) {
			d.fail(values[i].Range(), "Invalid variable name", fmt.Sprintf("Ansible cannot take %q. Use letters, digits and underscores.", name))
		}
		rules[i] = &varRule{name: name, value: d.compile(values[i])}
	}
	return rules
}

// items takes apart a map whose keys are all literal.
func items(expr hcl.Expression) (names []string, values []hcl.Expression, ok bool) {
	pairs, diags := hcl.ExprMap(expr)
	for _, pair := range pairs {
		name, literal := literalText(pair.Key)
		if !literal {
			return nil, nil, false
		}
		names = append(names, name)
		values = append(values, pair.Value)
	}
	return names, values, !diags.HasErrors()
}

func (d *decoder) groupBy(attribute *hcl.Attribute) (rules []*groupByRule) {
	if d.expression(attribute, true) == nil {
		return nil
	}
	prefixes, values, isMap := items(attribute.Expr)
	if !isMap {
		var diags hcl.Diagnostics
		values, diags = hcl.ExprList(attribute.Expr)
		if diags.HasErrors() {
			values = []hcl.Expression{attribute.Expr}
		}
		prefixes = make([]string, len(values))
	}
	for i, value := range values {
		prefix := prefixes[i]
		if path, ok := literalText(value); ok && !isMap {
			prefix, value = d.fieldPath(path, value.Range())
		}
		rules = append(rules, &groupByRule{prefix: prefix, value: d.compile(value)})
	}
	return rules
}

// fieldPath reads "zone" as { zone = host.zone } and "tags.Env" likewise, with
// no group for a host that lacks the tag.
func (d *decoder) fieldPath(path string, at hcl.Range) (prefix string, expr hcl.Expression) {
	field, key, keyed := strings.Cut(strings.TrimPrefix(path, "host."), ".")
	source := "host." + field
	prefix = field
	if keyed {
		source = fmt.Sprintf("lookup(host.%s, %q, null)", field, key)
		prefix = key
	}
	expr, diags := metered.ParseExpression([]byte(source), at)
	if diags.HasErrors() || CheckExpression(expr, true).HasErrors() {
		d.fail(at, "Invalid group_by", fmt.Sprintf(`%q is the same for every host. Use a field, as in host.zone or "zone_${host.zone}".`, path))
	}
	return prefix, expr
}
