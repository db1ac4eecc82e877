package discover

func openStack() provider {
	return provider{
		title:       "OpenStack",
		machines:    []machineType{novaInstance("openstack_compute_instance_v2")},
		attachments: floatingAddresses("openstack", "_v2"),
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
		private:     paths{"network[access_network=true].fixed_ip_v4", "access_ip_v4", "network.fixed_ip_v4", "access_ip_v6"},
		public:      paths{"floating_ip", "network.floating_ip", "public_ip"},
		handles:     paths{"network.port"},
	}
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
