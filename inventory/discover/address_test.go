package discover

import (
	"testing"

	"github.com/muster/muster/inventory"
)

// correctedAddresses want the private and the public address, as the first
// edition read them and as they are. The first are what that release's binary gave.
var correctedAddresses = map[string]struct{ state, first, want string }{
	"libvirt has only loopback so far": {`libvirt_domain.a {"id":3,"uuid":"u"}
		data.libvirt_domain_interface_addresses.a {"id":"u","interfaces":[{"name":"lo","addrs":[{"addr":"127.0.0.1"}]},{"name":"ens3","addrs":[{"addr":"169.254.3.4"},{"addr":"fe80::1"}]}]}`,
		"127.0.0.1 -", "- -"},
	"libvirt with Docker": {`libvirt_domain.a {"id":3,"uuid":"u"}
		data.libvirt_domain_interface_addresses.a {"id":"u","interfaces":[{"name":"ens3","addrs":[{"addr":"203.0.113.5"}]},{"name":"docker0","addrs":[{"addr":"10.200.0.1"}]}]}`,
		"10.200.0.1 203.0.113.5", "- 203.0.113.5"},
	"libvirt at Docker's usual address": {`libvirt_domain.a {"id":3,"uuid":"u"}
		data.libvirt_domain_interface_addresses.a {"id":"u","interfaces":[{"name":"ens3","addrs":[{"addr":"172.17.0.1"}]}]}`,
		"172.17.0.1 -", "172.17.0.1 -"},
	"libvirt with only IPv6": {`libvirt_domain.a {"id":3,"uuid":"u"}
		data.libvirt_domain_interface_addresses.a {"id":"u","interfaces":[{"name":"ens3","addrs":[{"addr":"fd00::5"}]}]}`,
		"- -", "fd00::5 -"},
	"libvirt before 0.9":    {`libvirt_domain.a {"id":"u","network_interface":[{"addresses":["172.17.0.1","10.0.0.5"]}]}`, "172.17.0.1 -", "10.0.0.5 -"},
	"vSphere with no route": {`vsphere_virtual_machine.a {"default_ip_address":"172.17.0.1","guest_ip_addresses":["172.17.0.1","10.0.0.5"]}`, "172.17.0.1 -", "10.0.0.5 -"},
	"Nutanix with Podman":   {`nutanix_virtual_machine.a {"nic_list_status":[{"ip_endpoint_list":[{"ip":"10.88.0.1"},{"ip":"10.0.0.5"}]}]}`, "10.88.0.1 -", "10.0.0.5 -"},
	"Nutanix's floating":    {`nutanix_virtual_machine.a {"nic_list_status":[{"ip_endpoint_list":[{"ip":"10.0.0.5"}],"floating_ip":"203.0.113.5"}]}`, "10.0.0.5 -", "10.0.0.5 203.0.113.5"},
	"LXD picks a bridge": {`lxd_instance.a {"ipv4_address":"10.244.0.1","interfaces":{"eth0":{"name":"eth0","ips":[{"address":"fe80::1"},{"address":"10.0.0.5"}]}}}`,
		"10.244.0.1 -", "10.0.0.5 -"},
	"LXD picks Docker's bridge": {`lxd_container.a {"ipv4_address":"172.17.0.1"}`, "172.17.0.1 -", "- -"},
	"Incus picks its second device": {`incus_instance.a {"ipv4_address":"10.1.0.5","interfaces":{"eth0":{"ip_addresses":[{"address":"10.0.0.5"}]},"eth1":{"ip_addresses":[{"address":"10.1.0.5"}]}}}`,
		"10.1.0.5 -", "10.1.0.5 -"},

	"OpenStack, external first": {`openstack_compute_instance_v2.a {"access_ip_v4":"203.0.113.5","network":[{"fixed_ip_v4":"203.0.113.5"},{"fixed_ip_v4":"10.0.0.5"}]}`,
		"203.0.113.5 -", "10.0.0.5 203.0.113.5"},
	"OpenStack, external second": {`vkcs_compute_instance.a {"access_ip_v4":"10.0.0.5","network":[{"fixed_ip_v4":"10.0.0.5"},{"fixed_ip_v4":"203.0.113.5"}]}`,
		"10.0.0.5 -", "10.0.0.5 203.0.113.5"},
	"OpenStack, external alone": {`openstack_compute_instance_v2.a {"access_ip_v4":"203.0.113.5"}`, "203.0.113.5 -", "- 203.0.113.5"},
	"OpenStack, told to use the LAN": {`openstack_compute_instance_v2.a {"network":[{"fixed_ip_v4":"203.0.113.5"},{"fixed_ip_v4":"10.0.0.5","access_network":true}]}`,
		"10.0.0.5 -", "10.0.0.5 -"},
	"OpenStack, a LAN in a public range": {`openstack_compute_instance_v2.a {"id":"u","access_ip_v4":"198.51.100.5"}
		openstack_networking_floatingip_v2.a {"fixed_ip":"198.51.100.5","address":"203.0.113.5"}`, "198.51.100.5 203.0.113.5", "198.51.100.5 203.0.113.5"},
	"OpenStack's brackets": {`openstack_compute_instance_v2.a {"access_ip_v6":"[2001:db8::5]"}`, "- -", "- 2001:db8::5"},
	"Huawei's elastic address": {`huaweicloud_compute_instance.a {"id":"u","access_ip_v4":"10.0.0.5","network":[{"port":"p"}]}
		huaweicloud_vpc_eip_associate.a {"public_ip":"203.0.113.5","port_id":"p"}`, "10.0.0.5 -", "10.0.0.5 203.0.113.5"},

	"Linode only in a VPC": {`linode_instance.a {"ip_address":"203.0.113.5","interface":[{"purpose":"vpc","ipv4":[{"vpc":"10.0.0.5","nat_1_1":""}]}]}`,
		"10.0.0.5 203.0.113.5", "10.0.0.5 -"},
	"Linode in a VPC with NAT": {`linode_instance.a {"ip_address":"203.0.113.5","interface":[{"purpose":"vpc","ipv4":[{"vpc":"10.0.0.5","nat_1_1":"any"}]}]}`,
		"10.0.0.5 203.0.113.5", "10.0.0.5 203.0.113.5"},
	"Linode's set": {`linode_instance.a {"private_ip_address":"192.168.1.5","ipv4":["192.168.1.5","203.0.113.5"]}`, "192.168.1.5 192.168.1.5", "192.168.1.5 203.0.113.5"},

	"Telmate's numbered networks": {`proxmox_lxc_guest.a {"networks":[{"net0":[],"net1":[{"ipv4":[{"address":"203.0.113.5/24"}]}],"net10":[{"ipv4":[{"address":"10.0.0.5/24"}]}]}]}`,
		"- -", "10.0.0.5 203.0.113.5"},
	"Telmate's container by IPv6": {`proxmox_lxc_guest.a {"network":[{"ipv6_address":"fd00::5/64"}]}`, "- -", "fd00::5 -"},
	"Telmate's ip6":               {`proxmox_vm_qemu.a {"ipconfig0":"ip=dhcp,ip6=2001:db8::5/64,gw6=2001:db8::1"}`, "- -", "- 2001:db8::5"},
	"Telmate's third interface":   {`proxmox_vm_qemu.a {"ipconfig0":"ip=dhcp","ipconfig2":"ip=10.0.0.5/24"}`, "- -", "10.0.0.5 -"},
	"Telmate reports a bridge":    {`proxmox_vm_qemu.a {"default_ipv4_address":"172.17.0.1","ssh_host":"172.17.0.1","ssh_port":"22","ipconfig0":"ip=10.0.0.5/24"}`, "172.17.0.1 -", "10.0.0.5 -"},
	"bpg by IPv6": {`proxmox_virtual_environment_vm.a {"network_interface_names":["lo","eth0"],"ipv4_addresses":[["127.0.0.1"],[]],"ipv6_addresses":[["::1"],["fe80::1","2001:db8::5"]]}`,
		"- -", "- 2001:db8::5"},
	"bpg's container by IPv6": {`proxmox_virtual_environment_container.a {"ipv4":{},"ipv6":{"eth0":"fd00::5"}}`, "- -", "fd00::5 -"},
	"bpg with no names":       {`proxmox_virtual_environment_vm.a {"ipv4_addresses":[["172.17.0.1"],["10.0.0.5"]]}`, "172.17.0.1 -", "10.0.0.5 -"},

	"Alibaba by IPv6":    {`alicloud_instance.a {"ipv6_addresses":["2001:db8::5"]}`, "- -", "- 2001:db8::5"},
	"Equinix by IPv6":    {`equinix_metal_device.a {"access_public_ipv6":"2001:db8::5"}`, "- -", "- 2001:db8::5"},
	"Exoscale by IPv6":   {`exoscale_compute.a {"ip6_address":"2001:db8::5"}`, "- -", "- 2001:db8::5"},
	"IBM by IPv6":        {`ibm_compute_vm_instance.a {"ipv6_address":"2001:db8::5"}`, "- -", "- 2001:db8::5"},
	"Linode by IPv6":     {`linode_instance.a {"ipv6":"2001:db8::5/128"}`, "- -", "- 2001:db8::5"},
	"OpenNebula by IPv6": {`opennebula_virtual_machine.a {"ip6_link":"fe80::1","ip6_ula":"fd00::5"}`, "- -", "fd00::5 -"},
	"Tencent by IPv6":    {`tencentcloud_instance.a {"ipv6_addresses":["fd00::5"],"public_ipv6_addresses":["2001:db8::5"]}`, "- -", "fd00::5 2001:db8::5"},
}

func TestWhichAddressesAreTheMachines(t *testing.T) {
	for name, test := range correctedAddresses {
		t.Run(name, func(t *testing.T) {
			expect(t, find(t, test.state), showAddresses, test.want)
			expect(t, findIn(t, stateOf(t, test.state), Options{Edition: inventory.FirstEdition}), showAddresses, test.first)
		})
	}
}

func TestTelmatesForwardedPort(t *testing.T) {
	for attributes, want := range map[string]string{
		`{"name":"a","ssh_host":"10.0.0.2","ssh_port":"22100"}`:                                   "a - - - @10.0.0.2 [ansible_port:22100]",
		`{"name":"a","ssh_host":"10.0.0.2","ssh_port":"22100","ipconfig0":"ip=10.1.0.5/24"}`:      "a - 10.1.0.5 - @10.0.0.2 [ansible_port:22100]",
		`{"name":"a","ssh_host":"10.0.0.2","ssh_port":"22100","default_ipv4_address":"10.1.0.5"}`: "a - 10.1.0.5 -",
		`{"name":"a","ssh_host":"10.1.0.5","ssh_port":"22"}`:                                      "a - 10.1.0.5 -",
	} {
		expect(t, find(t, "proxmox_vm_qemu.this "+attributes), showHost, want)
	}
}

func TestAMachineBlockKeepsAnExternalAddressPrivate(t *testing.T) {
	describe := func(string, map[string]any) (Facts, error) { return Facts{PrivateIP: "203.0.113.5"}, nil }
	options := Options{Custom: []MachineType{{Type: "openstack_compute_instance_v2", Describe: describe}}}
	found := findIn(t, stateOf(t, `openstack_compute_instance_v2.a {"access_ip_v4":"203.0.113.5"}`), options)
	expect(t, found, showAddresses, "203.0.113.5 -")
}
