package rules

import (
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules/internal/funcs"
)

// safeDetail is a diagnostic's detail. Near a sensitive value it keeps the cause
// and leaves out every value, since any of them may be a piece of the secret.
// sensitive is set if that is known from outside.
func safeDetail(diag *hcl.Diagnostic, sensitive bool) string {
	if diag.Summary == metered.OverLimit {
		return diag.Detail
	}
	origin, hasOrigin := hcl.DiagnosticExtra[metered.Origin](diag)
	sensitive = sensitive || origin.Sensitive || touchesSecret(diag) || !hasOrigin && callInLoop(diag)
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok && call.FunctionCallError() != nil {
		if cause := causeOfCall(diag, call, sensitive); cause != "" {
			return fmt.Sprintf("Call to function %q failed: %s.", call.CalledFunctionName(), cause)
		}
	}
	if lead, _, panicked := strings.Cut(diag.Detail, "panic in function implementation"); panicked {
		return lead + "the result is not a number."
	}
	if sensitive {
		return withoutValues(diag)
	}
	return diag.Detail
}

// touchesSecret reports whether a diagnostic's expression shows that it reads a
// sensitive value.
func touchesSecret(diag *hcl.Diagnostic) bool {
	expr, ok := diag.Expression.(hclsyntax.Expression)
	if !ok || diag.EvalContext == nil {
		return false
	}
	// This is how HCL passes the items of `f(list...)`.
	if item, ok := expr.(*hclsyntax.LiteralValueExpr); ok {
		return item.Val.ContainsMarked()
	}
	if funcs.Calls(expr, "env", "sensitive") {
		return true
	}
	for _, traversal := range expr.Variables() {
		if value, diags := traversal.TraverseAbs(diag.EvalContext); !diags.HasErrors() && value.ContainsMarked() {
			return true
		}
	}
	return false
}

// callInLoop reports whether a function failed on a loop's variable. It is for
// what another program has evaluated, where no origin tells whether the loop's
// collection is sensitive.
func callInLoop(diag *hcl.Diagnostic) bool {
	if _, isCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); !isCall || diag.Expression == nil {
		return false
	}
	return slices.ContainsFunc(diag.Expression.Variables(), func(traversal hcl.Traversal) bool {
		return traversal.RootName() != "host" && !slices.Contains(stateRoots(), traversal.RootName())
	})
}

// causeOfCall words why a function failed, or is empty if its own words will do.
func causeOfCall(diag *hcl.Diagnostic, call hclsyntax.FunctionCallDiagExtra, sensitive bool) string {
	name := call.CalledFunctionName()
	err := call.FunctionCallError()
	if inner, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return innerCauses(name, inner, sensitive)
	}
	if panicked, ok := errors.AsType[function.PanicError](err); ok {
		if _, notANumber := panicked.Value.(big.ErrNaN); notANumber {
			return "the result is not a number"
		}
		return "it cannot work with these arguments"
	}
	if !sensitive {
		return ""
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Sprintf("%s %s: %v%s", failed.Op, maskedPath(diag.Expression), failed.Err, unsetHint(diag.Expression))
	}
	if failed, ok := errors.AsType[*textfile.Error](err); ok {
		return fmt.Sprintf("%s:%d: %v", maskedPath(diag.Expression), failed.Line, failed.Cause)
	}
	if cause := plainCause(name, err.Error()); cause != "" {
		return cause + "; the value is " + inventory.Masked
	}
	return ""
}

// plainCause stands for the errors that repeat their input outside double quotes.
func plainCause(function, message string) string {
	switch function {
	case "jsondecode", "yamldecode", "csvdecode":
		return "the text is not valid " + strings.ToUpper(strings.TrimSuffix(function, "decode"))
	case "regex", "regexall", "replace":
		if strings.Contains(message, "pattern:") || strings.Contains(message, "regexp") {
			return "the pattern is not a valid regular expression"
		}
	case "format", "formatlist":
		return "the format is not valid, or does not fit the number or the types of the values"
	case "formatdate":
		return "the format is not valid, or the time is not one such as 2006-01-02T15:04:05Z"
	case "timeadd":
		return "the time is not one such as 2006-01-02T15:04:05Z, or the duration not one such as 1h30m"
	case "parseint":
		return "the text is not a whole number in that base, or the base is not from 2 to 62"
	case "cidrhost", "cidrsubnet":
		if strings.Contains(message, "has room for") || strings.HasPrefix(message, "must be from") {
			return "the network has no room for that"
		}
	}
	return ""
}

// innerCauses is for the functions that evaluate expressions themselves.
func innerCauses(function string, diags hcl.Diagnostics, sensitive bool) string {
	const most = 3
	var causes []string
	for _, diag := range diags[:min(len(diags), most)] {
		cause := diag.Summary + ": " + strings.TrimSuffix(safeDetail(diag, sensitive)+missingKeyHint(diag), ".")
		switch {
		case diag.Subject == nil:
		case function == "templatefile" && sensitive:
			cause = fmt.Sprintf("line %d of the file: %s", diag.Subject.Start.Line, cause)
		default:
			cause = locate(diag.Subject, nil) + cause
		}
		causes = append(causes, cause)
	}
	if function == "try" {
		return "no expression succeeded: " + strings.Join(causes, "; ")
	}
	return strings.Join(causes, "; ")
}

// maskedPath is a call's first argument, with only the text that is written there.
func maskedPath(expr hcl.Expression) string {
	call, ok := hcl.UnwrapExpression(expr).(*hclsyntax.FunctionCallExpr)
	if !ok || len(call.Args) == 0 {
		return inventory.Masked
	}
	return maskedText(call.Args[0])
}

func maskedText(expr hcl.Expression) string {
	switch e := hcl.UnwrapExpression(expr).(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String {
			return e.Val.AsString()
		}
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range e.Parts {
			text.WriteString(maskedText(part))
		}
		return text.String()
	}
	return inventory.Masked
}

// unsetHint names the variables that env() was asked for in vain, since a masked
// path cannot show that a part of it is empty.
func unsetHint(expr hcl.Expression) (hint string) {
	visit(expr, func(node hclsyntax.Node) {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "env" && len(call.Args) == 1 {
			if name := maskedText(call.Args[0]); !strings.Contains(name, inventory.Masked) && os.Getenv(name) == "" {
				hint += "; the environment variable " + name + " is not set"
			}
		}
	})
	return hint
}

func visit(expr hcl.Expression, each func(hclsyntax.Node)) {
	if native, ok := expr.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			each(node)
			return nil
		})
	}
}

// withoutValues masks what a detail has in double quotes, which is where HCL and
// cty put a value, unless it is a name that the expression spells out.
func withoutValues(diag *hcl.Diagnostic) string {
	written := writtenNames(diag.Expression)
	var masked strings.Builder
	for rest := diag.Detail; ; {
		start := strings.IndexByte(rest, '"')
		if start < 0 {
			return masked.String() + rest
		}
		masked.WriteString(rest[:start])
		quoted, err := strconv.QuotedPrefix(rest[start:])
		if err != nil {
			return masked.String() + inventory.Masked
		}
		name, _ := strconv.Unquote(quoted)
		switch lead := masked.String(); {
		case written[name], lead == "Call to function ", lead == "Function ", lead == "Invalid value for ",
			strings.HasSuffix(lead, "only the strings "), strings.HasSuffix(lead, `only the strings "true" or `):
			masked.WriteString(quoted)
		default:
			masked.WriteString(inventory.Masked)
		}
		rest = rest[start+len(quoted):]
	}
}

func writtenNames(expr hcl.Expression) map[string]bool {
	names := map[string]bool{}
	visit(expr, func(node hclsyntax.Node) {
		var steps hcl.Traversal
		switch e := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			names[e.Traversal.RootName()] = true
			steps = e.Traversal[1:]
		case *hclsyntax.RelativeTraversalExpr:
			steps = e.Traversal
		case *hclsyntax.FunctionCallExpr:
			names[e.Name] = true
			if e.Name == "lookup" && len(e.Args) > 1 {
				names[maskedText(e.Args[1])] = true
			}
		}
		for _, step := range steps {
			names[keyOf(step)] = true
		}
	})
	return names
}
