package metered

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func parse(t *testing.T, source string) hclsyntax.Expression {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source), "expr", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("%s: %v", source, diags)
	}
	return expr
}

func scope() *hcl.EvalContext {
	var hosts []cty.Value
	byName := map[string]cty.Value{}
	for i := range 2000 {
		name := fmt.Sprint("h", i)
		byName[name] = cty.NumberIntVal(int64(i))
		hosts = append(hosts, cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name), "ports": cty.TupleVal([]cty.Value{cty.Zero})}))
	}
	return &hcl.EvalContext{
		Variables: map[string]cty.Value{
			"hosts": cty.ListVal(hosts), "few": cty.ListVal(hosts[:70]), "by_name": cty.ObjectVal(byName),
			"secret": cty.StringVal("a b").Mark("m"), "pin": cty.NumberIntVal(7).Mark("m"), "later": cty.DynamicVal,
		},
		Functions: map[string]function.Function{
			"range": stdlib.RangeFunc, "join": stdlib.JoinFunc, "split": stdlib.SplitFunc, "format": stdlib.FormatFunc,
			"sort": stdlib.SortFunc, "length": stdlib.LengthFunc, "try": tryfunc.TryFunc, "can": tryfunc.CanFunc,
			"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		},
	}
}

// Digests are made of these values, so the smallest difference would start runs.
func TestValuesAndErrorsAreThoseOfHCL(t *testing.T) {
	ctx := scope()
	for _, source := range []string{
		`1`, `"a"`, `null`, `-pin`, `!true`, `1 + "2" * 3`, `(few[0]).name`, `few[pin - 6]["name"]`, `few[*].ports[*]`, `few.*.name`,
		`few[*].ports[length(few[*].name) - 70]`, `later[*].a`, `true || few.nope`, `false ? few.nope : 1`, `later ? [1] : [2, 3]`,
		`"${1}"`, `"a${0}${-0}${-1}${1.5}${1e3}${1e30}${9007199254740993}${pin}${true}"`, `"a${later}b"`, `"${null}a"`,
		`{ a = 1, "b" = 2, (few[0].name) = 3, 4 = 5, null = 6, true = 7, "${pin}x" = 8 }`, `{ a.b = 1 }`,
		`[for i, h in few : "${i}${h.name}" if i % 2 == 0]`, `{ for h in few : length(h.ports) => h.name... }`,
		`[for v in split(" ", secret) : v]`, `[for v in later : v]`, `[for v in [1] : v if later]`, `{ for v in [1, 1] : v => v }`,
		`false ? [for h in few : h.nope] : [1]`, `"%{ for h in few }${h.name}%{ if true },%{ endif }%{ endfor }"`,
		`join(",", [for h in few : h.name])`, `join(",", [for h in few : secret])`, `join(",", [for i, h in few : i])`,
		`sort([for h in few : h.name])`, `toset([for h in few : h])`, `tolist([for h in few : later])`, `toset([for h in few : secret])`,
		`tolist([for h in few : "a${later}"])`, `join([",", ["a", "b"]]...)`, `format("%5s %[1]q %%", "12e45678")`, `format()`, `join(1)`,
		`try(few.nope, 2)`, `can(nope)`, `split(null, 1)`,
	} {
		expr := parse(t, source)
		want, wantDiags := expr.Value(ctx)
		got, diags := Value(expr, ctx)
		if !got.RawEquals(want) || len(diags) != len(wantDiags) || diags.Error() != wantDiags.Error() {
			t.Errorf("%s\n got %#v, %v\nwant %#v, %v", source, got, diags, want, wantDiags)
		}
	}
}

func TestWorkIsLimited(t *testing.T) {
	const square = `[for a in range(1000) : [for b in range(1000) : 1]]`
	doubling := func(twice string) string {
		return `[for a in ["text"] : ` + strings.Repeat(`[for a in [`+twice+`] : `, 60) + `1` + strings.Repeat(`]`, 61)
	}
	ctx := scope()
	for source, passes := range map[string]bool{
		square:                                   false,
		`try(` + square + `, 1)`:                 false,
		`can([for h in hosts : ` + square + `])`: false,
		doubling(`[a, a]`):                       false,
		doubling(`"${a}${a}"`):                   false,
		`[for a in hosts : [for b in hosts : 1 if false]]`: false,
		`[for a in hosts : length(hosts)]`:                 false,
		`[for a in hosts : hosts[*].name]`:                 false,
		// One pass takes more than this test's limit, and is not counted.
		`[for h in hosts : { a = join("-", [h.name, by_name[h.name], hosts[0].name]) }]`: true,
	} {
		e := prepare(parse(t, source), &meter{limit: 100_000})
		for range 2 {
			_, diags := e.Value(ctx)
			if passes == diags.HasErrors() || !passes && !strings.Contains(diags.Error(), "limit of 100000 steps") {
				t.Errorf("%.80s: %v", source, diags)
			}
		}
	}
}

func TestALoopReportsOnlyItsFirstErrors(t *testing.T) {
	if _, diags := Value(parse(t, `[for h in hosts : h.nope]`), scope()); len(diags) != mostFailures || diags[0].Summary != "Unsupported attribute" {
		t.Errorf("got %v", diags)
	}
}
