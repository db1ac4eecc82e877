package funcs

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func TestRegexAgreesWithTheLibrarys(t *testing.T) {
	values := []cty.Value{cty.UnknownVal(cty.String), cty.DynamicVal, cty.NullVal(cty.String), cty.StringVal("web").Mark(Sensitive)}
	for _, text := range []string{"", "web-17", "^web", "[0-9]+$", "(?i:WEB)", "(w)(x)?", "(?P<n>[0-9])", "(?P<n>w)(e)", "(", "é"} {
		values = append(values, cty.StringVal(text))
	}
	own := regex()
	for _, pattern := range values {
		for _, text := range values {
			got, gotErr := own.Call([]cty.Value{pattern, text})
			want, wantErr := stdlib.RegexFunc.Call([]cty.Value{pattern, text})
			if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || wantErr == nil && !got.RawEquals(want) {
				t.Errorf("regex(%#v, %#v) = %#v, %v; want %#v, %v", pattern, text, got, gotErr, want, wantErr)
			}
		}
	}
}
