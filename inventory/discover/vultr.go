package discover

func vultr() provider {
	instance := machineType{
		types:       []string{"vultr_instance"},
		name:        paths{"label", "hostname"},
		incarnation: paths{"id"},
		zone:        paths{"region"},
		tags:        paths{"tags"},
		power:       paths{"power_status"},
		private:     paths{"internal_ip"},
		public:      paths{"main_ip", "v6_main_ip"},
	}
	// Another system or application replaces an instance, but reinstalls these two.
	server := instance
	server.types = []string{"vultr_server"}
	server.marks = paths{"os_id", "app_id"}
	metal := server
	metal.types = []string{"vultr_bare_metal_server"}
	metal.power = nil
	return provider{
		title:    "Vultr",
		machines: []machineType{instance, server, metal},
		attachments: []attachmentType{{
			types:     []string{"vultr_reserved_ip"},
			machine:   paths{"instance_id"},
			public:    paths{"subnet"},
			secondary: true,
		}},
	}
}
