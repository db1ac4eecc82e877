package rules

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/internal/written"
	"github.com/muster/muster/inventory/rules/internal/uses"
)

// ReadyMadeLines names the variables of a template that hold lines of hosts.
//
// Deprecated: This is for muster's own use.
func ReadyMadeLines() []string {
	return []string{"master_hosts", "etcd_hosts", "master_node_hosts", "infra_hosts", "node_hosts"}
}

// CheckTemplate finds the mistakes in a template that need no state. A variable
// that muster does not know is none, since an output may have its name.
//
// Deprecated: This is for muster's own use.
func CheckTemplate(expr hcl.Expression) hcl.Diagnostics {
	own := foreignVariables(expr)
	diags := CheckExpression(expr, false, append(own, ReadyMadeLines()...)...)
	if len(own) == 0 {
		return diags
	}
	// Terraform's template may have a `host` or a `group` of its own.
	return slices.DeleteFunc(diags, func(diag *hcl.Diagnostic) bool { return diag.Summary == "Unknown host field" })
}

// foreignVariables names what a template reads that muster does not provide.
func foreignVariables(expr hcl.Expression) (names []string) {
	for _, traversal := range expr.Variables() {
		if name := traversal.RootName(); !slices.Contains(slices.Concat(stateRoots(), ReadyMadeLines(), names), name) {
			names = append(names, name)
		}
	}
	return names
}

// hasOwnVariables reports whether the template was written for Terraform's templatefile.
func (r *Rules) hasOwnVariables() bool {
	return r.template != nil && (r.templateVars != nil || len(foreignVariables(r.template.Expression())) > 0)
}

// bindTemplate gives the template's own variables their values, from template_vars or
// else the outputs. isPlain is set when it reads nothing of muster's but the workspace.
func (b *builder) bindTemplate(scope *Scope) (bound map[string]cty.Value, isPlain bool, err error) {
	if !b.rules.hasOwnVariables() {
		return nil, false, nil
	}
	given, err := b.templateVars(scope)
	if err != nil {
		return nil, false, err
	}
	bound = map[string]cty.Value{}
	isPlain = true
	var missing []string
	for _, traversal := range b.rules.template.Expression().Variables() {
		name := traversal.RootName()
		if _, isBound := bound[name]; isBound {
			continue
		}
		outputs := outputObject(b.sources, &uses.Names{Known: []string{name}})
		value, isGiven := given[name]
		switch {
		case isGiven:
			bound[name] = value
		case name == "workspace":
			bound[name] = cty.StringVal(b.workspace)
		case slices.Contains(stateRoots(), name):
			isPlain = false
		case outputs.Type().HasAttribute(name):
			bound[name] = outputs.GetAttr(name)
		case slices.Contains(ReadyMadeLines(), name):
			isPlain = false
		default:
			bound[name] = cty.NilVal
			missing = append(missing, fmt.Sprintf("%s: Unknown variable: %q is neither in template_vars nor an output.%s",
				place(traversal.SourceRange()), name, b.nearestVariable(name, given)))
		}
	}
	if len(missing) > 0 {
		return nil, false, &Error{strings.Join(missing, "\n") + "\nGive each the value that Terraform does, as in template_vars = { web_ips = group.web[*].private_ip }."}
	}
	return bound, isPlain, nil
}

func (b *builder) nearestVariable(name string, given map[string]cty.Value) string {
	known := slices.Concat(slices.Sorted(maps.Keys(given)), stateRoots(), ReadyMadeLines())
	for _, source := range b.sources {
		known = append(known, slices.Sorted(maps.Keys(source.Snapshot.Outputs))...)
	}
	if hint := suggest(name, known); strings.HasSuffix(hint, "?") {
		return inventory.Printable(hint)
	}
	return ""
}

func (b *builder) templateVars(scope *Scope) (map[string]cty.Value, error) {
	e := b.rules.templateVars
	if e == nil {
		return nil, nil
	}
	value, diags := metered.Value(e.expr, scope.Context(nil, e.expr))
	if diags.HasErrors() {
		return nil, Describe(diags, nil)
	}
	bare, marks := value.Unmark()
	switch kind := bare.Type(); {
	case !bare.IsKnown():
		return nil, errTemplateUnknown(b.rules.templatePath)
	case bare.IsNull() || !kind.IsObjectType() && !kind.IsMapType():
		return nil, failAt(e.at(), nil, "template_vars must be a map, as in { name = value }")
	}
	given := bare.AsValueMap()
	for name, item := range given {
		given[name] = item.WithMarks(marks)
	}
	return given, nil
}

func errTemplateUnknown(path string) error {
	return fmt.Errorf("the variables of %s will be known only after the apply, so its hosts cannot be listed yet", path)
}

// renderPlain gives what Terraform's templatefile does, so a value can add lines.
func (b *builder) renderPlain(bound map[string]cty.Value) (*inventory.Inventory, error) {
	text, err := b.plainText(bound)
	if err != nil {
		return nil, err
	}
	rendered, _, err := text.Parse(true)
	if err != nil {
		return nil, &Error{err.Error()}
	}
	if b.rules.trustJinja {
		return rendered, nil
	}
	// The template's own Jinja comes out the same once that in the values is spoilt.
	own := map[string]inventory.Vars{}
	if spoilt, err := b.plainText(withoutBraces(bound)); err == nil && spoilt == text {
		return rendered, nil
	} else if err == nil {
		if inv, _, err := spoilt.Parse(true); err == nil {
			written.EachVars(inv, func(owner string, vars inventory.Vars) { own[owner] = vars })
		}
	}
	written.EachVars(rendered, func(owner string, vars inventory.Vars) {
		for _, name := range written.Templates(vars) {
			if !reflect.DeepEqual(vars[name], own[owner][name]) {
				vars[name] = written.Literal(vars[name])
				b.LiteralTemplates = append(b.LiteralTemplates, name)
			}
		}
	})
	return rendered, nil
}

func (b *builder) plainText(bound map[string]cty.Value) (written.Text, error) {
	path := b.rules.templatePath
	text := written.Text{Where: path + " (as rendered)", Advice: "wrap its variables in nonsensitive() for one run"}
	value, diags := b.rules.template.Expression().Value(&hcl.EvalContext{Variables: bound, Functions: b.rules.functions()})
	if diags.HasErrors() {
		return text, Describe(diags, nil)
	}
	value, _ = value.UnmarkDeep()
	value, err := convert.Convert(value, cty.String)
	switch {
	case err != nil || value.IsNull():
		return text, &Error{path + ": a template must give text"}
	case !value.IsKnown():
		return text, errTemplateUnknown(path)
	}
	text.Content = value.AsString()
	// As in Terraform, one sensitive variable makes the whole text sensitive.
	text.Sensitive = cty.ObjectVal(bound).ContainsMarked()
	return text, nil
}

// withoutBraces changes whatever in the values opens a template, keys included.
func withoutBraces(bound map[string]cty.Value) map[string]cty.Value {
	spoil := strings.NewReplacer("{{", "((", "{%", "(%", "{#", "(#", "#jinja2:", "#jinja:").Replace
	spoilt := make(map[string]cty.Value, len(bound))
	for name, value := range bound {
		spoilt[name], _ = cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
			bare, marks := part.Unmark()
			switch kind := bare.Type(); {
			case !bare.IsKnown() || bare.IsNull():
			case kind == cty.String:
				bare = cty.StringVal(spoil(bare.AsString()))
			case kind.IsObjectType() || kind.IsMapType():
				items := map[string]cty.Value{}
				for key, item := range bare.AsValueMap() {
					items[spoil(key)] = item
				}
				if kind.IsObjectType() {
					bare = cty.ObjectVal(items)
				} else if len(items) > 0 {
					bare = cty.MapVal(items)
				}
			}
			return bare.WithMarks(marks), nil
		})
	}
	return spoilt
}
