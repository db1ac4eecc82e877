package metered

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Origin is the Extra of a diagnostic from a call or from within a loop. It knows
// what the diagnostic's expression may not show: HCL gives the variables of a loop
// over a secret no mark, and a template file may read a secret by itself.
type Origin struct {
	// Sensitive is set if the call, or a loop around it, has met a marked value.
	Sensitive bool
	extra     any
}

// UnwrapDiagnosticExtra is for hcl.DiagnosticExtra.
func (o Origin) UnwrapDiagnosticExtra() any { return o.extra }

func noteLoop(diags hcl.Diagnostics, sensitive bool) {
	for _, diag := range diags {
		inner, _ := hcl.DiagnosticExtra[Origin](diag)
		diag.Extra = Origin{Sensitive: sensitive || inner.Sensitive, extra: diag.Extra}
	}
}

// noteCall passes over the diagnostics of the calls among its arguments.
func noteCall(diags hcl.Diagnostics, sensitive bool) {
	for _, diag := range diags {
		if _, isOwn := diag.Extra.(hclsyntax.FunctionCallDiagExtra); isOwn {
			diag.Extra = Origin{Sensitive: sensitive, extra: diag.Extra}
		}
	}
}
