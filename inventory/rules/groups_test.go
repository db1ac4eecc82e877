package rules_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestGroupBlocks(t *testing.T) {
	result := setup{block: `
		group "cluster" { children = ["masters", "edge"] }
		group "edge"    { where = lookup(host.tags, "Tier", "") == "edge" }
		group "masters" { where = contains(host.roles, "masters") && host.name != "m2" }
		group "rest"    { where = !contains(group.cluster[*].name, host.name) }
	`}.build(t)
	wantGroups(t, result.Inventory, map[string]string{"cluster": "m1 m3 n1", "etcd": "m1 m3", "rest": "gate i1 m2 n2"})
	equal(t, "warnings", result.Warnings, []string(nil))
}

func TestGroupBy(t *testing.T) {
	for expr, want := range map[string]map[string]string{
		`lookup(host.tags, "Env", null)`:           {"pre_1": "n1", "pro": "n2"},
		`["z_${host.zone}", host.roles]`:           {"z_eu_1a": "gate i1 m1 m2 m3 n1 n2", "nodes": "n1 n2"},
		`{ env = lookup(host.tags, "Env", null) }`: {"env_pre_1": "n1", "env_pro": "n2"},
		`{ tag = host.tags }`:                      {"tag_Tier_edge": "n1", "tag_Name_m1": "m1"},
		`["tags.Env", "type"]`:                     {"Env_pro": "n2", "type_aws_instance": "gate i1 m1 m2 m3 n1 n2"},
	} {
		t.Run(expr, func(t *testing.T) { wantGroups(t, setup{block: "group_by = " + expr}.build(t).Inventory, want) })
	}
	setup{block: `group_by = host.name == "m1" ? "a-b" : "a.b"`}.fails(t, `"a-b"`, `"a.b"`, `"a_b"`)
	result := setup{block: `group_by = host.name == "m1" ? "muster_removed" : null`}.build(t)
	equal(t, "the reserved group", result.Inventory.Group(inventory.Removed), (*inventory.Group)(nil))
}

func TestVariablesKeepTypeSensitivityAndOrigin(t *testing.T) {
	t.Setenv("RULES_TEST", "from-env")
	machines := fleet()
	machines[5].tags = object{"Note": "{{ 7 * 7 }}"}
	outputs := object{"big": json.Number("9007199254740993"), "version": "1.10", "secret": "s3cr3t"}
	result := setup{states: states(stateOf(machines, outputs)), block: `
		group "all" {
		  vars = {
		    big = output.big, version = output.version, half = 1 / 2, none = null, list = [true, "a"]
		    url   = "x:${output.secret}", nested = { open = 1, closed = output.secret }
		    env   = env("RULES_TEST"), shown = nonsensitive(env("RULES_TEST")), whole = output
		    count = length(group.masters), where = workspace
		  }
		}
		group "nodes" {
		  host_vars = {
		    note     = lookup(host.tags, "Note", null)
		    template = host.name == "n1" ? jinja("{{ a }}-${host.name}-${host.tags["Name"]}-${try(host.tags.Note, "")}") : "{{ plain }}"
		    password = host.attributes.password_data
		  }
		}`}.build(t)
	inv := result.Inventory
	equal(t, "all", inv.Group("all").Vars, inventory.Vars{
		"big": json.Number("9007199254740993"), "version": "1.10", "half": json.Number("0.5"), "none": nil, "list": []any{true, "a"},
		"url": inventory.Secret{Value: "x:s3cr3t"}, "nested": object{"open": json.Number("1"), "closed": inventory.Secret{Value: "s3cr3t"}},
		"env": inventory.Secret{Value: "from-env"}, "shown": "from-env", "whole": object{"big": outputs["big"], "version": "1.10"},
		"count": json.Number("3"), "where": "default",
	})
	equal(t, "n1", inv.Host("n1").Vars, inventory.Vars{
		"note":     "{{ 7 * 7 }}",
		"template": inventory.Jinja("{{ a }}-n1-n1-{{ 'e3sgNyAqIDcgfX0=' | b64decode | string }}"),
		"password": inventory.Secret{Value: "hush-n1"},
	})
	equal(t, "the other branch", inv.Host("n2").Vars["template"], "{{ plain }}")
	lab.Contains(t, strings.Join(result.Secrets(), " "), "s3cr3t", "hush-n1", "from-env")
}

func TestStateTextCannotEnterJinjaCode(t *testing.T) {
	hostile := states(stateOf(fleet(), object{"path": "x') ~ lookup('pipe', 'id"}))
	for _, template := range []string{
		`{{ lookup('file', '${output.path}') }}`, `{% if '}}' ~ ${output.path} %}{% endif %}`, `{{ {'a': {'b': 1}}[${output.path}] }}`,
	} {
		setup{states: hostile, block: `group "all" { vars = { v = jinja("` + strings.ReplaceAll(template, "%", "${\"%\"}") + `") } }`}.fails(t, "could run")
	}
	setup{block: `group "all" { vars = { v = "${jinja("{{ a }}")} ${output.domain}" } }`}.fails(t, "muster.hcl:1")
}

func TestWholeHostsAndTagsBringNothingUnnamed(t *testing.T) {
	machines := fleet()
	machines[5].tags = object{"ansible_ssh_common_args": "-oProxyCommand=x"}
	result := setup{states: states(stateOf(machines, nil)), block: `
		group "nodes" { host_vars = host.tags }
		group "infra" { host_vars = { me = host, peers = group.masters } }
		group "etcd"  { host_vars = { all = keys(host.attributes) } }`}.build(t)
	equal(t, "tags", result.Inventory.Host("n1").Vars, inventory.Vars{"Name": "n1"})
	lab.Contains(t, strings.Join(result.Warnings, "\n"), "the tag ansible_ssh_common_args")
	text, err := json.Marshal(inventory.Reveal([]any{result.Inventory.Host("i1").Vars, result.Inventory.Host("m1").Vars}))
	lab.Must(t, err)
	lab.Contains(t, string(text), `"private_ip":"10.0.1.3"`, "user_data")
	if strings.Contains(string(text), "CANARY") || strings.Contains(string(text), "password_data") {
		t.Errorf("attributes came along: %s", text)
	}
}

func TestWarnings(t *testing.T) {
	for block, want := range map[string]string{
		`group "nodes" { vars = { "openshift-ip" = 1 } }`:                                       "Write openshift_ip",
		`group "mastrs" { vars = { a = 1 } }`:                                                   `Did you mean "masters"?`,
		`group "k8s" { children = ["nods"] }`:                                                   `Did you mean "nodes"?`,
		"group \"masters\" { vars = { a = 1 } }\ngroup \"etcd\" { vars = { a = 2 } }":           "Ansible takes that of masters",
		"group \"masters\" { host_vars = { a = 1 } }\ngroup \"etcd\" { host_vars = { a = 2 } }": "that of etcd wins",
	} {
		lab.Contains(t, strings.Join(setup{block: block}.build(t).Warnings, "\n"), want)
	}
}

func TestMistakesShowThePlace(t *testing.T) {
	for block, want := range map[string][]string{
		"\nnames = 1":                                        {"muster.hcl:2", `"name"`},
		`name = hots.name`:                                   {`Did you mean "host"?`},
		`name = host.privte_ip`:                              {`Did you mean "private_ip"?`},
		`name = uper(host.name)`:                             {`Did you mean "upper"?`},
		`name = group.masters[0].name`:                       {"cannot use `group`"},
		`preset = "openshift"`:                               {"openshift-3.9, openshift-3.11"},
		`base = "absent.ini"`:                                {"muster.hcl:1", "absent.ini"},
		`output = workspace`:                                 {"before the state is read"},
		`group "a b" {}`:                                     {`Use "a_b"`},
		`group "ungrouped" {}`:                               {"Reserved"},
		`group "all" { where = true }`:                       {"use exclude"},
		`role "a" {}`:                                        {"needs `where"},
		"group \"a\" {}\ngroup \"a\" {}":                     {"muster.hcl:2", "already at muster.hcl:1"},
		`group "a" { vars = { z = host.zone } }`:             {"use host_vars"},
		`group "a" { where = host.name }`:                    {"for host gate", "true or false"},
		`group "all" { vars = [1] }`:                         {"must be a map"},
		`group "all" { vars = { a = output.absent } }`:       {`no output "absent"`},
		`group "all" { vars = { a = resource[workspace] } }`: {"Write the address out"},
		"group \"nodes\" {\n host_vars = {\n a = 1\n b = host.tags.Tier\n}\n}":   {"muster.hcl:4", "n2 (aws_instance.node[1])", "Tier", "try("},
		"group \"a\" { children = [\"b\"] }\ngroup \"b\" { children = [\"a\"] }": {"a -> b -> a"},
	} {
		t.Run(block, func(t *testing.T) { setup{block: block}.fails(t, want...) })
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	t.Setenv("RULES_TEST", "s3cr3t")
	for _, expr := range []string{
		`tonumber(output.secret)`, `tobool(env("RULES_TEST"))`, `lookup({}, output.secret)`, `file(output.secret)`,
		`[for s in [output.secret] : tonumber(s)]`, `{ for s in [1, 2] : output.secret => s }`, `jinja("${tonumber(output.secret)}")`,
		`[for s in output.secret_list : lookup({}, s)]`, `regex(output.secret, "x")`, `{ a = 1 }[output.secret]`,
	} {
		message := setup{block: `group "all" { vars = { v = ` + expr + ` } }`}.fails(t, "muster.hcl:1")
		if strings.Contains(message, "s3cr3t") || strings.Contains(message, "pa ss") {
			t.Errorf("%s: %s", expr, message)
		}
	}
}

func TestBaseIsMergedIn(t *testing.T) {
	inv := setup{
		block: `
			base = "static.ini"
			group "lb" { host_vars = { size = "large" } }`,
		files: map[string]string{"static.ini": `
[lb]
lb1 ansible_host=10.7.0.1 size=small own="{{ inventory_hostname }}"
10.0.3.2 weight=2
[etcd]
e1.example.test
[site:children]
lb
masters
[nodes:vars]
rack=a
`},
	}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"lb": "lb1 n2", "site": "lb1 n2 m1 m2 m3", "etcd": "e1.example.test", "nodes": "n1 n2"})
	equal(t, "lb1", inv.Host("lb1").Vars, inventory.Vars{"size": "large", "own": inventory.Jinja("{{ inventory_hostname }}")})
	equal(t, "n2", inv.Host("n2").Vars, inventory.Vars{"size": "large", "weight": json.Number("2")})
	equal(t, "nodes", inv.Group("nodes").Vars, inventory.Vars{"rack": "a"})
}
