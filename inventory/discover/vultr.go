package discover

func vultr() provider {
	return provider{
		title: "Vultr",
		machines: []machineType{{
			types:       []string{"vultr_instance", "vultr_bare_metal_server", "vultr_server"},
			name:        paths{"label", "hostname"},
			incarnation: paths{"id"},
			zone:        paths{"region"},
			tags:        paths{"tags"},
			private:     paths{"internal_ip"},
			public:      paths{"main_ip", "v6_main_ip"},
		}},
		attachments: []attachmentType{{
			types:     []string{"vultr_reserved_ip"},
			machine:   paths{"instance_id"},
			public:    paths{"subnet"},
			secondary: true,
		}},
	}
}
