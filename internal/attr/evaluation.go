// Package attr reads the attributes of HCL blocks as Go values. Every block of
// a configuration is read through it, so a duration, a flag or a list is spelt
// the same way everywhere.
package attr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
)

// Evaluation is one pass over some blocks. It collects all the problems, so
// that an operator can mend them at once, and the secrets that it meets.
type Evaluation struct {
	// Context is what the expressions see.
	Context *hcl.EvalContext
	// ToVar converts a value to the form of inventory.Vars. It is rules.ToVar.
	ToVar func(cty.Value) (any, error)
	// Resolve turns a path as written into the one to open. Reader.Path needs it.
	Resolve func(path string) (string, error)
	// AllowUnknown makes an unknown value read as left out, not as a problem.
	AllowUnknown bool

	// Problems are the mistakes found so far.
	Problems hcl.Diagnostics
	// Unknowns counts the values that were not known.
	Unknowns int
	// Secrets are the sensitive texts in the values read so far.
	Secrets []string
}

// Unknown is the Extra of the problem about a value that is not known, so that
// a caller who knows why can say so.
type Unknown struct{ Attribute *hcl.Attribute }

// Problem makes an error diagnostic.
func Problem(at hcl.Range, summary, format string, args ...any) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}
}

// evaluate gives nil for null, for an unknown value and after a problem.
func (e *Evaluation) evaluate(attribute *hcl.Attribute) any {
	value, diags := metered.Value(attribute.Expr, e.Context)
	if diags.HasErrors() {
		e.Problems = append(e.Problems, diags...)
		return nil
	}
	if expr, ok := attribute.Expr.(hclsyntax.Expression); ok && value.ContainsMarked() {
		// They are secret even if the whole is not known yet.
		defer e.addSecretParts(expr)
	}
	at := attribute.Expr.Range()
	if !value.IsWhollyKnown() {
		e.Unknowns++
		if !e.AllowUnknown {
			problem := Problem(at, "Value not known yet", "%s depends on a value that does not exist yet.", attribute.Name)
			problem.Extra = Unknown{attribute}
			e.Problems = append(e.Problems, problem)
		}
		return nil
	}
	converted, err := e.ToVar(value)
	if err != nil {
		e.Problems = append(e.Problems, Problem(at, "Invalid value", "%s: %v.", attribute.Name, err))
		return nil
	}
	if value.ContainsMarked() && !isScript(attribute.Expr, converted) {
		e.addSecrets(converted)
	}
	return converted
}

func (e *Evaluation) addSecrets(value any) {
	for _, text := range secret.Texts(value) {
		if !slices.Contains(e.Secrets, text) {
			e.Secrets = append(e.Secrets, text)
		}
	}
}

// isScript reports whether the value is lines that the operator wrote around some
// secrets. Only those are then secret, and not lines such as "done".
func isScript(expr hcl.Expression, value any) bool {
	_, isTemplate := expr.(*hclsyntax.TemplateExpr)
	text, _ := inventory.Reveal(value).(string)
	return isTemplate && strings.Contains(strings.TrimSpace(text), "\n")
}

// addSecretParts finds the password in "user:${env("PASSWORD")}", because a
// script may print it without the rest.
func (e *Evaluation) addSecretParts(expr hclsyntax.Expression) {
	for _, part := range Parts(expr) {
		value, diags := metered.Value(part, e.Context)
		if !diags.HasErrors() && !value.ContainsMarked() {
			continue
		}
		if !diags.HasErrors() && value.IsWhollyKnown() {
			if converted, err := e.ToVar(value); err == nil {
				e.addSecrets(converted)
			}
		}
		e.addSecretParts(part)
	}
}

// Parts lists the expressions that stand directly inside another.
func Parts(expr hclsyntax.Expression) []hclsyntax.Expression {
	var walker partWalker
	_ = hclsyntax.Walk(expr, &walker) // the walker reports nothing
	return walker.parts
}

type partWalker struct {
	depth int
	parts []hclsyntax.Expression
}

func (w *partWalker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if expr, ok := node.(hclsyntax.Expression); ok {
		w.depth++
		if w.depth == 2 {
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
