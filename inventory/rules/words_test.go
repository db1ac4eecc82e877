package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

// called writes one aws_instance for each `[MODULE/]RESOURCE [NAME [ROLE]]`, in which "-" is no name.
func called(list ...string) [][]byte {
	var resources []object
	for i, item := range list {
		fields := append(strings.Fields(item), "", "")
		name, index, counted := strings.Cut(fields[0], "#")
		module, inner, nested := strings.Cut(name, "/")
		instance := object{"attributes": object{
			"id": "i-" + fields[0], "private_ip": fmt.Sprint("10.0.0.", i+1), "tags": object{"Name": strings.Trim(fields[1], "-"), "Role": fields[2]},
		}}
		if counted {
			instance["index_key"] = int(index[0] - '0')
		}
		block := object{"mode": "managed", "type": "aws_instance", "name": name, "instances": []any{instance}}
		if nested {
			block["module"] = "module." + module
			block["name"] = inner
		}
		resources = append(resources, block)
	}
	return states(stateOf(nil, nil, resources...))
}

func wantNoGroups(t *testing.T, inv *inventory.Inventory, names ...string) {
	t.Helper()
	for _, name := range names {
		if inv.Group(name) != nil {
			t.Errorf("there is a group %s", name)
		}
	}
}

func TestOwnWordsAreGroupsAndNoRoles(t *testing.T) {
	result := setup{
		block: `group "all" { vars = { known = join(" ", keys(group)), first = group.workers[0].name } }
			group "db" { vars = { port = 5432 } }`,
		states: called("control_plane cp", "workers#0 w0", "workers#1 w1", "db1/this d1", "db2/this d2"),
	}.build(t)
	inv := result.Inventory
	wantGroups(t, inv, map[string]string{"control_plane": "cp", "masters": "cp", "workers": "w0 w1", "nodes": "w0 w1", "db": "d1 d2"})
	equal(t, "the roles", inv.Host("w0").Roles, []string{"nodes"})
	equal(t, "what expressions see", inv.Group("all").Vars, inventory.Vars{"known": "all bastions etcd infra masters nodes", "first": "w0"})
	equal(t, "the warnings", len(result.Warnings), 0)
	worker := result.Machines[slices.IndexFunc(result.Machines, func(m *rules.Machine) bool { return m.Host.Name == "w0" })]
	equal(t, "the reason", result.Explain(worker).Groups[1], rules.Reason{Name: "workers", From: `the name "workers" in the Terraform address`})
}

func TestAWordAddsNobodyToAGroupThatHasAMeaning(t *testing.T) {
	for name, s := range map[string]setup{
		"a role":   {states: called("db1/this d1", "vm other db")},
		"a where":  {block: `group "db" { where = host.name == "other" }`},
		"a block":  {block: `role "db" { where = host.name == "other" }`},
		"children": {block: "group \"db\" { children = [\"x\"] }\ngroup \"x\" { where = host.name == \"other\" }"},
		"a base":   {block: `base = "hosts"`, files: map[string]string{"hosts": "[db]\nother\n"}},
		"group_by": {block: `group_by = host.name == "other" ? "db" : null`},
	} {
		t.Run(name, func(t *testing.T) {
			if s.states == nil {
				s.states = called("db1/this d1", "vm other")
			}
			wantGroups(t, s.build(t).Inventory, map[string]string{"db": "other"})
		})
	}
}

func TestAnInstallerGetsNoGroupThatItWouldActOn(t *testing.T) {
	inv := setup{block: `preset = "kubespray"`, states: called("bastion gate", "lb1/this l1", "master#0 m", "workers#0 w", "build-agent#0 ci")}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"workers": "w", "kube_node": "w", "build_agent": "ci"})
	wantNoGroups(t, inv, "bastion", "lb")
}

func TestAHostSharesOnlyTheNameOfAGroupThatItFills(t *testing.T) {
	inv := setup{states: called("bastion", "master", "worker", "worker2", "db", "vm#0 queue queue", "vm#1 web web", "vm#2 w2 web")}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"master": "master", "queue": "queue", "web": "vm-1 w2", "nodes": "worker worker2"})
	wantNoGroups(t, inv, "bastion", "worker", "db")

	grown := setup{states: called("vm#0 queue queue", "vm#3 q2 queue"), input: rules.Input{Applied: inv}}.build(t).Inventory
	wantGroups(t, grown, map[string]string{"queue": "vm-0 q2"})
}

func TestANameThatTheOperatorWroteStays(t *testing.T) {
	result := setup{block: `base = "hosts"`, files: map[string]string{"hosts": "[jump]\njump ansible_host=192.0.2.1\n"}}.build(t)
	wantGroups(t, result.Inventory, map[string]string{"jump": "jump"})
	equal(t, "the warnings", len(result.Warnings), 0)
	lab.Contains(t, strings.Join(result.Notes, "\n"), `"jump" is a host and a group`)

	result = setup{block: `name = host.name == "m1" ? "masters" : null`}.build(t)
	wantGroups(t, result.Inventory, map[string]string{"masters": "masters m2 m3"})
	lab.Contains(t, strings.Join(result.Warnings, "\n"), "only the host and not m2", `"masters[0:]"`)

	wantGroups(t, setup{block: `group "eu-west.1" { where = host.name == "n1" }`}.build(t).Inventory, map[string]string{"eu-west.1": "n1"})
}

func TestAGroupIsThereAsItWasSpelt(t *testing.T) {
	declared := states(stateOf([]machine{{resource: "vm", name: "tagged", ip: "10.0.0.1", tags: object{"Role": "web-servers"}}}, nil,
		resource("ansible_host", "a", object{"name": "a", "groups": []any{"web-servers"}}),
		resource("ansible_host", "b", object{"name": "b", "groups": []any{"web_servers"}}),
		resource("ansible_group", "site", object{"name": "eu-site", "children": []any{"web-servers"}}),
	))
	result := setup{states: declared}.build(t)
	wantGroups(t, result.Inventory, map[string]string{"web-servers": "a tagged", "web_servers": "a b tagged", "eu-site": "a b tagged", "eu_site": "a b tagged"})
	equal(t, "the children", result.Inventory.Group("eu-site").Children, []string{"web_servers", "web-servers"})
	equal(t, "the warnings", len(result.Warnings), 0)

	narrowed := setup{states: declared, block: `group "web_servers" { where = host.name == "a" }`}.build(t).Inventory
	wantGroups(t, narrowed, map[string]string{"web-servers": "a", "eu_site": "a"})
}

func TestFormerNamesHoldWhereSomethingRestsOnThem(t *testing.T) {
	one := called("web/web#0")
	two := called("web/web#0", "web/web#1")
	first := rules.Input{Edition: inventory.FirstEdition}
	const wrap = `name = "${host.name}.example.com"`
	for name, test := range map[string]struct {
		setup
		want string
	}{
		"nothing":              {setup{states: two}, "web-0 web-1"},
		"applied since":        {setup{states: two, input: rules.Input{Applied: setup{states: one}.build(t).Inventory}}, "web-0 web-1"},
		"applied before":       {setup{states: two, input: rules.Input{Applied: setup{states: one, input: first}.build(t).Inventory}}, "web-web-0 web-web-1"},
		"excluded by its name": {setup{states: two, block: `exclude = host.name == "web-web-1"`}, "web-0"},
		"compared with a name": {setup{states: called("app mq mq"), block: `skip = host.name == "app"`}, "app"},
		"only the same word":   {setup{states: called("app mq mq"), block: `group "all" { vars = { kind = "app" } }`}, "mq"},
		"in a base":            {setup{states: two, block: `base = "hosts"`, files: map[string]string{"hosts": "web-web-1 a=1\n"}}, "web-0 web-1"},
		"part of a name": {
			setup{states: one, block: wrap, input: rules.Input{Applied: setup{states: one, block: wrap, input: first}.build(t).Inventory}},
			"web-web-0.example.com",
		},
	} {
		t.Run(name, func(t *testing.T) { equal(t, "the hosts", names(test.build(t).Inventory.Hosts), test.want) })
	}
}

func TestAPipelineWithHostsTakesInALaterClusterOnlyByName(t *testing.T) {
	const address = "scaleway_k8s_cluster.main"
	cluster := resource("scaleway_k8s_cluster", "main", object{"id": "1"})
	naming := func(source string) rules.Input {
		return rules.Input{HasStages: true, Expressions: []hcl.Expression{parse(t, source)}}
	}
	for name, test := range map[string]struct {
		machines []machine
		input    rules.Input
		want     int
	}{
		"no stages":          {fleet(), rules.Input{}, 1},
		"nothing else":       {nil, rules.Input{HasStages: true}, 1},
		"not named":          {fleet(), rules.Input{HasStages: true}, 0},
		"named":              {fleet(), naming(`"` + address + `"`), 1},
		"used as a cluster":  {fleet(), naming(`cluster["` + address + `"].name`), 1},
		"used as a resource": {fleet(), naming(`resource["` + address + `"].id`), 0},
	} {
		inv := setup{states: states(stateOf(test.machines, nil, cluster)), input: test.input}.build(t).Inventory
		equal(t, name, len(inv.Clusters), test.want)
	}
}
