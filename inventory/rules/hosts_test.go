package rules_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

func TestWithNoConfiguration(t *testing.T) {
	result := setup{}.build(t)
	wantGroups(t, result.Inventory, map[string]string{
		"all": "gate i1 m1 m2 m3 n1 n2", "bastions": "gate", "masters": "m1 m2 m3", "etcd": "m1 m2 m3", "infra": "i1", "nodes": "n1 n2",
	})
	equal(t, "warnings", result.Warnings, []string(nil))
}

func TestEtcdMachinesKeepTheMastersOutEvenWhenStopped(t *testing.T) {
	result := setup{states: states(stateOf(append(fleet(), machine{resource: "etcd", name: "e1", id: "i-e1"}), nil))}.build(t)
	wantGroups(t, result.Inventory, map[string]string{"etcd": ""})
}

func TestAddressChoice(t *testing.T) {
	noBastion := states(stateOf(fleet()[1:], nil))
	for name, c := range map[string]struct {
		setup
		want map[string]string
	}{
		"private behind a bastion":  {setup{}, map[string]string{"gate": "203.0.113.1", "m3": "10.0.1.3"}},
		"else public if there is":   {setup{states: noBastion}, map[string]string{"m1": "10.0.1.1", "m3": "203.0.113.3"}},
		"a bastion block":           {setup{states: noBastion, input: rules.Input{Bastion: true}}, map[string]string{"m3": "10.0.1.3"}},
		"the flag":                  {setup{overrides: rules.Overrides{Address: "public"}}, map[string]string{"m1": "10.0.1.1", "m3": "203.0.113.3"}},
		"the word":                  {setup{block: `address = "private"`, states: noBastion}, map[string]string{"m3": "10.0.1.3"}},
		"a rule":                    {setup{block: `address = host.attributes.private_dns`}, map[string]string{"m3": "ip-10-0-1-3.internal"}},
		"the flag over a rule":      {setup{block: `address = host.name`, overrides: rules.Overrides{Address: "private"}}, map[string]string{"m3": "10.0.1.3"}},
		"a bastion made by a role":  {setup{block: `role "bastion" { where = host.name == "n1" }`, states: noBastion}, map[string]string{"m3": "10.0.1.3"}},
		"a bastion that is unmade":  {setup{block: `group "bastions" { where = false }`}, map[string]string{"m3": "203.0.113.3"}},
		"ansible_host in host_vars": {setup{block: `group "infra" { host_vars = { ansible_host = "edge.test" } }`}, map[string]string{"i1": "edge.test"}},
	} {
		t.Run(name, func(t *testing.T) {
			inv := c.build(t).Inventory
			for host, address := range c.want {
				equal(t, host, inv.Host(host).Address, address)
			}
		})
	}
}

func TestAMachineWithNoUsableAddressIsLeftOut(t *testing.T) {
	stopped := setup{
		block:  `name = "${host.private_ip}.test"`,
		states: states(stateOf(append(fleet(), machine{resource: "stopped", name: "off", id: "i-off"}), nil)),
	}
	result := stopped.build(t)
	equal(t, "unaddressed", names(result.Unaddressed), "off")
	equal(t, "hosts", len(result.Inventory.Hosts), 7)
	lab.Contains(t, strings.Join(result.Warnings, "\n"), "aws_instance.stopped", "no address")

	stopped.input.Strict = true
	stopped.fails(t, "aws_instance.stopped", "--strict")
	stopped.block = `exclude = host.name == "off"`
	equal(t, "warnings once excluded", stopped.build(t).Warnings, []string(nil))

	option := fleet()
	option[5].tags = object{"Address": "-oProxyCommand=touch x"}
	result = setup{block: `address = lookup(host.tags, "Address", host.private_ip)`, states: states(stateOf(option, nil))}.build(t)
	wantGroups(t, result.Inventory, map[string]string{"nodes": "n2"})
}

func TestRulesSeeWhatOtherRulesSet(t *testing.T) {
	inv := setup{block: `
		name    = "${host.roles[0]}-${host.machine_name}"
		exclude = host.name == "masters-m2"
		skip    = contains(group.infra[*].name, host.name)
		role "edge" { where = lookup(host.tags, "Tier", "") == "edge" }
	`}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"masters": "masters-m1 masters-m3", "edge": "nodes-n1", "nodes": "nodes-n1 nodes-n2"})
	equal(t, "infra skipped", inv.Host("infra-i1").Skip, true)
	equal(t, "node skipped", inv.Host("nodes-n1").Skip, false)
}

func TestNameClashes(t *testing.T) {
	clash := setup{block: `name = host.zone`}
	_, err := clash.try(t)
	clash.fails(t, "muster.hcl:1", "aws_instance.bastion", "aws_instance.infra[0]", `"eu-1a"`)
	if _, ok := errors.AsType[*rules.Error](err); !ok {
		t.Errorf("%T is no configuration error", err)
	}
	setup{block: `name = host.name == "m1" ? "muster_added" : null`}.fails(t, "aws_instance.master[0]", "like a group")
	setup{block: `name = "${host.name}\n[all:vars]"`}.fails(t, "muster.hcl:1", "gate", "cannot be a host's name")
	setup{block: `name = "${host.name}-${output.secret}"`}.fails(t, "nonsensitive()")

	inv := setup{block: `group "n1" { where = host.name == "n2" }`}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"nodes": "node-0 n2", "n1": "n2"})
}

func TestSeveralSourcesMakeOneInventory(t *testing.T) {
	second := stateOf([]machine{
		{resource: "node", index: 0, name: "n1", ip: "10.1.3.1"},
		{resource: "worker", name: "n2", ip: "10.1.3.2"},
	}, object{"domain": "second.test", "extra": []any{"10.9.9.9"}})
	inv := setup{
		block: `
			extra_outputs = ["extra"]
			group "all" { vars = { first = output.domain, second = source.s1.output.domain } }`,
		states: states(stateOf(fleet(), object{"domain": "first.test"}), second),
		input:  rules.Input{Jump: true},
	}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"nodes": "s0-node-0 node-1 s1-node-0 worker", "extra": "10.9.9.9"})
	equal(t, "vars", inv.Group("all").Vars, inventory.Vars{"first": "first.test", "second": "second.test"})
	equal(t, "the way to the second source", inv.Host("worker").Jump.Address, "203.0.113.1")
}

func TestAppliedHostsKeepTheirPlacesAndNames(t *testing.T) {
	before := fleet()
	before[5].name, before[6].name = "twin", "twin"
	applied := setup{states: states(stateOf(before, nil))}.build(t).Inventory

	after := fleet()
	after[2].id = "i-new"
	after[5].name, after[5].resource, after[5].index = "twin", "worker", "a"
	after[6].name, after[6].index = "twin", 0
	after = append(after, machine{resource: "node", index: 1, name: "twin", ip: "10.0.3.3"}, machine{resource: "infra", index: 1, name: "i1", ip: "10.0.2.2"})
	inv := setup{
		block:  `group "all" { vars = { leader = group.masters[0].name } }`,
		states: states(stateOf(after, nil)), input: rules.Input{Applied: applied},
	}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"masters": "m2 m3 m1", "nodes": "node-0 node-1 node-1-1", "infra": "i1 infra-1"})
	equal(t, "leader", inv.Group("all").Vars["leader"], "m2")
	equal(t, "the moved machine", inv.Host("node-0").Address, "10.0.3.1")
}

func TestProxyJump(t *testing.T) {
	arguments := func(s setup, host string) any {
		s.input.Jump = true
		return s.build(t).Inventory.Host(host).Vars["ansible_ssh_common_args"]
	}
	via := func(jump inventory.Jump) rules.Input {
		return rules.Input{Via: func(*rules.Result) (inventory.Jump, error) { return jump, nil }}
	}
	const plain = "-o ProxyJump=203.0.113.1"
	equal(t, "a node's", arguments(setup{}, "n1"), plain)
	equal(t, "the bastion's", arguments(setup{}, "gate"), nil)
	equal(t, "with private addresses", arguments(setup{block: `address = host.private_ip`}, "n1"), plain)
	equal(t, "with the bastion unlisted", arguments(setup{block: `exclude = host.name == "gate"`}, "n1"), plain)
	equal(t, "with no bastion", arguments(setup{states: states(stateOf(fleet()[1:], nil))}, "n1"), nil)
	equal(t, "with a login", arguments(setup{block: `group "all" { vars = { ansible_user = "ops", ansible_port = 2222 } }`}, "n1"), "-o ProxyJump=ops@203.0.113.1:2222")
	equal(t, "as configured", arguments(setup{input: via(inventory.Jump{Address: "door.test", User: "me"})}, "n1"), "-o ProxyJump=me@door.test")
	equal(t, "beside other options", arguments(setup{block: `group "nodes" { vars = { ansible_ssh_common_args = "-C" } }`}, "n1"), "-C "+plain)
	equal(t, "with the operator's proxy", arguments(setup{block: `group "all" { vars = { ansible_ssh_common_args = "-J x" } }`}, "n1"), nil)
	equal(t, "over WinRM", arguments(setup{block: `group "nodes" { vars = { ansible_connection = "winrm" } }`}, "n1"), nil)
	equal(t, "unasked", setup{}.build(t).Inventory.Host("n1").Vars, inventory.Vars(nil))
}

func TestAMachineBlockTeachesAType(t *testing.T) {
	box := resource("acme_box", "box", object{"id": "7", "label": "b1", "nics": []any{object{"addr": "10.5.0.1"}}, "kind": "master", "uid": "u-1"})
	inv := setup{states: states(stateOf(nil, nil, box)), block: `
		machine "acme_box" {
		  name        = upper(host.attributes.label)
		  private_ip  = "nics[0].addr"
		  incarnation = host.attributes.uid
		  role        = host.attributes.kind
		  tags        = { kind = host.attributes.kind }
		}`}.build(t).Inventory
	wantGroups(t, inv, map[string]string{"masters": "B1"})
	host := inv.Host("B1")
	equal(t, "facts", []string{host.Address, host.Incarnation, host.Tags["kind"]}, []string{"10.5.0.1", "u-1", "master"})
}

func TestExplainNamesTheLines(t *testing.T) {
	result := setup{input: rules.Input{Jump: true}, block: `preset = "openshift-3.9"
		name = upper(host.name)
		role "infra" { where = host.machine_name == "n1" }
		group "all" { vars = { a = 1, b = 1 } }
		group "nodes" {
		  vars      = { b = 2 }
		  host_vars = merge({ c = output.secret })
		}
		exclude = host.machine_name == "n2"`}.build(t)
	from := map[string]string{}
	e := result.Explain(result.Machines[5])
	for _, reason := range append(e.Groups, e.Vars...) {
		from[reason.Name] = reason.From
	}
	lab.Contains(t, e.Name, "muster.hcl:2")
	lab.Contains(t, e.Address, "private")
	for name, want := range map[string]string{
		"infra": "muster.hcl:3", "OSEv3": "child group nodes", "a": "group all, muster.hcl:4", "b": "group nodes, muster.hcl:6",
		"c": "muster.hcl:7", "openshift_ip": "preset openshift-3.9", "ansible_ssh_common_args": "bastion GATE",
	} {
		lab.Contains(t, name+": "+from[name], want)
	}
	lab.Contains(t, result.Machines[6].LeftOut, "exclude at muster.hcl:9")
}
