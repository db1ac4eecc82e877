package rules_test

import (
	"os"
	"slices"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

func fixture(t *testing.T, path string) [][]byte {
	t.Helper()
	document, err := os.ReadFile(lab.Fixture(path))
	lab.Must(t, err)
	return states(document)
}

func preset(name string) setup { return setup{overrides: rules.Overrides{Preset: name}} }

func TestOpenShift39OnProduction(t *testing.T) {
	s := preset("openshift-3.9")
	s.states = fixture(t, "aws-openshift/pro/terraform.tfstate")
	result := s.build(t)
	lab.Must(t, result.Check())
	inv := result.Inventory
	equal(t, "children", inv.Group("OSEv3").Children, []string{"masters", "etcd", "nodes", "new_masters", "new_nodes", "new_etcd"})
	for group, size := range map[string]int{"masters": 3, "etcd": 3, "nodes": 8, "OSEv3": 8, "new_nodes": 0} {
		equal(t, group, len(inv.Members(group)), size)
	}
	infra := slices.DeleteFunc(inv.Members("nodes"), func(host *inventory.Host) bool {
		equal(t, "openshift_ip", host.Vars["openshift_ip"], host.PrivateIP)
		return host.Vars["openshift_node_labels"].(object)["region"] != "infra"
	})
	equal(t, "infra", names(infra), "infra-tf01-pro infra-tf02-pro")
}

func TestOpenShift311(t *testing.T) {
	s := preset("openshift-3.11")
	s.block = `
		role "infra" { where = host.name == "m3" }
		group "lb" { where = host.name == "gate" }`
	inv := s.build(t).Inventory
	for host, group := range map[string]string{"m1": "master", "m3": "master-infra", "i1": "infra", "n1": "compute"} {
		equal(t, host, inv.Host(host).Vars, inventory.Vars{"openshift_node_group_name": "node-config-" + group})
	}
	wantGroups(t, inv, map[string]string{"OSEv3": "m1 m2 m3 i1 n1 n2 gate"})
}

func TestRemindersNameWhatOnlyTheOperatorKnows(t *testing.T) {
	for block, want := range map[string]int{
		``: 1,
		`exclude = contains(["m2", "m3"], host.name)`:                          0,
		`group "all" { vars = { openshift_master_cluster_hostname = "api" } }`: 0,
		`vars_dir = "."`: 0,
	} {
		s := preset("openshift-3.11")
		s.block, s.input.Strict = block, true
		equal(t, "notes with "+block, len(s.build(t).Notes), want)
	}
	lab.Contains(t, preset("k3s").build(t).Notes[0], "k3s_version is not set")
}

func TestKubesprayAndK3s(t *testing.T) {
	inv := preset("kubespray").build(t).Inventory
	wantGroups(t, inv, map[string]string{"kube_control_plane": "m1 m2 m3", "kube_node": "i1 n1 n2", "etcd": "m1 m2 m3", "k8s_cluster": "m1 m2 m3 i1 n1 n2"})
	equal(t, "m1", inv.Host("m1").Vars, inventory.Vars{"ip": "10.0.1.1", "etcd_member_name": "m1"})

	inv = preset("k3s").build(t).Inventory
	wantGroups(t, inv, map[string]string{"server": "m1 m2 m3", "agent": "i1 n1 n2", "k3s_cluster": "m1 m2 m3 i1 n1 n2"})
	equal(t, "api_endpoint", inv.Group("k3s_cluster").Vars["api_endpoint"], "10.0.1.1")

	alone := preset("kubespray")
	alone.states = states(stateOf(fleet()[2:3], nil))
	wantGroups(t, alone.build(t).Inventory, map[string]string{"kube_node": "m1"})

	tagged := preset("kubespray")
	tagged.states = states(stateOf([]machine{
		{resource: "a", name: "a", ip: "10.0.0.1", tags: object{"kubespray_groups": "etcd,kube_control_plane,k8s_cluster"}},
		{resource: "b", name: "b", ip: "10.0.0.2", tags: object{"kubespray_groups": "kube_node,k8s_cluster"}},
	}, nil))
	wantGroups(t, tagged.build(t).Inventory, map[string]string{"kube_control_plane": "a", "etcd": "a", "kube_node": "b"})

	servers := preset("k3s")
	servers.states = states(stateOf([]machine{{resource: "server", name: "a", ip: "10.0.0.1"}, {resource: "agent", name: "b", ip: "10.0.0.2"}}, nil))
	wantGroups(t, servers.build(t).Inventory, map[string]string{"server": "a", "agent": "b"})
}

func TestPresetsRefuseWhatTheInstallerWould(t *testing.T) {
	for _, name := range []string{"openshift-3.9", "openshift-3.11", "kubespray", "k3s"} {
		s := preset(name)
		s.block = `exclude = contains(host.roles, "masters")`
		s.fails(t, "preset "+name, "master", `role "masters"`)
	}
	two := `exclude = host.name == "m3"`
	setup{block: two, overrides: rules.Overrides{Preset: "kubespray"}}.fails(t, "odd number of etcd hosts, and there are 2")
	setup{block: two, overrides: rules.Overrides{Preset: "k3s"}}.fails(t, "odd number of servers")
	lab.Must(t, setup{block: two + "\n" + `require "quorum" { condition = true }`, overrides: rules.Overrides{Preset: "k3s"}}.build(t).Check())
	setup{block: `group "nfs" { where = true }`, overrides: rules.Overrides{Preset: "openshift-3.9"}}.fails(t, "one nfs host")
}

func TestTheOperatorsBlocksLieOverThePreset(t *testing.T) {
	inv := setup{block: `
		preset = "openshift-3.9"
		group "all"   { vars = { openshift_deployment_type = "openshift-enterprise" } }
		group "OSEv3" {
		  vars     = { openshift_release = "3.9.1", ansible_become = null }
		  children = ["bastions"]
		}
		group "infra" { vars = { openshift_node_labels = { region = "edge" } } }
		group "nodes" {
		  where     = !contains(host.roles, "bastions") && host.name != "n2"
		  host_vars = { openshift_ip = host.name == "n1" ? null : host.address }
		}`}.build(t).Inventory
	equal(t, "OSEv3", inv.Group("OSEv3").Vars, inventory.Vars{"openshift_release": "3.9.1"})
	wantGroups(t, inv, map[string]string{"nodes": "i1 m1 m2 m3 n1", "OSEv3": "m1 m2 m3 i1 n1 gate"})
	equal(t, "i1", inv.Host("i1").Vars, inventory.Vars{"openshift_ip": "10.0.2.1"})
	equal(t, "n1", inv.Host("n1").Vars, inventory.Vars{"openshift_node_labels": object{"region": "primary", "zone": "eu-1a"}})
}

func TestAPresetBuildsOnChosenMasters(t *testing.T) {
	for name, group := range map[string]string{"kubespray": "kube_control_plane", "k3s": "server"} {
		s := preset(name)
		s.block = `group "masters" { where = host.name == "n1" }`
		wantGroups(t, s.build(t).Inventory, map[string]string{group: "n1", "etcd": "n1"})
	}
}

func TestScaleUpMovesAddedHostsForOneRun(t *testing.T) {
	s := preset("openshift-3.9")
	s.block = `group "nodes" { vars = { rack = "a" } }`
	result := s.build(t)
	inv := result.Inventory.Clone()
	moved := result.ScaleUp(inv, []string{"m3", "n2"})
	lab.Must(t, moved.Validate())
	wantGroups(t, moved, map[string]string{"new_nodes": "m3 n2", "new_masters": "m3", "new_etcd": "m3", "nodes": "i1 m1 m2 n1", "masters": "m1 m2", "etcd": "m1 m2"})
	equal(t, "variables follow", moved.Group("new_nodes").Vars, inventory.Vars{"rack": "a"})
	wantGroups(t, inv, map[string]string{"new_nodes": "m3 n2", "nodes": "i1 m1 m2 m3 n1 n2"})
	wantGroups(t, result.Inventory, map[string]string{"new_nodes": ""})
}

func TestAPresetOnlyFillsTheGapsOfAnInventoryOutput(t *testing.T) {
	s := setup{overrides: rules.Overrides{Output: "openshift-inventory"}, states: fixture(t, "aws-openshift/dev-1-initial/terraform.tfstate")}
	plain := s.build(t).Inventory
	s.overrides.Preset = "openshift-3.9"
	result := s.build(t)
	lab.Must(t, result.Check())
	wantGroups(t, result.Inventory, map[string]string{"nodes": names(plain.Members("nodes")), "masters": names(plain.Members("masters")), "new_nodes": ""})
	for _, host := range plain.Members("nodes") {
		equal(t, host.Name, result.Inventory.Host(host.Name).Vars, host.Vars)
	}

	replaced := result.Inventory.Clone()
	leader := replaced.Members("masters")[0]
	leader.Incarnation = "the machine before"
	s.input.Applied = replaced
	equal(t, "the last master", s.build(t).Inventory.Members("masters")[2].Name, leader.Name)
}

func TestTerraformInventoryGroups(t *testing.T) {
	module := resource("digitalocean_droplet", "web", object{"id": "1", "ipv4_address": "198.51.100.1", "tags": []any{"Blue:1"}})
	module["module"] = "module.app"
	machines := fleet()[4:]
	machines[1].index, machines[2].index = "a.b", "c"
	machines[2].tags = object{"Subnet": "SUBNET-1", "Flag": "", "Bad": "{{ x }}"}
	s := preset("terraform-inventory")
	s.states = states(stateOf(machines, object{"domain": "example.test", "secret": "s3cr3t"}, module,
		resource("aws_eip", "ip", object{"id": "e", "public_ip": "203.0.113.3"}),
		resource("aws_subnet", "inner", object{"id": "subnet-1"})))
	inv := s.build(t).Inventory
	wantGroups(t, inv, map[string]string{
		"all": "10.0.3.1 10.0.3.2 198.51.100.1 203.0.113.3", "type_aws_instance": "10.0.3.1 10.0.3.2 203.0.113.3", "type_aws_eip": "203.0.113.3",
		"node": "10.0.3.1 10.0.3.2", "node_a_b": "10.0.3.1", "master_2": "203.0.113.3", "ip_0": "203.0.113.3",
		"module_app_web": "198.51.100.1", "module_app_web_0": "198.51.100.1", "blue:1": "198.51.100.1",
		"env_pre-1": "10.0.3.1", "subnet_inner": "10.0.3.2", "flag": "10.0.3.2",
	})
	equal(t, "standard groups", inv.Group("masters"), (*inventory.Group)(nil))
	equal(t, "outputs", inv.Group("all").Vars, inventory.Vars{"domain": "example.test"})
	equal(t, "a tag", inv.Host("10.0.3.1").Vars["tags_Tier"], "edge")
	equal(t, "user data", inv.Host("10.0.3.1").Vars["user_data"], nil)

	s.overrides.Legacy = rules.LegacyKeys{Address: "private_ip", Name: "tags.Name"}
	inv = s.build(t).Inventory
	wantGroups(t, inv, map[string]string{"all": "m3 n1 n2"})
	equal(t, "address", inv.Host("m3").Address, "10.0.1.3")
}
