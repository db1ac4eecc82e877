package rules_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/templates"
	"github.com/muster/muster/test/genstate"
	"github.com/muster/muster/test/lab"
)

func evaluate(t *testing.T, scope *rules.Scope, host *inventory.Host, expr hcl.Expression, others ...hcl.Expression) any {
	t.Helper()
	value, diags := expr.Value(scope.Context(host, append(others, expr)...))
	lab.Must(t, rules.Describe(diags, host))
	converted, err := rules.ToVar(value)
	lab.Must(t, err)
	return converted
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	lab.Must(t, encoder.Encode(value))
	return string(bytes.TrimSpace(text.Bytes()))
}

func TestFunctionsAndVariables(t *testing.T) {
	document := stateOf(fleet(), object{"secret": "x"},
		resource("aws_lb", "api", object{"dns_name": "lb.test"}),
		resource("aws_eip", "nat", object{"id": "a"}, object{"id": "b"}),
		resource("aws_eks_cluster", "main", object{"id": "k", "name": "k", "endpoint": "https://k.test"}))
	for source, want := range map[string]string{
		`[1e21, 1e21 + 1, 1e300, -0.1, 1e-7]`:                                                            `[1e+21,1000000000000000000001,1e+300,-0.1,1e-7]`,
		`resource["aws_lb.api"].dns_name`:                                                                `"lb.test"`,
		`[resource["aws_eip.nat"][*].id, resource["aws_eip.nat[1]"]]`:                                    `[["a","b"],{"id":"b"}]`,
		`cluster["aws_eks_cluster.main"].endpoint`:                                                       `"https://k.test"`,
		`[host.public_ip, host.drained, length(group.muster_added)]`:                                     `[null,false,0]`,
		`[length("añb"), length({ a = 1 }), index(["a", "b"], "b")]`:                                     `[3,1,1]`,
		`[coalesce(null, "", "a"), one([]), one(["b"]), sum([1, 2])]`:                                    `["a",null,"b",3]`,
		`[alltrue([]), alltrue([true, null]), anytrue([false, true])]`:                                   `[true,false,true]`,
		`[replace("a.b", ".", "-"), replace("a1", "/[0-9]/", "<$0>")]`:                                   `["a-b","a<1>"]`,
		`[startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b")]`:                           `[true,false,true]`,
		`[base64decode(base64encode("é")), urlencode("a b"), md5("")]`:                                   `["é","a+b","d41d8cd98f00b204e9800998ecf8427e"]`,
		`[yamlencode({ a = [1, "1"] }), yamldecode("a: [1, x]")]`:                                        `["a:\n  - 1\n  - \"1\"\n",{"a":[1,"x"]}]`,
		`[cidrhost("10.0.0.0/24", -2), cidrsubnet("fd00::/56", 8, 2), cidrnetmask("10.0.0.0/12")]`:       `["10.0.0.254","fd00:0:0:2::/64","255.240.0.0"]`,
		`[cidrcontains("10.0.3.0/24", host.private_ip), can(cidrhost("10.0.0.0/30", 4))]`:                `[true,false]`,
		`[file("f"), fileexists("f"), fileexists("g"), templatefile("f", { a = 1 })]`:                    `["${a}!",true,false,"1!"]`,
		`[env("RULES_UNSET"), nonsensitive(env("RULES_UNSET", "d")), issensitive(sensitive(1))]`:         `["(sensitive)","d",true]`,
		`[jsonencode([output.secret]), lookup({ a = output.secret, b = 1 }, "b"), upper(output.secret)]`: `["(sensitive)",1,"(sensitive)"]`,
	} {
		t.Run(source, func(t *testing.T) {
			expr := parse(t, source)
			lab.Must(t, rules.Describe(rules.CheckExpression(expr, true), nil))
			result := setup{states: states(document), extra: []hcl.Expression{expr}, files: map[string]string{"f": "${a}!"}}.build(t)
			equal(t, "the value", asJSON(t, evaluate(t, result.Scope(result.Inventory), result.Inventory.Host("n1"), expr)), want)
		})
	}
}

// The shortcuts (keeping few attributes, giving hosts few fields, reading a
// field directly, sharing results between hosts) must never change a value.
func TestShortcutsAgreeWithFullEvaluation(t *testing.T) {
	everything := parse(t, `[host, host.attributes[workspace], group, group.all[0].attributes[workspace], output[workspace]]`)
	machines := fleet()
	machines[3].more = object{"availability_zone": "", "ami": "b"}
	machines[2].more = object{"ami": "a"}
	document := stateOf(machines, object{"by_env": object{"pro": 1}, "default": "d"})
	// A secret among all the attributes would make every result sensitive.
	documents := states(bytes.ReplaceAll(document, []byte(`"value":"password_data"`), []byte(`"value":"absent"`)))
	full := setup{states: documents, extra: []hcl.Expression{everything}}.build(t)
	scope := full.Scope(full.Inventory)
	for _, source := range []string{
		`host.zone`, `host.public_ip`, `host["private_ip"]`, `host.attributes.private_dns`, `host.tags`, `host.roles`, `host`,
		`try(host.attributes.ami, "none")`, `lookup(host.attributes, "ami", 0)`, `"${host.type}/${coalesce(host.zone, "-")}"`,
		`lookup(host.tags, "Env", "") == "" ? host.roles[0] : host.tags.Env`, `can(host.tags.Tier)`, `length(host.tags)`,
		`host.tags[host.name == "n1" ? "Tier" : "Name"]`, `[for k, v in host.tags : "${k}=${v}"]`, `host[lower("NAME")]`,
		`lookup(output.by_env, lookup(host.tags, "Env", "x"), 0)`, `output[workspace]`,
		`group.masters[*].address`, `[for h in group.all : h.name if h.zone == host.zone]`, `index(group.all[*].name, host.name)`,
		`[for host in group.nodes : host.attributes.private_dns]`, `{ for h in group.masters : h.name => h }["m1"].attributes.ami`,
		`flatten([group.infra, group.nodes])[*].attributes.private_dns`, `concat(group.infra, group.nodes)[2].tags.Env`,
		`element(reverse(slice(group.masters, 0, 2)), 0).private_ip`, `{ for name, hosts in group : name => hosts[*].id }`,
		`(host.tainted ? group.infra : group.nodes)[0].name`, `try(group.absent[0], host).name`, `length(distinct(group.nodes))`,
		`contains(group.nodes, host)`, `group[host.roles[0]][0].name`, `group.nodes[*].tags["Env"]`, `one(group.infra).zone`,
	} {
		t.Run(source, func(t *testing.T) {
			inv := setup{states: documents, block: `group "all" { host_vars = { v = ` + source + ` } }`}.build(t).Inventory
			for i, host := range full.Inventory.Hosts {
				want := evaluate(t, scope, host, parse(t, source), everything)
				if fields, ok := want.(object); ok && source == "host" {
					delete(fields, "attributes")
				}
				equal(t, host.Name, inv.Hosts[i].Vars["v"], want)
			}
		})
	}
}

func TestKeepHoldsOnlyWhatIsNamed(t *testing.T) {
	result := setup{block: `group "all" { host_vars = { a = lookup(host.attributes, "password_data", ""), b = group.all } }`}.build(t)
	attributes := result.Machines[0].Found.Attributes
	equal(t, "named", attributes["password_data"], inventory.Secret{Value: "hush-gate"})
	equal(t, "unnamed", attributes["user_data"], nil)
}

func TestScopeOfAnotherInventory(t *testing.T) {
	expr := parse(t, `[host.drained, host.attributes.private_dns, group.muster_removed[*].name]`)
	result := setup{extra: []hcl.Expression{expr}}.build(t)
	applied := result.Inventory.Clone()
	gone, moved := applied.Host("n1"), applied.Host("n2")
	gone.Incarnation, gone.Drained, moved.Key = "i-old", true, "elsewhere"
	applied.Groups = append(applied.Groups, &inventory.Group{Name: inventory.Removed, Hosts: []string{"n1"}})
	scope := result.Scope(applied)
	equal(t, "a replaced host", asJSON(t, evaluate(t, scope, gone, expr)), `[true,null,["n1"]]`)
	equal(t, "a moved host", asJSON(t, evaluate(t, scope, moved, expr)), `[false,"ip-10-0-3-2.internal",["n1"]]`)
}

func TestAScopeServesManyGoroutines(t *testing.T) {
	expr := parse(t, `"${index(group.all[*].name, host.name)} ${host.attributes.private_dns}"`)
	result := setup{extra: []hcl.Expression{expr}}.build(t)
	scope := result.Scope(result.Inventory)
	for i, host := range result.Inventory.Hosts {
		t.Run(host.Name, func(t *testing.T) {
			t.Parallel()
			equal(t, "the value", evaluate(t, scope, host, expr), fmt.Sprint(i, " ", result.Machines[i].Found.Attributes["private_dns"]))
		})
	}
}

func TestPlannedMachinesHaveUnknownValues(t *testing.T) {
	const plan = `{"format_version": "1.2", "terraform_version": "1.11.4",
		"planned_values": {"outputs": {"domain": {"sensitive": false}}, "root_module": {"resources": [{"address": "aws_instance.master",
			"mode": "managed", "type": "aws_instance", "name": "master", "values": {"tags": {"Name": "m1"}}}]}},
		"output_changes": {"domain": {"actions": ["create"], "after_unknown": true}},
		"resource_changes": [{"address": "aws_instance.master", "mode": "managed", "type": "aws_instance", "name": "master",
			"change": {"actions": ["create"], "after": {"tags": {"Name": "m1"}}, "after_unknown": {"id": true, "private_ip": true}}}]}`
	for _, preset := range []string{"openshift-3.9", "kubespray", "k3s"} {
		decoded, diags := rules.Decode(body(t, `preset = "`+preset+`"
			name     = host.attributes.private_dns
			address  = host.private_ip
			group_by = "zone_${host.zone}"
			role "infra" { where = host.private_ip == "10.0.0.1" }
			group "masters" { host_vars = { url = "https://${host.private_ip}.${output.domain}" } }`), "", templates.Env())
		lab.Must(t, rules.Describe(diags, nil))
		snapshot, err := state.Read(strings.NewReader(plan), decoded.Keep())
		lab.Must(t, err)
		result, err := decoded.Build(rules.Input{Sources: []rules.Source{{Snapshot: snapshot.Planned}}, Jump: true})
		lab.Must(t, err)
		lab.Must(t, result.Check())
		wantGroups(t, result.Inventory, map[string]string{"masters": "m1", "infra": ""})
		equal(t, "url", result.Inventory.Host("m1").Vars["url"], "(known after apply)")
	}
}

func TestTheManualListsEveryFunction(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "inventory.md"))
	lab.Must(t, err)
	for name := range rules.Functions("") {
		if !bytes.Contains(page, []byte("`"+name+"`")) {
			t.Errorf("docs/inventory.md does not list %s", name)
		}
	}
}

func BenchmarkBuild(b *testing.B) {
	const configured = `
		preset = "openshift-3.9"
		name   = host.attributes.private_dns
		role "infra" { where = lookup(host.tags, "Tier", "") == "edge" }
		group "nodes" { host_vars = { fqdn = "${host.name}.${host.zone}.example.test" } }`
	for _, hosts := range []int{10_000, 100_000} {
		for name, block := range map[string]string{"plain": "", "preset": configured} {
			b.Run(fmt.Sprint(name, "/", hosts), func(b *testing.B) {
				decoded, diags := rules.Decode(body(b, block), "", templates.Env())
				lab.Must(b, rules.Describe(diags, nil))
				reader, writer := io.Pipe()
				go func() { writer.CloseWithError(genstate.Write(writer, genstate.Options{Hosts: hosts})) }()
				snapshot, err := state.Read(reader, decoded.Keep())
				lab.Must(b, err)
				b.ReportAllocs()
				for b.Loop() {
					result, err := decoded.Build(rules.Input{Sources: []rules.Source{{Snapshot: snapshot}}, Jump: true})
					lab.Must(b, err)
					lab.Must(b, result.Check())
				}
			})
		}
	}
}
