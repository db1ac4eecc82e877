package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/inventory"
)

// The settings of a group that hold variables.
const (
	groupVars = "vars"
	hostVars  = "host_vars"
)

// directRoute stands for a route block, which is no part of the inventory block.
const directRoute = "(route)"

// draft is the inventory block that is suggested. Of two lines for one thing, the later counts.
type draft []line

// line is one setting of the block or of a group, or one variable of a group.
type line struct {
	// group is empty for a setting of the block, and setting for a group that only has to exist.
	group, setting string
	// variable is empty for a whole map of host variables.
	variable string
	expr     string
	comment  string
}

func (d draft) body() (hcl.Body, error) {
	file, diags := hclsyntax.ParseConfig([]byte(d.content(nil)), "the suggested block", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return file.Body, nil
}

// text says where each line meets one of the existing block, which may be nil.
func (d draft) text(existing *hclsyntax.Body) string {
	if len(d) == 0 {
		return ""
	}
	text := "inventory {\n" + strings.TrimLeft(d.content(existing), "\n") + "}\n"
	if d.isDirect() {
		text += "\n# The state has a bastion, and today's inventory sends no host through it.\nroute \"direct\" { via = [] }\n"
	}
	return hcltext.Format(text)
}

func (d draft) isDirect() bool {
	return slices.ContainsFunc(d, func(l line) bool { return l.setting == directRoute })
}

func (d draft) content(existing *hclsyntax.Body) string {
	var groups []string
	lines := map[string][]line{}
	for _, l := range d {
		if lines[l.group] == nil && l.group != "" {
			groups = append(groups, l.group)
		}
		earlier := slices.DeleteFunc(lines[l.group], func(other line) bool { return other.setting == l.setting && other.variable == l.variable })
		lines[l.group] = append(earlier, l)
	}
	text := settingsText(lines[""], existing)
	for _, name := range groups {
		own := groupBlock(existing, name)
		text += "\n"
		if own != nil {
			text += fmt.Sprintf("# Merge this into the group at %s.\n", place(own.SrcRange))
		}
		text += "group " + hcltext.Quote(name) + " {"
		inner := settingsText(lines[name], own) + variablesText(lines[name], groupVars) + variablesText(lines[name], hostVars)
		if strings.Count(inner, "\n") == 1 && len(inner) < 40 {
			text += " " + strings.TrimSpace(inner) + " "
		} else if inner != "" {
			text += "\n" + inner
		}
		text += "}\n"
	}
	return text
}

func settingsText(lines []line, existing *hclsyntax.Body) (text string) {
	for _, l := range lines {
		if slices.Contains([]string{"", groupVars, hostVars, directRoute}, l.setting) {
			continue
		}
		text += hcltext.Comment(l.comment)
		if own := attribute(existing, l.setting); own != nil && (l.setting == "base" || l.setting == "group_by") {
			text += fmt.Sprintf("# Add this to the %s at %s.\n", l.setting, place(own.SrcRange))
		} else if own != nil {
			text += fmt.Sprintf("# In place of %s.\n", place(own.SrcRange))
		}
		text += l.setting + " = " + l.expr + "\n"
	}
	return text
}

func variablesText(lines []line, setting string) string {
	var items string
	var whole line
	for _, l := range lines {
		if l.setting == setting && l.variable == "" {
			whole = l
		} else if l.setting == setting {
			items += hcltext.Comment(l.comment) + key(l.variable) + " = " + l.expr + "\n"
		}
	}
	switch {
	case items == "" && whole.expr == "":
		return ""
	case whole.expr == "":
		return setting + " = {\n" + items + "}\n"
	case items == "":
		return hcltext.Comment(whole.comment) + setting + " = " + whole.expr + "\n"
	}
	return setting + " = merge(\n{\n" + items + "},\n" + hcltext.Comment(whole.comment) + whole.expr + ",\n)\n"
}

func attribute(body *hclsyntax.Body, name string) *hclsyntax.Attribute {
	if body == nil {
		return nil
	}
	return body.Attributes[name]
}

func groupBlock(body *hclsyntax.Body, name string) *hclsyntax.Body {
	for _, block := range cmp.Or(body, &hclsyntax.Body{}).Blocks {
		if block.Type == "group" && slices.Equal(block.Labels, []string{name}) {
			return block.Body
		}
	}
	return nil
}

func place(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }

// literal writes a variable's value as an expression, on one line.
func literal(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool, json.Number:
		return fmt.Sprint(value)
	case string:
		return hcltext.Quote(value)
	case inventory.Jinja:
		return "jinja(" + hcltext.Quote(string(value)) + ")"
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = literal(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		if len(value) == 0 {
			return "{}"
		}
		var items []string
		for _, name := range sortedKeys(value) {
			items = append(items, key(name)+" = "+literal(value[name]))
		}
		return "{ " + strings.Join(items, ", ") + " }"
	}
	return hcltext.Quote(inventory.Masked)
}

func key(name string) string {
	if inventory.UsableVariableName(name) && name != "for" && name != "null" {
		return name
	}
	return hcltext.Quote(name)
}

// table is an expression that gives the row for a key, or else the fallback.
func table(rows map[string]string, keyExpr, fallback string) string {
	var text strings.Builder
	for _, name := range sortedKeys(rows) {
		text.WriteString(hcltext.Quote(name) + " = " + rows[name] + "\n")
	}
	return "lookup({\n" + text.String() + "}, " + keyExpr + ", " + fallback + ")"
}
