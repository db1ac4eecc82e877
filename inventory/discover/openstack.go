package discover

import (
	"net/netip"
	"strings"

	"github.com/muster/muster/inventory"
)

func openStack() provider {
	instance := novaInstance("openstack_compute_instance_v2")
	// image_name is no mark: a refresh changes it when the image is renamed or deleted.
	instance.marks = paths{"image_id"}
	instance.spellMark = func(imageID string) string {
		// An instance that boots from a volume has a sentence here.
		if strings.Contains(imageID, " ") {
			return ""
		}
		return imageID
	}
	return provider{
		title:       "OpenStack",
		machines:    []machineType{instance},
		attachments: floatingAddresses("openstack", "_v2"),
		clusters: []clusterType{{
			types:       []string{"openstack_containerinfra_cluster_v1"},
			endpoint:    paths{"api_address"},
			incarnation: paths{"id"},
			also:        paths{"kubeconfig"},
			access:      func(attributes map[string]any) inventory.ClusterAccess { return blockAccess(attributes, "kubeconfig") },
		}},
	}
}

// novaInstance describes OpenStack's instance, which several clouds have copied.
func novaInstance(types ...string) machineType {
	return machineType{
		types:       types,
		name:        paths{"name"},
		incarnation: paths{"id"},
		zone:        paths{"availability_zone"},
		tags:        paths{"metadata", "all_metadata", "tags", "all_tags", "tag"},
		power:       paths{"power_state"},
		stopped:     []string{"shelved"},
		private:     novaFixedIPs,
		public:      paths{"floating_ip", "network.floating_ip", "public_ip"},
		handles:     paths{"network.port"},

		moreAddresses:  preferNovaLAN,
		afterAttaching: placeNovaExternalIP,
	}
}

// novaFixedIPs are an instance's own addresses, the preferred one first. The
// state does not say which of them are on an external network.
var novaFixedIPs = paths{
	"network[access_network=true].fixed_ip_v4", "access_ip_v4", "network.fixed_ip_v4", "access_ip_v6", "network.fixed_ip_v6",
}

// preferNovaLAN takes an address in a private range over one that comes first.
func preferNovaLAN(m *Machine) {
	first, found := parseIP(m.PrivateIP)
	if found && isPublic(first) {
		onLAN := func(ip netip.Addr) bool { return isPrivate(ip) && ip.Is4() == first.Is4() }
		if lan, path := novaFixedIPs.firstIP(m.Attributes, onLAN); lan != "" {
			m.setPrivateIP(lan, attributePhrase(path))
		}
	}
	if m.hasAddress() {
		return
	}
	for _, path := range novaFixedIPs {
		for _, address := range (paths{path}).all(m.Attributes) {
			// Older releases of the provider put an IPv6 address in brackets.
			address = strings.Trim(address, "[]")
			if _, valid := parseIP(address); valid {
				m.setPrivateIP(address, attributePhrase(path))
				return
			}
		}
	}
}

// placeNovaExternalIP makes an address on an external network the public one.
// It leaves a machine that has a floating address alone: the address behind a
// floating one is on a private network, whatever its range.
func placeNovaExternalIP(m *Machine) {
	private, found := parseIP(m.PrivateIP)
	if !found || m.PublicIP != "" || m.Why.PrivateIP == machineBlock {
		return
	}
	if isPublic(private) {
		m.setPublicIP(m.PrivateIP, m.Why.PrivateIP)
		m.setPrivateIP("", "")
		return
	}
	if m.PrivateIP == novaFixedIPs[:1].text(m.Attributes) {
		// The operator has marked this network as the one to connect over.
		return
	}
	external, path := novaFixedIPs.firstIP(m.Attributes, func(ip netip.Addr) bool { return ip.Is4() && isPublic(ip) })
	m.setPublicIP(external, attributePhrase(path))
}

// floatingAddresses describes OpenStack's floating addresses. An instance often
// does not record its ports, so the fixed address is matched as a last resort.
func floatingAddresses(prefix, suffix string) []attachmentType {
	return []attachmentType{{
		types:      []string{prefix + "_networking_floatingip" + suffix, prefix + "_compute_floatingip" + suffix},
		machine:    paths{"instance_id", "port_id", "fixed_ip"},
		public:     paths{"address"},
		forwardsTo: paths{"fixed_ip"},
	}, {
		types:       []string{prefix + "_compute_floatingip_associate" + suffix, prefix + "_networking_floatingip_associate" + suffix},
		machine:     paths{"instance_id", "port_id", "fixed_ip"},
		public:      paths{"floating_ip"},
		forwardsTo:  paths{"fixed_ip"},
		association: true,
	}}
}
