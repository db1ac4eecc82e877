package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/inventory/rules/internal/funcs"
	"github.com/muster/muster/inventory/rules/internal/uses"
)

// Sensitive is the cty mark of a secret, and of whatever is computed from one.
//
// Deprecated: This is for muster's own use. Secrets in an inventory are
// inventory.Secret values.
const Sensitive = funcs.Sensitive

// ToVar converts an expression's value to a variable's: a sensitive value
// becomes an inventory.Secret, and the result of jinja() an inventory.Jinja. A
// value that a plan does not know yet becomes the text "(known after apply)".
//
// Deprecated: This is for muster's own use. Build gives converted values.
func ToVar(value cty.Value) (any, error) { return funcs.ToVar(value) }

// FromVar is the inverse of ToVar.
//
// Deprecated: This is for muster's own use. Scope.Context gives converted values.
func FromVar(value any) cty.Value { return funcs.FromVar(value) }

// Functions returns what expressions can call. Paths start at dir.
func Functions(dir string) map[string]function.Function { return funcs.Table(dir) }

// Shield keeps text from state from becoming syntax in a Template.
//
// Deprecated: This is for muster's own use. Use the templates of templates.Env.
type Shield = funcs.Shield

var functionNames = sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(funcs.Table(""))) })

// CheckExpression finds the mistakes that need no state: unknown variables,
// host fields and functions. extra are further variables, such as "step".
//
// Deprecated: This is for muster's own use. Decode checks its expressions.
func CheckExpression(expr hcl.Expression, withHost bool, extra ...string) hcl.Diagnostics {
	roots := append(stateRoots(), extra...)
	if withHost {
		roots = append(roots, "host")
	}
	return checkExpression(expr, roots)
}

// stateRoots are the variables that every expression sees.
func stateRoots() []string {
	return []string{"cluster", "group", "output", "resource", "source", "workspace"}
}

func checkExpression(expr hcl.Expression, roots []string) (diags hcl.Diagnostics) {
	for _, traversal := range expr.Variables() {
		name := traversal.RootName()
		if slices.Contains(roots, name) {
			continue
		}
		detail := fmt.Sprintf("There is no variable %q here.%s", name, suggest(name, roots))
		if name == "host" && slices.Contains(roots, "group") {
			detail = "This value is not worked out for each host, so there is no `host` here. In a group, use host_vars."
		}
		diags = diags.Append(mistake(traversal.SourceRange(), "Unknown variable", detail))
	}
	used := uses.Of(expr)
	for _, field := range slices.Concat(used.Host.Fields.Known, used.Member.Fields.Known) {
		if fields := append(hostFields(), "attributes"); !slices.Contains(fields, field) {
			at := placeOfField(expr, field)
			diags = diags.Append(mistake(at, "Unknown host field", fmt.Sprintf(
				"A host has no field %q.%s A resource's own attributes are under host.attributes.", field, suggest(field, fields))))
		}
	}
	if at := used.ComputedResource; at != nil && slices.Contains(roots, "resource") {
		diags = diags.Append(mistake(*at, "Address is not literal",
			`Write the address out, as in resource["aws_lb.api"], so that muster knows what to keep of the state. An index may follow it.`))
	}
	if native, ok := hcl.UnwrapExpression(expr).(hclsyntax.Expression); ok {
		diags = diags.Extend(hclsyntax.VisitAll(native, checkCall))
	}
	return diags
}

func placeOfField(expr hcl.Expression, field string) hcl.Range {
	for _, traversal := range expr.Variables() {
		for _, step := range traversal {
			if attribute, ok := step.(hcl.TraverseAttr); ok && attribute.Name == field {
				return traversal.SourceRange()
			}
		}
	}
	return expr.Range()
}

func checkCall(node hclsyntax.Node) hcl.Diagnostics {
	call, ok := node.(*hclsyntax.FunctionCallExpr)
	if !ok || slices.Contains(functionNames(), call.Name) {
		return nil
	}
	detail := fmt.Sprintf("There is no function %q.%s", call.Name, suggest(call.Name, functionNames()))
	return hcl.Diagnostics{mistake(call.NameRange, "Unknown function", detail)}
}

// suggest returns a sentence that names the nearest choice or, if there are
// few, all of them. It starts with a space.
func suggest(given string, choices []string) string {
	const nearEnough, few = 3, 12
	best := ""
	bestDistance := nearEnough
	for _, choice := range choices {
		if distance := levenshtein.Distance(given, choice, nil); distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf(" Did you mean %q?", best)
	case len(choices) > 0 && len(choices) <= few:
		return " There are: " + strings.Join(choices, ", ") + "."
	}
	return ""
}
