package rules_test

import (
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

func TestMachinesArePlacedInNetworksAcrossStates(t *testing.T) {
	network := stateOf([]machine{
		{resource: "bastion", index: 0, name: "g1", ip: "10.0.0.1", publicIP: "203.0.113.1", more: object{"subnet_id": "s1"}},
		{resource: "bastion", index: 1, name: "g2", ip: "10.0.0.2", publicIP: "203.0.113.2", more: object{"subnet_id": "s2"}},
	}, nil, resource("aws_subnet", "all", object{"id": "s1", "vpc_id": "v1"}, object{"id": "s2", "vpc_id": "v2"}, object{"id": "s3", "vpc_id": "v2"}))
	const vnet = "/subscriptions/1/virtualnetworks/v"
	app := stateOf([]machine{{resource: "node", name: "ec2", ip: "10.0.3.1", more: object{"subnet_id": "s3"}}}, nil,
		resource("google_compute_instance", "gce", object{"name": "gce", "project": "p", "zone": "europe-west1-b",
			"network_interface": []any{object{"network_ip": "10.0.4.1", "network": "n", "subnetwork": "s"}}}),
		resource("openstack_compute_instance_v2", "nova", object{"id": "1", "name": "nova", "access_ip_v4": "10.0.5.1",
			"network": []any{object{"uuid": "ext", "fixed_ip_v4": "198.51.100.1"}, object{"uuid": "lan", "fixed_ip_v4": "10.0.5.1"}}}),
		resource("azurerm_linux_virtual_machine", "azure", object{"name": "azure", "private_ip_address": "10.0.6.1", "network_interface_ids": []any{"/NIC"}}),
		resource("azurerm_network_interface", "nic", object{"id": "/nic", "ip_configuration": []any{object{"subnet_id": vnet + "/subnets/s"}}}))
	inv := setup{states: states(network, app), input: rules.Input{Jump: true}}.build(t).Inventory
	for name, want := range map[string]inventory.Place{
		"ec2":   {Network: "v2", Subnet: "s3", Region: "eu-1"},
		"gce":   {Network: "n", Subnet: "s", Folder: "p", Region: "europe-west1"},
		"nova":  {Network: "lan"},
		"azure": {Network: vnet, Subnet: vnet + "/subnets/s"},
	} {
		equal(t, "the place of "+name, inv.Host(name).Place, &want)
	}
	equal(t, "the route", inv.Host("ec2").Route.String(), "via g2")
}

func TestWindowsMachinesHaveAGroup(t *testing.T) {
	image := resource("aws_ami", "server", object{"id": "ami-w", "platform": "windows"})
	image["mode"] = "data"
	state := stateOf([]machine{
		{resource: "node", index: 0, name: "linux", ip: "10.0.0.1", more: object{"ami": "ami-l", "get_password_data": false}},
		{resource: "node", index: 1, name: "asked", ip: "10.0.0.2", more: object{"get_password_data": true}},
		{resource: "node", index: 2, name: "imaged", ip: "10.0.0.3", more: object{"ami": "ami-w"}},
	}, nil, image,
		resource("azurerm_windows_virtual_machine", "sql", object{"name": "azure", "private_ip_address": "10.0.0.4"}),
		resource("google_compute_instance", "app", object{"name": "gce", "network_interface": []any{object{"network_ip": "10.0.0.5"}},
			"boot_disk": []any{object{"initialize_params": []any{object{"image": "windows-cloud/windows-2022"}}}}}),
		resource("vsphere_virtual_machine", "dc", object{"name": "vmware", "default_ip_address": "10.0.0.6", "guest_id": "windows9Server64Guest"}))
	const all = "asked imaged azure gce vmware"
	for block, want := range map[string]struct {
		members string
		implied bool
	}{
		``: {all, true},
		`group "windows" { vars = { ansible_connection = "winrm" } }`: {all, false},
		`group "managed" { children = ["windows"] }`:                  {all, false},
		`group "windows" { where = host.name == "linux" }`:            {"linux", false},
		`role "windows" { where = host.name == "linux" }`:             {"linux", false},
	} {
		result := setup{states: states(state), block: block}.build(t)
		wantGroups(t, result.Inventory, map[string]string{"windows": want.members})
		equal(t, block+": implied", result.Inventory.Group("windows").Implied, want.implied)
		equal(t, block+": warnings", len(result.Warnings), 0)
	}
}
