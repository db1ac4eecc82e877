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
			types:       []string{"ibm_is_bare_metal_server"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			marks:       paths{"image"},
			unseen:      "A reinstall with the same image, as for new `keys` or `user_data`",
			zone:        paths{"zone"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			private:     paths{"primary_network_interface.primary_ip.address", "primary_network_attachment.virtual_network_interface.primary_ip.address"},
			handles:     paths{"primary_network_interface.id", "primary_network_attachment.virtual_network_interface.id"},
		}, {
			// With pi_replicants, the attributes describe only the first machine.
			types:       []string{"ibm_pi_instance"},
			name:        paths{"pi_instance_name"},
			incarnation: paths{"instance_id"},
			tags:        paths{"pi_user_tags"},
			power:       paths{"status"},
			private:     paths{"pi_network.ip_address"},
			public:      paths{"pi_network.external_ip"},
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
			types:   []string{"ibm_is_floating_ip", "ibm_is_bare_metal_server_network_interface_floating_ip"},
			machine: paths{"target"},
			public:  paths{"address"},
		}},
		scalingGroups: []string{"ibm_is_instance_group"},
	}
}
