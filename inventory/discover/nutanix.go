package discover

import "net/netip"

func nutanix() provider {
	return provider{
		title: "Nutanix",
		machines: []machineType{{
			types:         []string{"nutanix_virtual_machine"},
			name:          paths{"name"},
			incarnation:   paths{"id"},
			zone:          paths{"cluster_name"},
			power:         paths{"power_state"},
			either:        paths{"nic_list_status.ip_endpoint_list.ip", "nic_list.ip_endpoint_list.ip"},
			reported:      paths{"nic_list_status.ip_endpoint_list.ip"},
			moreAddresses: addNutanixFloatingIP,
		}},
	}
}

func addNutanixFloatingIP(m *Machine) {
	if floating, path := (paths{"nic_list_status.floating_ip"}).firstIP(m.Attributes, netip.Addr.Is4); floating != "" {
		m.setPublicIP(floating, attributePhrase(path))
	}
}
