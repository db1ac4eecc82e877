package attr_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/rules"
)

// readers gives both kinds of reader for a block with the one attribute x.
func readers(t *testing.T, expression string) []attr.Reader {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte("x = "+expression), "muster.hcl", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	attributes, _ := file.Body.JustAttributes()
	evaluation := func() *attr.Evaluation {
		ctx := &hcl.EvalContext{Functions: rules.Functions(""), Variables: map[string]cty.Value{"later": cty.DynamicVal}}
		return &attr.Evaluation{Context: ctx, ToVar: rules.ToVar}
	}
	return []attr.Reader{evaluation().File(file.Body.(*hclsyntax.Body)), evaluation().Attributes(attributes)}
}

func TestValuesAndProblems(t *testing.T) {
	duration := func(r attr.Reader) any { return r.Duration("x", time.Minute) }
	limit := func(r attr.Reader) any { return r.Limit("x", time.Minute) }
	flag := func(r attr.Reader) any { return r.Flag("x", false) }
	port := func(r attr.Reader) any { return r.Integer("x", 22, 1, 65535) }
	text := func(r attr.Reader) any { return r.Text("x") }
	key := func(r attr.Reader) any { return r.Key("x") }
	texts := func(r attr.Reader) any { return r.Texts("x") }
	choice := func(r attr.Reader) any { return r.Choice("x", "pin", "pin", "strict") }
	for _, c := range []struct {
		read       func(attr.Reader) any
		expression string
		want       any
		problem    string
	}{
		{duration, `"1h30m"`, 90 * time.Minute, ""},
		{duration, `"1.5d"`, 36 * time.Hour, ""},
		{duration, `1.5`, 1500 * time.Millisecond, ""},
		{duration, `0`, time.Duration(0), ""},
		{duration, `null`, time.Minute, ""},
		{duration, `"1h2d"`, time.Minute, "such as"},
		{duration, `"-1s"`, time.Minute, "such as"},
		{duration, `"999999d"`, time.Minute, "such as"},
		{limit, `0`, time.Minute, "longer than zero"},
		{flag, `"true"`, true, ""},
		{flag, `"1"`, true, ""},
		{flag, `"yes"`, false, "true or false"},
		{flag, `[true]`, false, "true or false"},
		{port, `"2222"`, 2222, ""},
		{port, `65536`, 22, "from 1 to 65535"},
		{text, `7`, "7", ""},
		{text, `"a\u0000"`, "", "NUL"},
		{text, `jinja("{{ a }}")`, "", "jinja()"},
		{text, `later`, "", "does not exist yet"},
		{key, `"a\u0000"`, "a\x00", ""},
		{texts, `"a"`, []string{"a"}, ""},
		{texts, `[]`, []string{}, ""},
		{texts, `["a", null]`, []string(nil), "null"},
		{choice, `"strickt"`, "pin", `Did you mean "strict"?`},
		{choice, `sensitive("hunter2")`, "pin", "x must be pin or strict."},
	} {
		for _, r := range readers(t, c.expression) {
			got := c.read(r)
			problems := r.Eval.Problems
			if !reflect.DeepEqual(got, c.want) || problems.HasErrors() != (c.problem != "") || !strings.Contains(problems.Error(), c.problem) {
				t.Errorf("%s: got %#v and %q, want %#v and %q", c.expression, got, problems.Error(), c.want, c.problem)
			}
		}
	}
}

func TestThePartsOfASecretAreSecrets(t *testing.T) {
	for _, r := range readers(t, `"user:${sensitive("hunter2")}"`) {
		r.Text("x")
		if want := []string{"user:hunter2", "hunter2"}; !reflect.DeepEqual(r.Eval.Secrets, want) {
			t.Errorf("got %q, want %q", r.Eval.Secrets, want)
		}
	}
}
