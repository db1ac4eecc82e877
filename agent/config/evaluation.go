package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// evaluation is one pass over some blocks. It collects problems rather than
// stopping at the first, and notes the secrets that it meets.
//
// Loading and running share the code that reads a block. Loading is a
// rehearsal, in which the state is unknown, so it finds each mistake that does
// not depend on the state.
type evaluation struct {
	ctx  *hcl.EvalContext
	dir  string
	host *inventory.Host
	// rehearsal makes an unknown value count as left out, not as an error.
	rehearsal bool

	// unknowns counts the values that the rehearsal passed over.
	unknowns int
	diags    hcl.Diagnostics
	secrets  []string
}

func (e *evaluation) reader(body *hclsyntax.Body) reader {
	return reader{e, &hclsyntax.Block{Body: body}}
}

func (e *evaluation) fail(at hcl.Range, summary, format string, args ...any) {
	e.diags = append(e.diags, problem(at, summary, format, args...))
}

func (e *evaluation) err() error {
	if e.diags.HasErrors() {
		return newError(e.diags, e.host)
	}
	return nil
}

// evaluate gives a value as in inventory.Vars, or nil for null, for an unknown
// value and after a problem.
func (e *evaluation) evaluate(attribute *hclsyntax.Attribute) any {
	value, diags := attribute.Expr.Value(e.ctx)
	if diags.HasErrors() {
		e.diags = append(e.diags, e.explainMissingResults(diags)...)
		return nil
	}
	if !value.IsWhollyKnown() {
		e.unknowns++
		if e.rehearsal {
			return nil
		}
		if reference := firstReference("host", attribute.Expr); reference != nil && e.host == nil {
			e.fail(reference.SourceRange(), "No host here", "%s uses host, but this runs on none. Aim it at some with hosts.", attribute.Name)
		} else {
			e.fail(attribute.Expr.Range(), "Value not known yet", "%s depends on a value that does not exist yet.", attribute.Name)
		}
		return nil
	}
	converted, err := rules.ToVar(value)
	if err != nil {
		e.fail(attribute.Expr.Range(), "Invalid value", "%s: %v.", attribute.Name, err)
		return nil
	}
	if value.ContainsMarked() {
		e.noteSecrets(converted, false)
		e.noteSecretParts(attribute.Expr)
	}
	return converted
}

// explainMissingResults rewords HCL's complaint about a step that has not run.
func (e *evaluation) explainMissingResults(diags hcl.Diagnostics) hcl.Diagnostics {
	for i, diag := range diags {
		expr, ok := diag.Expression.(*hclsyntax.ScopeTraversalExpr)
		if !ok {
			continue
		}
		name, named := nameAt(expr.Traversal, 1)
		if expr.Traversal.RootName() != "step" || !named {
			continue
		}
		if _, missing := expr.Traversal[:2].TraverseAbs(e.ctx); missing.HasErrors() {
			diags[i] = problem(expr.Range(), "No result yet",
				"Step %q has not passed, so it has no result. Have it run first, or give a fallback with try(..., \"\").", name)
		}
	}
	return diags
}

func (e *evaluation) noteSecrets(value any, sensitive bool) {
	inventory.MapLeaves(value, func(leaf any) any {
		switch leaf := leaf.(type) {
		case inventory.Secret:
			e.noteSecrets(leaf.Value, true)
		case string:
			if sensitive && leaf != "" && !slices.Contains(e.secrets, leaf) {
				e.secrets = append(e.secrets, leaf)
			}
		}
		return nil
	})
}

// noteSecretParts finds the password in "user:${env("PASSWORD")}", which a
// script may well print without the rest.
func (e *evaluation) noteSecretParts(expr hclsyntax.Expression) {
	for _, part := range partsOf(expr) {
		value, diags := part.Value(e.ctx)
		if !diags.HasErrors() && !value.ContainsMarked() {
			continue
		}
		if !diags.HasErrors() && value.IsWhollyKnown() {
			if converted, err := rules.ToVar(value); err == nil {
				e.noteSecrets(converted, false)
			}
		}
		e.noteSecretParts(part)
	}
}

// partsOf lists the expressions that stand directly inside another.
func partsOf(expr hclsyntax.Expression) []hclsyntax.Expression {
	var walker partWalker
	_ = hclsyntax.Walk(expr, &walker)
	return walker.parts
}

type partWalker struct {
	depth int
	parts []hclsyntax.Expression
}

func (w *partWalker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if expr, ok := node.(hclsyntax.Expression); ok {
		if w.depth++; w.depth == 2 {
			w.parts = append(w.parts, expr)
		}
	}
	return nil
}

func (w *partWalker) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if _, ok := node.(hclsyntax.Expression); ok {
		w.depth--
	}
	return nil
}
