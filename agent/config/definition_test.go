package config_test

import (
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

// definition is that of a step with the value in its environment.
func definition(t *testing.T, value string, state *lab.State, host string, inRun bool) string {
	t.Helper()
	p := load(t, `step "s" {
  type    = "bash"
  hosts   = "all"
  content = "true"
  options {
    environment_variables = `+value+`
  }
}`)
	built := build(t, p, state.JSON())
	var results config.Results
	if inRun {
		results = config.Results{"s": {Result: "fresh"}}
		built.Inventory.Groups = append(built.Inventory.Groups, &inventory.Group{Name: inventory.Added, Hosts: []string{"n1"}})
	}
	text, err := p.Step("s").Definition(config.NewScope(built, built.Inventory, results), built.Inventory.Host(host))
	lab.Must(t, err)
	return string(text)
}

func TestDefinitionIgnoresLayout(t *testing.T) {
	for one, other := range map[string]string{
		`{ A = "x", B = "y" }`:                        "{\n# why\n\"B\" : \"y\"\nA = lower(\"X\")\n}",
		`{ A = "example.test" }`:                      `{ A = output.domain }`,
		`{ A = upper(step.s.result), B = host.name }`: "{ B = (host[\"name\"]), A = upper(\n/* why */ step.s.result,\n) }",
	} {
		equal(t, one, definition(t, one, fleet(), "", false), definition(t, other, fleet(), "", false))
	}
}

func TestDefinitionIgnoresResultsAndTheRunsGroups(t *testing.T) {
	const value = `{ A = try(step.s.result, ""), B = join(",", group.muster_added[*].name), C = length(group.muster_added) }`
	equal(t, "definition", definition(t, value, fleet(), "", true), definition(t, value, fleet(), "", false))
}

func TestDefinitionTellsEveryEditApart(t *testing.T) {
	seen := map[string]string{}
	for _, value := range []string{
		`"x"`, `"y"`, `step.s.result`, `step.s.structured_result`, `"a${step.s.result}"`, `"b${step.s.result}"`,
		`upper(step.s.result)`, `lower(step.s.result)`, `step.s.result + 1`, `step.s.result - 1`, `step.s.result + 2`,
		`step.s.structured_result[0]`, `step.s.structured_result[1]`, `step.s.result == "" ? "a" : "b"`, `step.s.result == "" ? "b" : "a"`,
		`join("", [for h in group.muster_added : h.name])`, `join("", [for h in group.muster_added : h.address])`,
		`join("", group.muster_added[*].name)`, `join("", group.muster_added[*].address)`, `host.name`, `host.zone`, `output.missing`,
	} {
		text := definition(t, "{ A = "+value+" }", fleet(), "", false)
		if earlier, ok := seen[text]; ok {
			t.Errorf("%s and %s have the same definition", earlier, value)
		}
		seen[text] = value
	}
}

func TestDefinitionFollowsTheState(t *testing.T) {
	rotated := fleet()
	rotated.Secrets["password"] = "another"
	for _, value := range []string{`{ A = output.password }`, `{ A = "${step.s.result}:${output.password}" }`} {
		if definition(t, value, fleet(), "", false) == definition(t, value, rotated, "", false) {
			t.Errorf("%s: a new password left the definition as it was", value)
		}
	}
	if value := `{ A = host.address }`; definition(t, value, fleet(), "m1", false) == definition(t, value, fleet(), "n1", false) {
		t.Error("two hosts have the same definition")
	}
}
