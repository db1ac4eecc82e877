package metered

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// copier copies a syntax tree, and puts this package's nodes into it.
//
// A value is weighed in full wherever it can be multiplied: in a loop, and as an
// item of a list or an object. Elsewhere its length will do, which keeps the
// expressions that are evaluated for every host quick.
type copier struct {
	meter  *meter
	inLoop bool
	// item is the copy of the innermost splat's item. HCL keeps its value in the
	// node, where an evaluation that is cut short would leave it.
	item *hclsyntax.AnonSymbolExpr
}

func (c *copier) weighed(expr hclsyntax.Expression, deep bool) *weighed {
	copied := c.copy(expr)
	switch expr.(type) {
	case *hclsyntax.ForExpr, *hclsyntax.SplatExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr:
		// Their items have been weighed.
		deep = false
	default:
		deep = deep || c.inLoop
	}
	return &weighed{around: enclose(copied), meter: c.meter, deep: deep}
}

func (c *copier) priced(expr hclsyntax.Expression, steps int) hclsyntax.Expression {
	return &priced{around: enclose(expr), meter: c.meter, steps: steps}
}

func (c *copier) branch(expr hclsyntax.Expression) hclsyntax.Expression {
	w := c.weighed(expr, false)
	w.unified = true
	return w
}

func (c *copier) operand(expr hclsyntax.Expression, numeric bool) hclsyntax.Expression {
	w := c.weighed(expr, false)
	w.numeric = numeric
	return w
}

// source is for a value of which only a part is used. Taking a part of a variable
// costs nothing, however large that is.
func (c *copier) source(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return c.source(e.Expression)
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr, *hclsyntax.AnonSymbolExpr:
		return c.copy(expr)
	}
	return c.weighed(expr, false)
}

func (c *copier) copy(expr hclsyntax.Expression) hclsyntax.Expression {
	c.meter.spent++
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return &hclsyntax.ParenthesesExpr{Expression: c.copy(e.Expression), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateWrapExpr:
		return &hclsyntax.TemplateWrapExpr{Wrapped: c.copy(e.Wrapped), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateExpr:
		parts := make([]hclsyntax.Expression, len(e.Parts))
		for i, part := range e.Parts {
			w := c.weighed(part, false)
			w.printed = true
			parts[i] = w
		}
		return c.priced(&hclsyntax.TemplateExpr{Parts: parts, SrcRange: e.SrcRange}, stepsPerTurn)
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: c.copy(e.Tuple)}
	case *hclsyntax.TupleConsExpr:
		copied := *e
		copied.Exprs = make([]hclsyntax.Expression, len(e.Exprs))
		for i, item := range e.Exprs {
			copied.Exprs[i] = c.weighed(item, true)
		}
		return c.priced(&copied, stepsPerItem*(2+len(e.Exprs)))
	case *hclsyntax.ObjectConsExpr:
		copied := *e
		copied.Items = make([]hclsyntax.ObjectConsItem, len(e.Items))
		for i, item := range e.Items {
			copied.Items[i] = hclsyntax.ObjectConsItem{KeyExpr: c.copy(item.KeyExpr), ValueExpr: c.weighed(item.ValueExpr, true)}
		}
		return c.priced(&copied, stepsPerObject)
	case *hclsyntax.ObjectConsKeyExpr:
		if _, isName := e.Wrapped.(*hclsyntax.ScopeTraversalExpr); isName || hcl.ExprAsKeyword(e.Wrapped) != "" {
			return e
		}
		return &hclsyntax.ObjectConsKeyExpr{Wrapped: c.weighed(e.Wrapped, false), ForceNonLiteral: true}
	case *hclsyntax.RelativeTraversalExpr:
		copied := *e
		copied.Source = c.source(e.Source)
		return &copied
	case *hclsyntax.IndexExpr:
		copied := *e
		copied.Collection = c.source(e.Collection)
		copied.Key = c.weighed(e.Key, false)
		return &copied
	case *hclsyntax.UnaryOpExpr:
		copied := *e
		copied.Val = c.operand(e.Val, e.Op == hclsyntax.OpNegate)
		return &copied
	case *hclsyntax.BinaryOpExpr:
		numeric := e.Op.Impl.Params()[0].Type == cty.Number
		copied := *e
		copied.LHS = c.operand(e.LHS, numeric)
		copied.RHS = c.operand(e.RHS, numeric)
		return c.priced(&copied, stepsPerCall)
	case *hclsyntax.ConditionalExpr:
		copied := *e
		copied.Condition = c.weighed(e.Condition, false)
		copied.TrueResult = c.branch(e.TrueResult)
		copied.FalseResult = c.branch(e.FalseResult)
		return &copied
	case *hclsyntax.AnonSymbolExpr:
		if c.item != nil {
			return c.item
		}
	case *hclsyntax.SplatExpr:
		inner := &copier{meter: c.meter, inLoop: true, item: &hclsyntax.AnonSymbolExpr{SrcRange: e.Item.SrcRange}}
		copied := *e
		copied.Source = c.source(e.Source)
		copied.Item = inner.item
		copied.Each = inner.weighed(e.Each, true)
		return &copied
	case *hclsyntax.ForExpr:
		return c.loop(e)
	case *hclsyntax.FunctionCallExpr:
		return c.call(e)
	}
	return expr
}

func (c *copier) loop(e *hclsyntax.ForExpr) hclsyntax.Expression {
	copied := *e
	l := &loop{around: enclose(&copied), meter: c.meter, isFirstPass: !c.inLoop && len(e.CollExpr.Variables()) > 0}
	copied.CollExpr = &collection{around: enclose(c.source(e.CollExpr)), loop: l}
	inner := &copier{meter: c.meter, inLoop: true, item: c.item}
	for _, part := range []*hclsyntax.Expression{&copied.KeyExpr, &copied.ValExpr, &copied.CondExpr} {
		if *part != nil {
			*part = &turn{around: enclose(inner.weighed(*part, true)), loop: l}
		}
	}
	return l
}

func (c *copier) call(e *hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	copied := *e
	node := &call{around: enclose(&copied), meter: c.meter, name: e.Name, expands: e.ExpandFinal, estimate: estimateOf(e.Name)}
	if e.Name == "jinja" {
		// It reads the syntax of its argument, and evaluates that with Value.
		return node
	}
	copied.Args = make([]hclsyntax.Expression, len(e.Args))
	for i, arg := range e.Args {
		copied.Args[i] = c.operand(arg, takesNumbers(e.Name))
		if node.estimate != nil {
			copied.Args[i] = &argument{around: enclose(copied.Args[i]), call: node, index: i}
			node.args = append(node.args, cty.NilVal)
		}
	}
	if e.Name == "templatefile" && len(e.Args) == 2 {
		copied.Args[1] = &templateVariables{around: enclose(copied.Args[1]), meter: c.meter}
	}
	return node
}
