package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
)

// Everything that this file spells is hashed into the step digests that journals
// store. A changed spelling would run those steps again on every host, so none of
// it is left to a library. testdata/released-forms.txt pins the texts.

// formOf takes an expression apart: a label for what kind it is, and the
// expressions directly inside it. Some labels look like Go types because the
// first release took them from HCL's. They stay as they are if HCL renames one.
func formOf(expr hclsyntax.Expression) (label string, parts []hclsyntax.Expression) {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return "*hclsyntax.LiteralValueExpr", nil
	case *hclsyntax.ScopeTraversalExpr:
		return spell(expr.Traversal), nil
	case *hclsyntax.RelativeTraversalExpr:
		return spell(expr.Traversal), listParts(expr.Source)
	case *hclsyntax.IndexExpr:
		return "*hclsyntax.IndexExpr", listParts(expr.Collection, expr.Key)
	case *hclsyntax.SplatExpr:
		return "*hclsyntax.SplatExpr", listParts(expr.Source, expr.Each)
	case *hclsyntax.AnonSymbolExpr:
		return "*hclsyntax.AnonSymbolExpr", nil
	case *hclsyntax.FunctionCallExpr:
		return fmt.Sprintf("call %s%t", expr.Name, expr.ExpandFinal), expr.Args
	case *hclsyntax.BinaryOpExpr:
		return operatorLabels[expr.Op], listParts(expr.LHS, expr.RHS)
	case *hclsyntax.UnaryOpExpr:
		return operatorLabels[expr.Op], listParts(expr.Val)
	case *hclsyntax.ConditionalExpr:
		return "*hclsyntax.ConditionalExpr", listParts(expr.Condition, expr.TrueResult, expr.FalseResult)
	case *hclsyntax.ForExpr:
		label = fmt.Sprintf("for %s %s %t %t", expr.KeyVar, expr.ValVar, expr.KeyExpr != nil, expr.Group)
		return label, listParts(expr.CollExpr, expr.KeyExpr, expr.ValExpr, expr.CondExpr)
	case *hclsyntax.TupleConsExpr:
		return "*hclsyntax.TupleConsExpr", expr.Exprs
	case *hclsyntax.ObjectConsKeyExpr:
		return "*hclsyntax.ObjectConsKeyExpr", listParts(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		return "*hclsyntax.TemplateExpr", expr.Parts
	case *hclsyntax.TemplateWrapExpr:
		return "*hclsyntax.TemplateWrapExpr", listParts(expr.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		return "*hclsyntax.TemplateJoinExpr", listParts(expr.Tuple)
	}
	// A test fails as soon as HCL has a node that would get here.
	return "unlisted", attr.Parts(expr)
}

// listParts leaves out the optional parts that an expression does not have.
func listParts(parts ...hclsyntax.Expression) []hclsyntax.Expression {
	return slices.DeleteFunc(parts, func(part hclsyntax.Expression) bool { return part == nil })
}

var operatorLabels = map[*hclsyntax.Operation]string{
	hclsyntax.OpLogicalOr:          "operator 0",
	hclsyntax.OpLogicalAnd:         "operator 1",
	hclsyntax.OpLogicalNot:         "operator 2",
	hclsyntax.OpEqual:              "operator 3",
	hclsyntax.OpNotEqual:           "operator 4",
	hclsyntax.OpGreaterThan:        "operator 5",
	hclsyntax.OpGreaterThanOrEqual: "operator 6",
	hclsyntax.OpLessThan:           "operator 7",
	hclsyntax.OpLessThanOrEqual:    "operator 8",
	hclsyntax.OpAdd:                "operator 9",
	hclsyntax.OpSubtract:           "operator 10",
	hclsyntax.OpMultiply:           "operator 11",
	hclsyntax.OpDivide:             "operator 12",
	hclsyntax.OpModulo:             "operator 13",
	hclsyntax.OpNegate:             "operator 14",
}

// spell gives a.b and a["b"] the same text.
func spell(traversal hcl.Traversal) string {
	var text string
	for i, part := range traversal {
		if name, ok := nameAt(traversal, i); ok {
			text += fmt.Sprintf("[%q]", name)
		} else if root, ok := part.(hcl.TraverseRoot); ok {
			text += root.Name
		} else if index, ok := part.(hcl.TraverseIndex); ok && index.Key.Type() == cty.Number {
			text += "[" + index.Key.AsBigFloat().Text('g', 10) + "]"
		}
	}
	return text
}

// spellKey turns the canonical form of an object's key into text, as JSON needs.
func spellKey(key any) string {
	var items []string
	switch key := key.(type) {
	case nil:
		return "<nil>"
	case []any:
		for _, item := range key {
			items = append(items, spellKey(item))
		}
		return "[" + strings.Join(items, " ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(key)) {
			items = append(items, name+":"+spellKey(key[name]))
		}
		return "map[" + strings.Join(items, " ") + "]"
	}
	// What is left is text, a json.Number or a bool.
	return fmt.Sprint(key)
}
