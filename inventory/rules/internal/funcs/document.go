package funcs

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// EvaluateDocument is Evaluate for a whole file. A file that is one call of
// yamlencode or jsonencode, as Terraform's manual advises, gives JSON: the maps
// and lists that the operator wrote are its structure, and the rest is protected.
func (s *Shield) EvaluateDocument(expr hclsyntax.Expression, ctx *hcl.EvalContext, trusted ...string) (string, hcl.Diagnostics) {
	if tree := encodedTree(expr); tree != nil {
		return s.evaluate(call("jsonencode", guardTree(tree)), ctx)
	}
	return s.Evaluate(expr, ctx, trusted...)
}

// encodedTree returns the argument of the encoder that is all of a template, or nil.
func encodedTree(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return encodedTree(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		var content []hclsyntax.Expression
		for _, part := range e.Parts {
			if !isFiller(part) {
				content = append(content, part)
			}
		}
		if len(content) == 1 {
			return encodedTree(content[0])
		}
	case *hclsyntax.FunctionCallExpr:
		if (e.Name == "yamlencode" || e.Name == "jsonencode") && len(e.Args) == 1 && !e.ExpandFinal {
			return e.Args[0]
		}
	}
	return nil
}

// isFiller reports whether a part is only blank lines, comments and YAML's "---".
func isFiller(part hclsyntax.Expression) bool {
	literal, ok := part.(*hclsyntax.LiteralValueExpr)
	if !ok || literal.Val.Type() != cty.String {
		return false
	}
	for line := range strings.Lines(literal.Val.AsString()) {
		isComment := strings.HasPrefix(strings.TrimSpace(line), "#") && strings.HasSuffix(line, "\n")
		line = strings.TrimSpace(line)
		if line != "" && line != "---" && !isComment {
			return false
		}
	}
	return true
}

// guardTree is guard for a value that will be encoded. It looks into maps too.
func guardTree(expr hclsyntax.Expression) hclsyntax.Expression {
	each := func(exprs []hclsyntax.Expression) []hclsyntax.Expression {
		guarded := make([]hclsyntax.Expression, len(exprs))
		for i, expr := range exprs {
			guarded[i] = guardTree(expr)
		}
		return guarded
	}
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return guardTree(e.Expression)
	case *hclsyntax.TupleConsExpr:
		guarded := *e
		guarded.Exprs = each(e.Exprs)
		return &guarded
	case *hclsyntax.ObjectConsExpr:
		guarded := *e
		guarded.Items = make([]hclsyntax.ObjectConsItem, len(e.Items))
		for i, item := range e.Items {
			guarded.Items[i] = hclsyntax.ObjectConsItem{KeyExpr: guard(item.KeyExpr, nil), ValueExpr: guardTree(item.ValueExpr)}
		}
		return &guarded
	case *hclsyntax.ForExpr:
		guarded := *e
		guarded.CollExpr = call(spreadName, e.CollExpr)
		guarded.ValExpr = guardTree(e.ValExpr)
		if e.KeyExpr != nil {
			guarded.KeyExpr = guard(e.KeyExpr, nil)
		}
		return &guarded
	case *hclsyntax.ConditionalExpr:
		guarded := *e
		guarded.TrueResult = guardTree(e.TrueResult)
		guarded.FalseResult = guardTree(e.FalseResult)
		return &guarded
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "merge" {
			guarded := *e
			guarded.Args = each(e.Args)
			return &guarded
		}
	}
	return guard(expr, nil)
}
