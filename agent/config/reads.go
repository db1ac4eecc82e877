package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/metered"
)

// ReadsFiles reports whether the inventory or a step's definition may change when
// some local file does: by a base inventory, or by a function such as file().
func (p *Pipeline) ReadsFiles() bool {
	for _, block := range p.file.Blocks {
		if block.Type != "step" && block.Type != "inventory" {
			continue
		}
		if block.Body.Attributes["base"] != nil || len(fileCalls(block.Body)) > 0 {
			return true
		}
	}
	return false
}

func fileCalls(body *hclsyntax.Body) (calls []*hclsyntax.FunctionCallExpr) {
	// The visitor reports no problem.
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall && strings.Contains(call.Name, "file") {
			calls = append(calls, call)
		}
		return nil
	})
	return calls
}

// ReadFile is one that a function such as templatefile() is given.
type ReadFile struct {
	// Path is absolute.
	Path string
	// MayBeOwn is set if another workspace may read another.
	MayBeOwn bool
}

// ReadFiles leaves out those whose name depends on the host or on a loop.
func (s *Stage) ReadFiles(scope *Scope) (files []ReadFile) {
	for _, call := range fileCalls(s.node.Body) {
		if len(call.Args) == 0 {
			continue
		}
		name := call.Args[0]
		if path, known := plainText(name, scope.context(nil, name)); known {
			files = append(files, ReadFile{Path: localPath(s.dir, path), MayBeOwn: len(name.Variables()) > 0})
		}
	}
	return files
}

// plainText reports false for all but a string that is known and no secret.
func plainText(expr hcl.Expression, ctx *hcl.EvalContext) (string, bool) {
	value, diags := metered.Value(expr, ctx)
	if diags.HasErrors() || value.IsMarked() || !value.IsKnown() || value.IsNull() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}
