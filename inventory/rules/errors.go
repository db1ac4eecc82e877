package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// Error is a mistake in the configuration, as opposed to a fault of the state.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

func mistake(at hcl.Range, summary, detail string) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at}
}

// Describe turns the errors among diags into an *Error, or nil if there is
// none. It gives the file and line, names the host if there is one, and quotes
// no sensitive value.
//
// Deprecated: This is for muster's own use. config.Load describes its errors.
func Describe(diags hcl.Diagnostics, host *inventory.Host) error {
	const most = 5
	var lines []string
	for _, diag := range diags {
		if diag.Severity != hcl.DiagError || len(lines) == most {
			continue
		}
		detail := safeDetail(diag, false)
		// A loop makes the same mistake on every turn.
		if line := locate(diag.Subject, host) + inventory.Printable(diag.Summary+": "+detail+missingKeyHint(diag)); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return &Error{strings.Join(lines, "\n")}
}

// failAt is the *Error for a value that cannot be used.
func failAt(at hcl.Range, host *inventory.Host, format string, args ...any) error {
	return &Error{locate(&at, host) + fmt.Sprintf(format, args...)}
}

func locate(at *hcl.Range, host *inventory.Host) (prefix string) {
	if at != nil {
		prefix = place(*at) + ": "
	}
	if host != nil {
		prefix += "for host " + label(host) + ": "
	}
	return prefix
}

func place(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }

// label names a host in a message.
func label(host *inventory.Host) string {
	if host.Resource == "" || host.Name == "" {
		return inventory.Printable(cmp.Or(host.Name, host.Resource))
	}
	return inventory.Printable(host.Name + " (" + host.Resource + ")")
}

// missingKeyHint names the traversal that failed, where HCL speaks only of
// "this object", and says what to do about it.
func missingKeyHint(diag *hcl.Diagnostic) string {
	expr, ok := diag.Expression.(*hclsyntax.ScopeTraversalExpr)
	if !ok || len(expr.Traversal) < 2 || diag.Summary != "Unsupported attribute" && diag.Summary != "Missing map element" && diag.Summary != "Invalid index" {
		return ""
	}
	if _, diags := expr.Traversal[:2].TraverseAbs(diag.EvalContext); !diags.HasErrors() {
		return " If it may be missing, use try(…, null) or lookup()."
	}
	name := inventory.Printable(keyOf(expr.Traversal[1]))
	switch root := expr.Traversal.RootName(); root {
	case "output", "resource", "cluster":
		return fmt.Sprintf(" The state has no %s %q.", root, name) + unitsHint(diag.EvalContext)
	case "group", "source":
		return fmt.Sprintf(" There is no %s %q.", root, name)
	}
	return ""
}

// keyOf returns the name or the string key of a step in a traversal.
func keyOf(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		key, _ := funcs.ToVar(step.Key)
		text, _ := key.(string)
		return text
	}
	return ""
}
