package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
)

// machineRule is a `machine "TYPE"` block.
type machineRule struct {
	kind  string
	facts map[string]*expression
}

func (d *decoder) machine(block *hcl.Block) *machineRule {
	rule := &machineRule{kind: block.Labels[0], facts: map[string]*expression{}}
	attributes := d.content(block.Body, []string{
		"name", "id", "incarnation", "zone", "private_ip", "public_ip", "address", "tags", "roles", "role",
	}).Attributes
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		expr := attributes[name].Expr
		d.diags = d.diags.Extend(checkExpression(expr, []string{"host"}))
		rule.facts[name] = d.compile(expr)
		for _, field := range rule.facts[name].uses.Host.Fields.Known {
			if field != "attributes" && field != "resource" && field != "type" {
				d.fail(expr.Range(), "Invalid "+name, "A machine block says what a host's fields are, so it sees only host.attributes, host.resource and host.type.")
			}
		}
	}
	return rule
}

func (rule *machineRule) machineType(functions func() map[string]function.Function) discover.MachineType {
	literals := map[string]string{}
	for name, e := range rule.facts {
		if text, ok := literalText(e.expr); ok {
			literals[name] = text
		}
	}
	return discover.MachineType{Type: rule.kind, Describe: func(resource string, attributes map[string]any) (discover.Facts, error) {
		m := &Machine{Host: &inventory.Host{Resource: resource, Type: rule.kind}, Found: &discover.Machine{Attributes: attributes}}
		values := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(rule.facts)) {
			e := rule.facts[name]
			value, err := e.value(metered.New(e.expr), &hcl.EvalContext{Functions: functions(), Variables: map[string]cty.Value{}}, m)
			if err != nil {
				return discover.Facts{}, err
			}
			// A literal string names an attribute, since most facts differ between
			// machines.
			if path, ok := literals[name]; ok && !strings.HasPrefix(name, "role") {
				if named := attributeAt(attributes, path); named != nil || name != "zone" {
					value = named
				}
			}
			values[name] = value
		}
		return rule.factsOf(m.Host, values)
	}}
}

func (rule *machineRule) factsOf(host *inventory.Host, values map[string]any) (facts discover.Facts, err error) {
	text := func(name string, value any) string {
		if value == nil {
			return ""
		}
		text, problem := rule.facts[name].text(host, name, value)
		err = cmp.Or(err, problem)
		return text
	}
	field := func(name string) string { return text(name, values[name]) }
	facts = discover.Facts{
		Name: field("name"), ID: field("id"), Incarnation: field("incarnation"), Zone: field("zone"),
		PrivateIP: field("private_ip"), PublicIP: field("public_ip"), Address: field("address"),
	}
	for _, name := range []string{"role", "roles"} {
		for _, role := range asList(values[name]) {
			facts.Roles = append(facts.Roles, text(name, role))
		}
	}
	if values["tags"] != nil {
		facts.Tags = map[string]string{}
		if tags, isMap := values["tags"].(map[string]any); isMap {
			for key, value := range tags {
				facts.Tags[key] = text("tags", value)
			}
		} else {
			for _, tag := range asList(values["tags"]) {
				facts.Tags[text("tags", tag)] = ""
			}
		}
	}
	return facts, err
}

// asList takes a single value for a list of one, and null for none.
func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}
