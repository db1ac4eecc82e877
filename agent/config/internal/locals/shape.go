package locals

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A step that uses a result counts by the shape of its syntax. This file gives an
// expression the shape that the parser gives the same one when it is written out,
// so that moving a part of it into a local changes no step.

// traverse is expr followed by the steps. Of a map or a list that is written out, it
// takes just the item, so that the other items are no part of what uses this one.
func traverse(expr hclsyntax.Expression, steps hcl.Traversal, at hcl.Range) hclsyntax.Expression {
	expr = bare(expr)
	if len(steps) == 0 {
		return expr
	}
	if item := itemOf(expr, steps[0]); item != nil {
		return traverse(item, steps[1:], at)
	}
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return &hclsyntax.ScopeTraversalExpr{Traversal: slices.Concat(e.Traversal, steps), SrcRange: at}
	case *hclsyntax.RelativeTraversalExpr:
		return &hclsyntax.RelativeTraversalExpr{Source: e.Source, Traversal: slices.Concat(e.Traversal, steps), SrcRange: at}
	}
	return &hclsyntax.RelativeTraversalExpr{Source: expr, Traversal: steps, SrcRange: at}
}

func bare(expr hclsyntax.Expression) hclsyntax.Expression {
	if enclosed, ok := expr.(*hclsyntax.ParenthesesExpr); ok {
		return bare(enclosed.Expression)
	}
	return expr
}

// itemOf is nil if only evaluating can tell.
func itemOf(collection hclsyntax.Expression, step hcl.Traverser) hclsyntax.Expression {
	switch e := collection.(type) {
	case *hclsyntax.ObjectConsExpr:
		// Of two items with one key, the later counts.
		for _, item := range slices.Backward(e.Items) {
			key := writtenKey(item)
			if key == "" {
				return nil
			}
			if key == keyOf(step) {
				return item.ValueExpr
			}
		}
	case *hclsyntax.TupleConsExpr:
		index, isIndex := step.(hcl.TraverseIndex)
		if !isIndex || index.Key.Type() != cty.Number {
			return nil
		}
		number := index.Key.AsBigFloat()
		if i, _ := number.Int64(); number.IsInt() && 0 <= i && i < int64(len(e.Exprs)) {
			return e.Exprs[i]
		}
	}
	return nil
}

// writtenKey is empty for a key that is computed.
func writtenKey(item hclsyntax.ObjectConsItem) string {
	key, ok := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr)
	if !ok {
		return ""
	}
	if word := hcl.ExprAsKeyword(key); word != "" {
		return word
	}
	text, _ := literalText(key.Wrapped)
	return text
}

// literal gives the value of a number, a bool, null or a string with nothing in it to work out.
func literal(expr hclsyntax.Expression) (cty.Value, bool) {
	switch e := bare(expr).(type) {
	case *hclsyntax.LiteralValueExpr:
		return e.Val, true
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			return literal(e.Parts[0])
		}
	}
	return cty.NilVal, false
}

// literalText gives a literal as a template would print it.
func literalText(expr hclsyntax.Expression) (string, bool) {
	value, isLiteral := literal(expr)
	if !isLiteral || value.IsNull() {
		return "", false
	}
	text, err := convert.Convert(value, cty.String)
	if err != nil {
		return "", false
	}
	return text.AsString(), true
}

func isTemplate(expr hclsyntax.Expression) bool {
	switch expr.(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
		return true
	}
	return false
}

// piecesOf gives what an expression adds to the template that it stands in.
func piecesOf(expr hclsyntax.Expression) []hclsyntax.Expression {
	switch e := bare(expr).(type) {
	case *hclsyntax.TemplateExpr:
		return e.Parts
	case *hclsyntax.TemplateWrapExpr:
		return piecesOf(e.Wrapped)
	}
	return []hclsyntax.Expression{expr}
}

// joinLiterals makes one part of each run of literals, and none of an empty run.
func joinLiterals(parts []hclsyntax.Expression) []hclsyntax.Expression {
	var joined []hclsyntax.Expression
	var run strings.Builder
	at := parts[0].Range()
	endRun := func() {
		joined = append(joined, &hclsyntax.LiteralValueExpr{Val: cty.StringVal(run.String()), SrcRange: at})
		run.Reset()
	}
	for _, part := range parts {
		if text, isLiteral := literalText(part); isLiteral {
			run.WriteString(text)
			continue
		}
		if run.Len() > 0 {
			endRun()
		}
		joined = append(joined, part)
	}
	if run.Len() > 0 || len(joined) == 0 {
		endRun()
	}
	return joined
}
