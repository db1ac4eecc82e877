package funcs

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// try is tryfunc.TryFunc, which evaluates its arguments twice, and turns their
// errors into one text in which no secret could be found again.
func try() function.Function {
	expressions := param("expressions", customdecode.ExpressionClosureType)
	return define(func(args []cty.Value) (cty.Value, error) {
		if len(args) == 0 {
			return cty.NilVal, errors.New("at least one argument is required")
		}
		var failures hcl.Diagnostics
		for _, arg := range args {
			value, diags := customdecode.ExpressionClosureFromVal(arg).Value()
			switch {
			case diags.HasErrors():
				failures = append(failures, diags...)
			case value.IsWhollyKnown():
				return value, nil
			default:
				// Once it is known it may still fail.
				return cty.DynamicVal, nil
			}
		}
		return cty.NilVal, failures
	}, &expressions)
}
