package locals

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	// maxSize bounds all the uses of locals together, as metered bounds a file.
	maxSize = 1_000_000
	// bytesPerWord is how much of a text counts as one word.
	bytesPerWord = 64
)

// measure gives about how many words an expression has, and how deep it nests.
func measure(expr hclsyntax.Expression) (size, depth int) {
	var m measurer
	_ = hclsyntax.Walk(expr, &m) // the walker reports nothing
	return m.size, m.deepest
}

type measurer struct{ size, depth, deepest int }

func (m *measurer) Enter(node hclsyntax.Node) hcl.Diagnostics {
	m.size++
	m.depth++
	m.deepest = max(m.deepest, m.depth)
	switch e := node.(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String {
			m.size += len(e.Val.AsString()) / bytesPerWord
		}
	case *hclsyntax.ScopeTraversalExpr:
		m.size += len(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		m.size += len(e.Traversal)
	}
	return nil
}

func (m *measurer) Exit(hclsyntax.Node) hcl.Diagnostics {
	m.depth--
	return nil
}
