package funcs

import (
	"errors"
	"regexp"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// regex is stdlib.RegexFunc, which compiles its pattern twice in every call. This
// one remembers the last pattern, and answers by itself when that has no groups.
func regex() function.Function {
	var last atomic.Pointer[regexp.Regexp]
	plainPattern := func(pattern cty.Value) *regexp.Regexp {
		if !pattern.IsKnown() {
			return nil
		}
		compiled := last.Load()
		if compiled == nil || compiled.String() != pattern.AsString() {
			var err error
			compiled, err = regexp.Compile(pattern.AsString())
			if err != nil {
				return nil
			}
			last.Store(compiled)
		}
		if compiled.NumSubexp() > 0 {
			return nil
		}
		return compiled
	}
	return function.New(&function.Spec{
		Params:       stdlib.RegexFunc.Params(),
		RefineResult: func(b *cty.RefinementBuilder) *cty.RefinementBuilder { return b.NotNull() },
		Type: func(args []cty.Value) (cty.Type, error) {
			if plainPattern(args[0]) != nil {
				return cty.String, nil
			}
			return stdlib.RegexFunc.ReturnTypeForValues(args)
		},
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			compiled := plainPattern(args[0])
			text := args[1].AsString()
			if compiled == nil {
				return stdlib.RegexFunc.Call(args)
			}
			if match := compiled.FindStringIndex(text); match != nil {
				return cty.StringVal(text[match[0]:match[1]]), nil
			}
			return cty.NilVal, errors.New("pattern did not match any part of the given string")
		},
	})
}
