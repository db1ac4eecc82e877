package rules_test

import (
	"strings"
	"testing"
)

func variable(expr string) string { return "group \"all\" {\n  vars = { x = " + expr + " }\n}" }

func TestAFunctionThatWouldBlowUpIsNotCalled(t *testing.T) {
	const steps, digits, levels = "limit of 30000000 steps", "limit of 4300 digits", "limit of 1000 levels"
	const million = `format("%1000000s", "")`
	aliases := "a0: &a0 [x]\n"
	for _, n := range []string{"10", "21", "32", "43", "54", "65", "76", "87"} {
		aliases += "a" + n[:1] + ": &a" + n[:1] + " [" + strings.Repeat("*a"+n[1:]+", ", 10) + "]\n"
	}
	files := map[string]string{
		"deep": strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "aliases": aliases,
		"deep.tpl": "${" + strings.Repeat("(", 2000),
		"wide.tpl": `${format("%600000000s", "")}`,
	}
	for expr, want := range map[string]string{
		`setproduct(range(1000), range(1000), range(1000))`:     steps,
		`setproduct([for i in range(3) : range(1000)]...)`:      steps,
		`try(indent("2000000000", "a\nb"), 1)`:                  steps,
		`format("%2000000000s", "")`:                            steps,
		`formatlist("%.2000000f", range(1000))`:                 steps,
		`join(` + million + `, range(1000))`:                    steps,
		`replace(` + million + `, " ", ` + million + `)`:        steps,
		`replace(format("%9999s", ""), "/ /", ` + million + `)`: steps,
		`split("", format("%9000000s", ""))`:                    steps,
		`yamldecode(file("aliases"))`:                           steps,
		`try(templatefile("wide.tpl", {}), 1)`:                  steps,
		`try(jinja("${format("%600000000s", workspace)}"), 1)`:  steps,
		`jsondecode(file("deep"))`:                              levels,
		`yamldecode(file("deep"))`:                              levels,
		`templatefile("deep.tpl", {})`:                          levels,
		`"a${1e4000 * 1e4000}"`:                                 digits,
		`"a${"1e99999999" + 1}"`:                                digits,
		`tonumber("1e-99999999")`:                               digits,
		`format("%s %d", "a", "1e99999999")`:                    digits,
		`jsondecode("[1e99999999]")`:                            digits,
		`parseint(replace(` + million + `, " ", "1"), 10)`:      digits,
		`log(-1, 2)`:  `"log" failed: the result is not a number.`,
		`(1 / 0) % 2`: "the result is not a number.",
	} {
		if message := (setup{block: variable(expr), files: files}).fails(t, "muster.hcl:2: ", want); len(message) > 300 {
			t.Errorf("%s: the message is long: %s", expr, message)
		}
	}
}

func TestABaseOfTooManyHostsOrItemsIsRefused(t *testing.T) {
	for base, want := range map[string]string{
		"[g]\na[0:99999]\nb[0:99999]\nc[0:99999]\nd\n":             "base:5: the inventory has more hosts or groups than the limit of 300000",
		"all:\n  vars:\n    a: [" + strings.Repeat(",", 3_000_000): "more keys and values than the limit of 3000000",
	} {
		setup{block: `base = "base"`, files: map[string]string{"base": base}}.fails(t, want)
	}
}
