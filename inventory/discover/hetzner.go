package discover

func hetzner() provider {
	return provider{
		title: "Hetzner Cloud",
		machines: []machineType{{
			types:       []string{"hcloud_server"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"location", "datacenter"},
			tags:        paths{"labels"},
			power:       paths{"status"},
			private:     paths{"network.ip"},
			public:      paths{"ipv4_address", "ipv6_address"},
		}},
		attachments: []attachmentType{{
			types:     []string{"hcloud_server_network"},
			machine:   paths{"server_id"},
			private:   paths{"ip"},
			secondary: true,
		}, {
			types:   []string{"hcloud_floating_ip", "data.hcloud_floating_ip"},
			machine: paths{"server_id"},
			public:  paths{"ip_address"},
		}, {
			types:       []string{"hcloud_floating_ip_assignment"},
			machine:     paths{"server_id"},
			holder:      paths{"floating_ip_id"},
			association: true,
		}},
	}
}
