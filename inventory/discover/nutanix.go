package discover

import "net/netip"

func nutanix() provider {
	const card = "nics.nic_network_info.virtual_ethernet_nic_network_info."
	learnt := paths{card + "ipv4_info.learned_ip_addresses.value", "nics.network_info.ipv4_info.learned_ip_addresses.value"}
	category := []string{"id", "key", "value"}
	return provider{
		title: "Nutanix",
		machines: []machineType{{
			types:         []string{"nutanix_virtual_machine"},
			name:          paths{"name"},
			incarnation:   paths{"id"},
			zone:          paths{"cluster_name"},
			pairs:         tagPairs{paths{"categories"}, "name"},
			power:         paths{"power_state"},
			either:        paths{"nic_list_status.ip_endpoint_list.ip", "nic_list.ip_endpoint_list.ip"},
			reported:      paths{"nic_list_status.ip_endpoint_list.ip"},
			moreAddresses: addNutanixFloatingIP,
		}, {
			types:       []string{"nutanix_virtual_machine_v2"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			power:       paths{"power_state"},
			either:      append(paths{card + "ipv4_config.ip_address.value", "nics.network_info.ipv4_config.ip_address.value"}, learnt...),
			reported:    learnt,
			also:        paths{"categories"},
			adjust:      nameNutanixCategories,
		}},
		others: map[string][]string{"nutanix_category_v2": category, "data.nutanix_category_v2": category},
	}
}

// nameNutanixCategories looks up the ids that a machine holds in place of tags.
func nameNutanixCategories(m *Machine, others *related) string {
	for _, id := range (paths{"categories.ext_id"}).all(m.Attributes) {
		category := others.attributes("nutanix_category_v2", id)
		m.addTag(text(category["key"]), text(category["value"]))
	}
	return ""
}

func addNutanixFloatingIP(m *Machine) {
	if floating, path := (paths{"nic_list_status.floating_ip"}).firstIP(m.Attributes, netip.Addr.Is4); floating != "" {
		m.setPublicIP(floating, attributePhrase(path))
	}
}
