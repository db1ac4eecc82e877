package discover

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/muster/muster/inventory"
)

// This file keeps the first edition's way of reading a state, mistakes included.
// A record that it wrote is migrated by comparing the two readings, so a change
// to what any type gives must leave the first edition's result as it is.

func catalogOf(edition inventory.Edition) catalog {
	if edition == inventory.FirstEdition {
		return firstEditionTypes()
	}
	return knownTypes()
}

// IsLaterType reports whether muster has learnt of the resource type since the first edition.
func IsLaterType(name string) bool {
	switch name {
	case "ibm_is_bare_metal_server", "ibm_pi_instance", "ionoscloud_gpu_server", "nutanix_virtual_machine_v2", "opentelekomcloud_ecs_instance_v1",
		"aws_ec2_instance_state", "huaweicloud_vpc_eip_associate", "ibm_is_bare_metal_server_network_interface_floating_ip",
		"linode_interface", "opentelekomcloud_vpc_eip_v1",
		"azurerm_kubernetes_automatic_cluster", "digitalocean_kubernetes_cluster", "linode_lke_cluster",
		"openstack_containerinfra_cluster_v1", "scaleway_k8s_cluster",
		"alicloud_ecs_instance_set", "ionoscloud_autoscaling_group", "scaleway_autoscaling_instance_group":
		return true
	}
	return false
}

func (f *finder) hasOnlyLaterTypes() bool {
	return !slices.ContainsFunc(f.Machines, func(m *Machine) bool { return !m.OfLaterType || m.Declared }) &&
		!slices.ContainsFunc(f.Clusters, func(c *inventory.Cluster) bool { return !IsLaterType(c.Type) })
}

// preferOutputs takes the hosts from the outputs if those have any, as the first
// edition did in a state whose types it did not know. The machines would have other
// names and groups.
func (f *finder) preferOutputs() {
	before := f.Found
	f.Machines = nil
	if err := f.useAllOutputs(); err != nil || len(f.Machines) == 0 {
		f.Found = before
		f.offerInventories()
		return
	}
	for _, m := range before.Machines {
		f.Ignored = append(f.Ignored, Ignored{m.Resource, m.MachineName, "the hosts come from the outputs"})
	}
	if len(before.Machines) > 0 {
		f.Notes = append(f.Notes, fmt.Sprintf("the hosts come from the outputs; to list the machines instead, put `machine %q {}` in the inventory block",
			before.Machines[0].Type))
	}
}

var firstEditionTypes = sync.OnceValue(func() catalog {
	known := newCatalog(providers())
	maps.DeleteFunc(known, func(name string, _ catalogEntry) bool { return IsLaterType(name) })
	for name, entry := range known {
		switch {
		case entry.machine != nil:
			entry.machine = firstEditionMachine(name, *entry.machine)
		case entry.attachment != nil:
			entry.attachment.guestReport = nil
		case entry.cluster != nil:
			entry.cluster.lasting = nil
		}
		known[name] = entry
	}
	return known
})

// laterPaths are, by type, the paths that the first edition did not read.
var laterPaths = map[string]paths{
	"alicloud_instance":                     {"status", "ipv6_addresses"},
	"equinix_metal_device":                  {"state", "access_public_ipv6"},
	"exoscale_compute":                      {"state", "ip6_address"},
	"exoscale_compute_instance":             {"state"},
	"huaweicloud_compute_instance":          {"status", "network.fixed_ip_v6"},
	"ibm_compute_vm_instance":               {"ipv6_address"},
	"ibm_is_instance":                       {"status"},
	"incus_instance":                        {"status"},
	"ionoscloud_server":                     {"vm_state"},
	"libvirt_domain":                        {"running"},
	"linode_instance":                       {"ipv6"},
	"nutanix_virtual_machine":               {"power_state"},
	"opennebula_virtual_machine":            {"state", "ip6", "ip6_global", "ip6_ula"},
	"openstack_compute_instance_v2":         {"network.fixed_ip_v6"},
	"opentelekomcloud_compute_instance_v2":  {"network.fixed_ip_v6"},
	"proxmox_lxc_guest":                     {"power_state", "networks.*.mac", "networks.*.ipv4.address", "network.ipv6_address", "networks.*.ipv6.address"},
	"proxmox_virtual_environment_container": {"started"},
	"proxmox_virtual_environment_vm":        {"started"},
	"proxmox_vm_qemu":                       {"power_state", "vm_state", "ipconfig2", "ipconfig3"},
	"tencentcloud_instance":                 {"instance_status", "ipv6_addresses", "public_ipv6_addresses"},
	"triton_machine":                        {"state"},
	"vkcs_compute_instance":                 {"network.fixed_ip_v6"},
	"vsphere_virtual_machine":               {"power_state"},
	"vultr_server":                          {"power_status"},
	"vultr_instance":                        {"power_status"},
}

func firstEditionMachine(name string, kind machineType) *machineType {
	later := laterPaths[kind.types[0]]
	for _, list := range []*paths{&kind.incarnation, &kind.power, &kind.private, &kind.public, &kind.either} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(path string) bool { return slices.Contains(later, path) })
	}
	kind.marks = nil
	kind.pairs = tagPairs{}
	kind.unseen = ""
	kind.stopped = nil
	kind.reported = nil
	kind.moreAddresses = nil
	kind.afterAttaching = nil
	if name == "proxmox_virtual_environment_vm" || name == "proxmox_virtual_environment_container" {
		kind.adjust = firstEditionAdjustProxmox
	}
	return &kind
}

// firstEditionAdjustProxmox reads no IPv6 address, and knows a bridge only by its name.
func firstEditionAdjustProxmox(m *Machine, _ *related) string {
	if isProxmoxTemplate(m) {
		return "it is a template"
	}
	var report guestReport
	eachProxmoxDevice(m.Attributes, "ipv4", func(device string, addresses []string) {
		for _, address := range addresses {
			if ip, ok := parseIP(address); ok && !ip.IsLoopback() && !isGuestBridge(device) {
				report = append(report, address)
			}
		}
	})
	if len(report) > 0 {
		m.takeReport(report, "")
	}
	return ""
}
