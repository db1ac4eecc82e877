package funcs

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Functions that only a guarded expression calls. No operator can spell them.
const (
	protectName = "(interpolation)"
	encodeName  = "(jsonencode)"
	yamlName    = "(yamlencode)"
	spreadName  = "(for)"
)

// guard returns a copy of expr in which every piece of text that the operator
// did not write passes through the shield on its way to the result. It goes by
// syntax alone: it looks into the constructs that only put texts side by side,
// and takes the value of any other for data.
func guard(expr hclsyntax.Expression, trusted []string) hclsyntax.Expression {
	each := func(exprs []hclsyntax.Expression) []hclsyntax.Expression {
		guarded := make([]hclsyntax.Expression, len(exprs))
		for i, expr := range exprs {
			guarded[i] = guard(expr, trusted)
		}
		return guarded
	}
	if len(expr.Variables()) == 0 && !Calls(expr, "env", "sensitive", "jinja") {
		return expr
	}
	if isTrusted(expr, trusted) {
		return expr
	}
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return guard(e.Expression, trusted)
	case *hclsyntax.TemplateWrapExpr:
		return guard(e.Wrapped, trusted)
	case *hclsyntax.TemplateExpr:
		return &hclsyntax.TemplateExpr{Parts: each(e.Parts), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: guard(e.Tuple, trusted)}
	case *hclsyntax.TupleConsExpr:
		return &hclsyntax.TupleConsExpr{Exprs: each(e.Exprs), SrcRange: e.SrcRange, OpenRange: e.OpenRange}
	case *hclsyntax.ConditionalExpr:
		guarded := *e
		guarded.TrueResult = guard(e.TrueResult, trusted)
		guarded.FalseResult = guard(e.FalseResult, trusted)
		return &guarded
	case *hclsyntax.ForExpr:
		if e.KeyExpr == nil {
			guarded := *e
			guarded.CollExpr = call(spreadName, e.CollExpr)
			guarded.ValExpr = guard(e.ValExpr, trusted)
			return &guarded
		}
	case *hclsyntax.FunctionCallExpr:
		switch e.Name {
		case "chomp", "compact", "concat", "distinct", "flatten", "format", "formatlist", "indent", "join", "reverse":
			guarded := *e
			guarded.Args = each(e.Args)
			return &guarded
		case "jsonencode":
			if len(e.Args) == 1 && !e.ExpandFinal {
				return call(encodeName, e.Args[0])
			}
		case "yamlencode":
			if len(e.Args) == 1 && !e.ExpandFinal {
				return call(yamlName, e.Args[0])
			}
		case "trimspace":
			if len(e.Args) == 1 && isTrusted(e.Args[0], trusted) {
				return e
			}
		}
	}
	return call(protectName, expr)
}

func isTrusted(expr hclsyntax.Expression, trusted []string) bool {
	variable, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	return ok && slices.Contains(trusted, variable.Traversal.RootName())
}

func call(name string, arg hclsyntax.Expression) hclsyntax.Expression {
	at := arg.Range()
	return &hclsyntax.FunctionCallExpr{
		Name: name, Args: []hclsyntax.Expression{arg},
		NameRange: at, OpenParenRange: at, CloseParenRange: at,
	}
}

// Calls reports whether expr calls one of the functions.
func Calls(expr hclsyntax.Expression, names ...string) (found bool) {
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && slices.Contains(names, call.Name) {
			found = true
		}
		return nil
	})
	return found
}
