package discover

func ibm() provider {
	return provider{
		title: "IBM Cloud",
		machines: []machineType{{
			types:       []string{"ibm_is_instance"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"zone"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			private:     paths{"primary_network_interface.primary_ip.address", "primary_network_interface.primary_ipv4_address", "primary_network_attachment.primary_ip.address"},
			handles:     paths{"primary_network_interface.id", "primary_network_attachment.virtual_network_interface.id"},
		}, {
			types:       []string{"ibm_compute_vm_instance", "softlayer_virtual_guest"},
			name:        paths{"hostname", "name"},
			incarnation: paths{"id"},
			zone:        paths{"datacenter", "region"},
			tags:        paths{"tags"},
			private:     paths{"ipv4_address_private"},
			public:      paths{"ipv4_address", "ipv6_address"},
		}},
		attachments: []attachmentType{{
			types:   []string{"ibm_is_floating_ip"},
			machine: paths{"target"},
			public:  paths{"address"},
		}},
		scalingGroups: []string{"ibm_is_instance_group"},
	}
}
