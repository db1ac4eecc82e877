package config

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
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
		setRunGroups(ctx, func(cty.Value, bool) cty.Value { return cty.DynamicVal })
	}
	return json.Marshal(canonicalBody(s.node.Body, ctx))
}

func canonicalBody(body *hclsyntax.Body, ctx *hcl.EvalContext) map[string]any {
	fields := map[string]any{}
	for name, attribute := range body.Attributes {
		fields[name] = canonical(attribute.Expr, ctx)
	}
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
	if value, diags := expr.Value(ctx); !diags.HasErrors() && value.IsWhollyKnown() {
		if converted, err := rules.ToVar(value); err == nil {
			return inventory.MapLeaves(inventory.Reveal(converted), func(leaf any) any {
				if template, ok := leaf.(inventory.Jinja); ok {
					return map[string]any{"(jinja)": template}
				}
				return leaf
			})
		}
	}
	var parts []any
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return canonical(expr.Expression, ctx)
	case *hclsyntax.ObjectConsExpr:
		items := map[string]any{}
		for _, item := range expr.Items {
			items[fmt.Sprint(canonical(item.KeyExpr, ctx))] = canonical(item.ValueExpr, ctx)
		}
		return items
	default:
		for _, part := range attr.Parts(expr) {
			parts = append(parts, canonical(part, ctx))
		}
	}
	return map[string]any{"(" + formOf(expr) + ")": parts}
}

// formOf spells whatever in an expression is not one of its parts.
func formOf(expr hclsyntax.Expression) string {
	operators := []*hclsyntax.Operation{
		hclsyntax.OpLogicalOr, hclsyntax.OpLogicalAnd, hclsyntax.OpLogicalNot, hclsyntax.OpEqual, hclsyntax.OpNotEqual,
		hclsyntax.OpGreaterThan, hclsyntax.OpGreaterThanOrEqual, hclsyntax.OpLessThan, hclsyntax.OpLessThanOrEqual,
		hclsyntax.OpAdd, hclsyntax.OpSubtract, hclsyntax.OpMultiply, hclsyntax.OpDivide, hclsyntax.OpModulo, hclsyntax.OpNegate,
	}
	switch expr := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return spell(expr.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return spell(expr.Traversal)
	case *hclsyntax.FunctionCallExpr:
		return fmt.Sprint("call ", expr.Name, expr.ExpandFinal)
	case *hclsyntax.BinaryOpExpr:
		return fmt.Sprint("operator ", slices.Index(operators, expr.Op))
	case *hclsyntax.UnaryOpExpr:
		return fmt.Sprint("operator ", slices.Index(operators, expr.Op))
	case *hclsyntax.ForExpr:
		return fmt.Sprintf("for %s %s %t %t", expr.KeyVar, expr.ValVar, expr.KeyExpr != nil, expr.Group)
	}
	return fmt.Sprintf("%T", expr)
}

func spell(traversal hcl.Traversal) string {
	var text string
	for i, part := range traversal {
		if name, ok := nameAt(traversal, i); ok {
			text += fmt.Sprintf("[%q]", name)
		} else if root, ok := part.(hcl.TraverseRoot); ok {
			text += root.Name
		} else if index, ok := part.(hcl.TraverseIndex); ok && index.Key.Type() == cty.Number {
			text += "[" + index.Key.AsBigFloat().String() + "]"
		}
	}
	return text
}
