package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/metered"
	"github.com/muster/muster/inventory/rules"
)

func TestAnErrorNearASecretNamesItsCause(t *testing.T) {
	t.Setenv("RULES_DIR", "/CANARY")
	files := map[string]string{"var.tpl": "\n${file(v)}", "env.tpl": `${file(env("RULES_DIR"))}`, "dir.tpl": `${env("RULES_DIR")}`, "typo.tpl": "${tpyo}"}
	outputs := object{"secret": "CANARY-a CANARY-b", "secret_map": object{"CANARY": 1}, "plain": "missing"}
	const missing = "open (sensitive): no such file or directory"
	for expr, want := range map[string]string{
		`file("${env("RULES_DIR")}/ssh_key")`:                                       `"file" failed: open (sensitive)/ssh_key: no such file or directory.`,
		`file("${env("RULES_UNSET")}/no_key")`:                                      "no such file or directory; the environment variable RULES_UNSET is not set",
		`[for v in split(" ", output.secret) : file(v)]`:                            missing,
		`[for k, v in output.secret_map : [for w in [k] : file(w)]]`:                missing,
		`[for v in split(" ", output.secret) : try(file(v), v.a)]`:                  missing,
		`jinja("%{ for k, v in output.secret_map }${file(k)}%{ endfor }")`:          missing,
		`templatefile("var.tpl", { v = output.secret })`:                            "line 2 of the file: Error in function call: Call to function \"file\" failed: " + missing,
		`templatefile("env.tpl", {})`:                                               missing,
		`file(templatefile("dir.tpl", {}))`:                                         missing,
		`templatefile("typo.tpl", { v = output.secret })`:                           `no variable named "tpyo"`,
		`tonumber([output.secret]...)`:                                              "to number",
		`{ for v in split("-", "${output.secret}-CANARY") : substr(v, 0, 6) => 1 }`: "produced the key (sensitive) in",
		`true ? output.secret_map : { a = [], b = 1 }`:                              "includes object attribute (sensitive)",
		`lookup(output.secret_map, "port")`:                                         `there is no key "port"`,
		`lookup({}, output.secret)`:                                                 "there is no key (sensitive)",
		`jsondecode(output.secret)`:                                                 "not valid JSON",
		`regex("[0-9]", output.secret)`:                                             "did not match",
		`upper(output.secret_map)`:                                                  "string required",
		// What is not sensitive is still shown.
		`[for v in [output.plain] : tonumber(v)]`:   `cannot convert "missing" to number`,
		`[output.secret, tonumber(output.plain)]`:   `cannot convert "missing" to number`,
		`join(output.secret, [file(output.plain)])`: "missing: no such file",
	} {
		message := setup{block: variable(expr), files: files, states: states(stateOf(fleet(), outputs))}.fails(t, "muster.hcl:2: ", want)
		if strings.Contains(message, "CANARY") {
			t.Errorf("%s: %s", expr, message)
		}
	}
}

// The secrets are made of characters that no message has by itself.
func TestNoFunctionQuotesASecret(t *testing.T) {
	text := cty.StringVal
	var secrets []cty.Value
	for _, secret := range []string{
		"Ž", "Q", `"Q\`, "(Ž", "/(Q/", "(?P<Q>a)(b)", "%Q", "%Ž", "%77d", "*Q", "Q: 1\nQ: 2", "!!int Q", "? [Q]\n: 1", `{"Q": Q}`, `["\Q"]`, "Q,Q\n1,2",
		"77.77.77.76/30", "7777-77-77T77:77:77Z", "2020-01-01T00:00:00ZQ", "77Q", "~Q/Ž", "Q\x00",
	} {
		secrets = append(secrets, text(secret))
	}
	secrets = append(secrets, cty.NumberIntVal(777), cty.NumberFloatVal(-77.5), cty.TupleVal([]cty.Value{text("Q"), cty.EmptyObjectVal}),
		cty.ObjectVal(map[string]cty.Value{"Ž": cty.EmptyTupleVal, "Q": text("Q")}))
	ctx := &hcl.EvalContext{Functions: rules.Functions(t.TempDir())}
	failures := 0
	for name := range ctx.Functions {
		for _, args := range []string{"v", "v, v", "v, v, v", "v, 99", "v, 1, 99", "v, {}", `"a", v`, `"%d", v`, `"a", v, "a"`, `"2020-01-01T00:00:00Z", v`, `v, "2020-01-01T00:00:00Z"`} {
			for _, form := range []string{"%s(%s)", "[for v in list : %s(%s)]"} {
				source := fmt.Sprintf(form, name, args)
				expr := metered.New(parse(t, source))
				for _, secret := range secrets {
					ctx.Variables = map[string]cty.Value{"v": secret.Mark(rules.Sensitive), "list": cty.TupleVal([]cty.Value{secret}).Mark(rules.Sensitive)}
					_, diags := expr.Value(ctx)
					if err := rules.Describe(diags, nil); err != nil {
						failures++
						if strings.ContainsAny(err.Error(), "ŽžQ") || strings.Contains(strings.ReplaceAll(err.Error(), "9223372036854775", ""), "77") {
							t.Errorf("%s with %#v: %v", source, secret, err)
						}
					}
				}
			}
		}
	}
	if failures == 0 {
		t.Error("no call failed")
	}
}
