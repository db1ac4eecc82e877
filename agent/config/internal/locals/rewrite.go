package locals

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/metered"
)

// rewriter changes one expression in place. What it puts in is shared with the
// other uses of that local, so it is never visited or changed again.
type rewriter struct {
	set *Set
	// bound are the variables of the enclosing for expressions.
	bound []string
	depth int
}

// visit reports whether a local now stands at the top of the expression.
func (r *rewriter) visit(slot *hclsyntax.Expression) (replaced bool) {
	r.depth++
	defer func() { r.depth-- }()
	switch e := (*slot).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return r.replace(slot, e.Traversal)
	case *hclsyntax.ParenthesesExpr:
		return r.visit(&e.Expression)
	case *hclsyntax.RelativeTraversalExpr:
		if r.visit(&e.Source) {
			*slot = traverse(e.Source, e.Traversal, e.SrcRange)
			return true
		}
	case *hclsyntax.IndexExpr:
		r.visit(&e.Collection)
		if !r.visit(&e.Key) {
			break
		}
		if key, isLiteral := literal(e.Key); isLiteral {
			*slot = traverse(e.Collection, hcl.Traversal{hcl.TraverseIndex{Key: key, SrcRange: e.BracketRange}}, e.SrcRange)
			return true
		}
	case *hclsyntax.TemplateExpr:
		r.template(e)
	case *hclsyntax.TemplateWrapExpr:
		if r.visit(&e.Wrapped) && isTemplate(e.Wrapped) {
			*slot = e.Wrapped
			return true
		}
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			r.each(&e.Items[i].KeyExpr, &e.Items[i].ValueExpr)
		}
	case *hclsyntax.ObjectConsKeyExpr:
		r.key(e)
	case *hclsyntax.ForExpr:
		r.visit(&e.CollExpr)
		r.bound = append(r.bound, e.KeyVar, e.ValVar)
		r.each(&e.KeyExpr, &e.ValExpr, &e.CondExpr)
		r.bound = r.bound[:len(r.bound)-2]
	case *hclsyntax.TupleConsExpr:
		r.list(e.Exprs)
	case *hclsyntax.FunctionCallExpr:
		r.list(e.Args)
	case *hclsyntax.TemplateJoinExpr:
		r.each(&e.Tuple)
	case *hclsyntax.SplatExpr:
		r.each(&e.Source, &e.Each)
	case *hclsyntax.ConditionalExpr:
		r.each(&e.Condition, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.BinaryOpExpr:
		r.each(&e.LHS, &e.RHS)
	case *hclsyntax.UnaryOpExpr:
		r.each(&e.Val)
	}
	return false
}

func (r *rewriter) each(slots ...*hclsyntax.Expression) {
	for _, slot := range slots {
		r.visit(slot)
	}
}

func (r *rewriter) list(exprs []hclsyntax.Expression) {
	for i := range exprs {
		r.visit(&exprs[i])
	}
}

func (r *rewriter) isLocal(reference hcl.Traversal) bool {
	return reference.RootName() == root && !slices.Contains(r.bound, root)
}

func (r *rewriter) replace(slot *hclsyntax.Expression, reference hcl.Traversal) bool {
	if !r.isLocal(reference) || r.set.size > maxSize {
		return false
	}
	expr := r.set.resolve(reference)
	if expr == nil || r.set.size > maxSize || !r.fits(expr, reference) || r.captures(expr, reference) {
		return false
	}
	*slot = expr
	return true
}

// fits bounds the whole, since twenty locals that each use the last twice stand for a million.
func (r *rewriter) fits(expr hclsyntax.Expression, reference hcl.Traversal) bool {
	size, depth := measure(expr)
	r.set.size += size
	switch at := reference.SourceRange(); {
	case r.set.size > maxSize:
		r.set.fail(at, metered.OverLimit, "With %s written out here, the uses of locals have more words and signs than the limit of %d. "+
			"Keep a large value in a file, and read that with file().", title(reference), maxSize)
	case r.depth+depth > limits.Depth:
		r.set.fail(at, metered.OverLimit, "With %s written out here, the expression is nested deeper than the limit of %d levels.", title(reference), limits.Depth)
	default:
		return true
	}
	return false
}

// captures refuses a loop whose variable would be taken for one that the local uses.
func (r *rewriter) captures(expr hclsyntax.Expression, reference hcl.Traversal) bool {
	if len(r.bound) == 0 {
		return false
	}
	for _, used := range expr.Variables() {
		if name := used.RootName(); slices.Contains(r.bound, name) {
			r.set.fail(reference.SourceRange(), "Hidden variable",
				"%s uses %s, and the loop around it has a variable of that name. A local cannot see a loop's variables; rename it.", title(reference), name)
			return true
		}
	}
	return false
}

func (r *rewriter) key(e *hclsyntax.ObjectConsKeyExpr) {
	name, isBare := e.Wrapped.(*hclsyntax.ScopeTraversalExpr)
	switch {
	case isBare && len(name.Traversal) > 1 && r.isLocal(name.Traversal):
		r.set.fail(name.SrcRange, "Ambiguous key", "To take a key from a local, put it in parentheses: (%s) = ...", title(name.Traversal))
	case isBare:
	case r.visit(&e.Wrapped) && hcl.ExprAsKeyword(e.Wrapped) != "":
		// HCL would take a lone variable for the key's own text.
		e.Wrapped = &hclsyntax.ParenthesesExpr{Expression: e.Wrapped, SrcRange: e.Wrapped.Range()}
	}
}

// template makes one text of the template and the locals in it, as the parser would have.
func (r *rewriter) template(e *hclsyntax.TemplateExpr) {
	var parts []hclsyntax.Expression
	changed := false
	for _, part := range e.Parts {
		if r.visit(&part) {
			changed = true
			parts = append(parts, piecesOf(part)...)
		} else {
			parts = append(parts, part)
		}
	}
	if changed {
		e.Parts = joinLiterals(parts)
	}
}
