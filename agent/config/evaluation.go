package config

import (
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

type reader = attr.Reader

// newEvaluation prepares to evaluate the expressions of a file in dir.
//
// Loading and running share the code that reads a block. Loading allows unknown
// values and makes the state one, so it finds each mistake that does not depend
// on the state.
func newEvaluation(ctx *hcl.EvalContext, dir string) *attr.Evaluation {
	resolve := func(path string) (string, error) { return localPath(dir, path), nil }
	return &attr.Evaluation{Context: ctx, ToVar: rules.ToVar, Resolve: resolve}
}

func localPath(dir, path string) string {
	path, _ = homedir.Expand(path) // with no home folder, "~" is an ordinary name
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// errorOf gives the problems that a reader has met as an *Error, or nil. The
// host, if any, is the one that the expressions were evaluated for.
func errorOf(r reader, host *inventory.Host) error {
	if !r.Eval.Problems.HasErrors() {
		return nil
	}
	var diags hcl.Diagnostics
	for _, diag := range r.Eval.Problems {
		diag = explainMissingResult(diag, r.Eval.Context)
		if host == nil {
			diag = explainMissingHost(diag)
		}
		diags = append(diags, diag)
	}
	return newError(diags, host)
}

// explainMissingHost rewords the problem of a value that is unknown because it
// uses `host`.
func explainMissingHost(diag *hcl.Diagnostic) *hcl.Diagnostic {
	unknown, ok := hcl.DiagnosticExtra[attr.Unknown](diag)
	if !ok {
		return diag
	}
	reference := firstReference("host", unknown.Attribute.Expr)
	if reference == nil {
		return diag
	}
	return attr.Problem(reference.SourceRange(), "No host here", "%s uses host, but this runs on none. Aim it at some with hosts.", unknown.Attribute.Name)
}

// explainMissingResult rewords HCL's complaint about a step that has not run.
func explainMissingResult(diag *hcl.Diagnostic, ctx *hcl.EvalContext) *hcl.Diagnostic {
	expr, ok := diag.Expression.(*hclsyntax.ScopeTraversalExpr)
	if !ok {
		return diag
	}
	name, named := nameAt(expr.Traversal, 1)
	if expr.Traversal.RootName() != "step" || !named {
		return diag
	}
	if _, missing := expr.Traversal[:2].TraverseAbs(ctx); !missing.HasErrors() {
		return diag
	}
	return attr.Problem(expr.Range(), "No result yet",
		"Step %q has not passed, or its result repeated a secret and was not kept. Have it run first, or give a fallback with try(..., \"\").", name)
}
