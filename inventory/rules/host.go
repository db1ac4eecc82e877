package rules

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/uses"
)

// hostFields are the fields of `host`, apart from attributes.
func hostFields() []string {
	return []string{
		"source", "unit", "resource", "type", "id", "incarnation", "name", "machine_name", "address",
		"private_ip", "public_ip", "zone", "tags", "roles", "tainted", "drained",
	}
}

// textField returns a field that holds text, which is empty when it is null.
func textField(host *inventory.Host, name string) (text string, isText bool) {
	switch name {
	case "source":
		block, _ := inventory.SplitSource(host.Source)
		return block, true
	case "unit":
		_, unit := inventory.SplitSource(host.Source)
		return unit, true
	case "resource":
		return host.Resource, true
	case "type":
		return host.Type, true
	case "id":
		return host.ID, true
	case "incarnation":
		return host.Incarnation, true
	case "name":
		return host.Name, true
	case "machine_name":
		return host.MachineName, true
	case "address":
		return host.Address, true
	case "private_ip":
		return host.PrivateIP, true
	case "public_ip":
		return host.PublicIP, true
	case "zone":
		return host.Zone, true
	}
	return "", false
}

func (m *Machine) pending() bool { return m.Found != nil && m.Found.Pending }

func (m *Machine) attributes() map[string]any {
	if m.Found == nil {
		return nil
	}
	return m.Found.Attributes
}

// object is the machine as an expression sees it, with only the parts it uses.
func (m *Machine) object(used *uses.Host) cty.Value {
	names := used.Fields.Known
	if used.Fields.Any() {
		names = hostFields()
		// A step that uses the whole host would otherwise differ from what was applied.
		if _, unit := inventory.SplitSource(m.Host.Source); unit == "" && !used.Fields.Named("unit") && !used.Fields.Computed {
			names = slices.DeleteFunc(names, func(name string) bool { return name == "unit" })
		}
	}
	fields := make(map[string]cty.Value, len(names))
	for _, name := range names {
		switch text, isText := textField(m.Host, name); {
		case text != "":
			fields[name] = cty.StringVal(text)
		case isText && m.pending() && name != "unit":
			fields[name] = cty.UnknownVal(cty.String)
		case isText:
			fields[name] = cty.NullVal(cty.String)
		case name == "tainted":
			fields[name] = cty.BoolVal(m.Host.Tainted)
		case name == "drained":
			fields[name] = cty.BoolVal(m.Host.Drained)
		case name == "roles":
			fields[name] = textList(m.Host.Roles)
		case name == "tags":
			fields[name] = tagMap(m.Host.Tags, &used.Tags)
		}
	}
	if !used.Attributes.None() {
		fields["attributes"] = m.attributeObject(&used.Attributes)
	}
	return cty.ObjectVal(fields)
}

func textList(texts []string) cty.Value {
	if len(texts) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	items := make([]cty.Value, len(texts))
	for i, text := range texts {
		items[i] = cty.StringVal(text)
	}
	return cty.ListVal(items)
}

func tagMap(tags map[string]string, used *uses.Names) cty.Value {
	items := map[string]cty.Value{}
	for key, value := range tags {
		if used.Has(key) {
			items[key] = cty.StringVal(value)
		}
	}
	if len(items) == 0 {
		return cty.MapValEmpty(cty.String)
	}
	return cty.MapVal(items)
}

func (m *Machine) attributeObject(used *uses.Names) cty.Value {
	items := map[string]cty.Value{}
	for _, name := range used.Known {
		if value, present := m.attributes()[name]; present {
			items[name] = FromVar(value)
		} else if m.pending() {
			items[name] = cty.DynamicVal
		} else if m.Found == nil {
			items[name] = cty.NullVal(cty.DynamicPseudoType)
		}
	}
	if used.Any() {
		// A secret attribute is left out unless the expression asks for it by key.
		for name, value := range m.attributes() {
			if used.Computed || !secret.IsIn(value) {
				items[name] = FromVar(value)
			}
		}
	}
	return cty.ObjectVal(items)
}

// attributeAt follows a path such as "network[0].ip" or "network.0.ip".
func attributeAt(value any, path string) any {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		switch inner := value.(type) {
		case map[string]any:
			value = inner[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(inner) {
				return nil
			}
			value = inner[i]
		default:
			return nil
		}
	}
	return value
}
