package discover

func vSphere() provider {
	return provider{
		title: "vSphere",
		machines: []machineType{{
			types:       []string{"vsphere_virtual_machine"},
			name:        paths{"name"},
			incarnation: paths{"uuid", "id"},
			zone:        paths{"datacenter"},
			tags:        paths{"custom_configuration_parameters"},
			power:       paths{"power_state"},
			either: paths{"default_ip_address", "network_interface.ipv4_address",
				"clone.customize.network_interface.ipv4_address", "guest_ip_addresses"},
			reported: paths{"default_ip_address", "guest_ip_addresses"},
			also:     paths{"tags", "custom_attributes"},
			adjust:   nameVSphereTags,
		}},
		others: map[string][]string{
			"vsphere_tag": {"id", "name", "category_id"}, "data.vsphere_tag": {"id", "name", "category_id"},
			"vsphere_tag_category": {"id", "name"}, "data.vsphere_tag_category": {"id", "name"},
			"vsphere_custom_attribute": {"id", "name"}, "data.vsphere_custom_attribute": {"id", "name"},
		},
	}
}

// nameVSphereTags looks up the ids that a machine holds in place of tags. A tag
// becomes CATEGORY = NAME, or a plain word if its category is not in the state.
func nameVSphereTags(m *Machine, others *related) string {
	// The old parameters carried cloud-init data too, which is no tag.
	tags := map[string]string{}
	for key, value := range m.Tags {
		if isRoleTag(key) {
			tags[key] = value
		}
	}
	for _, id := range (paths{"tags"}).all(m.Attributes) {
		tag := others.attributes("vsphere_tag", id)
		name := text(tag["name"])
		category := text(others.attributes("vsphere_tag_category", text(tag["category_id"]))["name"])
		switch {
		case name == "":
		case category == "":
			tags[name] = ""
		case tags[category] != "":
			tags[category] += "," + name
		default:
			tags[category] = name
		}
	}
	for id, value := range readTags(m.Attributes, paths{"custom_attributes"}) {
		if name := text(others.attributes("vsphere_custom_attribute", id)["name"]); name != "" {
			tags[name] = value
		}
	}
	m.Tags = tags
	return ""
}
