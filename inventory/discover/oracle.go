package discover

func oracle() provider {
	return provider{
		title: "Oracle Cloud",
		machines: []machineType{{
			types:       []string{"oci_core_instance"},
			name:        paths{"display_name"},
			incarnation: paths{"id"},
			zone:        paths{"availability_domain"},
			tags:        paths{"freeform_tags", "defined_tags"},
			private:     paths{"private_ip", "create_vnic_details.private_ip"},
			public:      paths{"public_ip"},
		}},
		scalingGroups: []string{"oci_core_instance_pool"},
	}
}
