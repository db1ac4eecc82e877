package discover

func cloudStack() provider {
	return provider{
		title: "CloudStack",
		machines: []machineType{{
			types:       []string{"cloudstack_instance"},
			name:        paths{"name", "display_name"},
			incarnation: paths{"id"},
			zone:        paths{"zone"},
			tags:        paths{"tags"},
			either:      paths{"ip_address", "ipaddress"},
		}},
		attachments: []attachmentType{{
			types:  []string{"cloudstack_ipaddress"},
			public: paths{"ip_address"},
		}, {
			types:       []string{"cloudstack_static_nat"},
			machine:     paths{"virtual_machine_id"},
			holder:      paths{"ip_address_id"},
			association: true,
		}},
	}
}
