package config

import (
	"encoding/json"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Definition is the evaluated definition in a canonical form, in which layout
// and comments do not show. It holds secrets, so it is only for keyed hashing.
//
// Results and the muster_* groups differ from run to run, so an expression that
// uses them counts by its form; so does one that uses `host` when host is nil,
// and one that fails, since the step may never be started.
func (s *Stage) Definition(scope *Scope, host *inventory.Host) ([]byte, error) {
	ctx := scope.context(host, expressionsOf(s.node.Body)...)
	ctx.Variables["step"] = cty.DynamicVal
	if _, usesGroups := ctx.Variables["group"]; usesGroups {
		setRunGroups(ctx, func(string, cty.Value, bool) cty.Value { return cty.DynamicVal })
	}
	definition, err := json.Marshal(canonicalBody(s.node.Body, ctx))
	return scope.checkouts.withoutPaths(definition), err
}

func canonicalBody(body *hclsyntax.Body, ctx *hcl.EvalContext) map[string]any {
	fields := map[string]any{}
	for name, attribute := range body.Attributes {
		fields[name] = canonical(attribute.Expr, ctx)
	}
	// When a step runs, and in which pods, is no part of what it does.
	delete(fields, "schedule")
	delete(fields, "runner")
	delete(fields, "slices")
	for _, block := range body.Blocks {
		if inner := canonicalBody(block.Body, ctx); len(inner) > 0 || block.Type != "options" {
			earlier, _ := fields[block.Type].([]any)
			fields[block.Type] = append(earlier, inner)
		}
	}
	return fields
}

// canonical is an expression's value where that is known, and otherwise its
// form around the canonical parts.
func canonical(expr hclsyntax.Expression, ctx *hcl.EvalContext) any {
	if value, diags := metered.Value(expr, ctx); !diags.HasErrors() && value.IsWhollyKnown() {
		if converted, err := rules.ToVar(value); err == nil {
			return inventory.MapLeaves(inventory.Reveal(converted), func(leaf any) any {
				if template, ok := leaf.(inventory.Jinja); ok {
					return map[string]any{"(jinja)": template}
				}
				return leaf
			})
		}
	}
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return canonical(expr.Expression, ctx)
	case *hclsyntax.ObjectConsExpr:
		items := map[string]any{}
		for _, item := range expr.Items {
			items[spellKey(canonical(item.KeyExpr, ctx))] = canonical(item.ValueExpr, ctx)
		}
		return items
	}
	label, inner := formOf(expr)
	var parts []any
	for _, part := range inner {
		parts = append(parts, canonical(part, ctx))
	}
	return map[string]any{"(" + label + ")": parts}
}
