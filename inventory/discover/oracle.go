package discover

func oracle() provider {
	return provider{
		title: "Oracle Cloud",
		machines: []machineType{{
			types:       []string{"oci_core_instance"},
			name:        paths{"display_name"},
			incarnation: paths{"id"},
			marks:       paths{"source_details.source_id"},
			zone:        paths{"availability_domain"},
			tags:        paths{"freeform_tags", "defined_tags"},
			power:       paths{"state"},
			private:     paths{"private_ip", "create_vnic_details.private_ip"},
			public:      paths{"public_ip"},
		}},
		attachments: []attachmentType{{
			types:  []string{"oci_core_public_ip"},
			public: paths{"ip_address"},
			heldAs: paths{"private_ip_id"},
		}, {
			// A reserved address is assigned to a private one, by an id that only these know.
			types:   []string{"oci_core_private_ip", "data.oci_core_private_ips"},
			machine: paths{"ip_address", "private_ips.ip_address"},
			holder:  paths{"id", "private_ips.id"},
		}},
		scalingGroups: []string{"oci_core_instance_pool"},
	}
}
