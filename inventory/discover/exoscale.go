package discover

func exoscale() provider {
	return provider{
		title: "Exoscale",
		machines: []machineType{{
			types:       []string{"exoscale_compute_instance"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"zone"},
			tags:        paths{"labels"},
			power:       paths{"state"},
			private:     paths{"network_interface.ip_address"},
			public:      paths{"public_ip_address", "ipv6_address"},
		}, {
			types:       []string{"exoscale_compute"},
			name:        paths{"name", "display_name"},
			incarnation: paths{"id"},
			zone:        paths{"zone"},
			tags:        paths{"tags"},
			power:       paths{"state"},
			either:      paths{"ip_address", "ip6_address"},
		}, {
			types:       []string{"exoscale_instance_pool"},
			members:     "instances",
			name:        paths{"name"},
			incarnation: paths{"id"},
			tags:        paths{"labels"},
			public:      paths{"public_ip_address", "ipv6_address"},
		}},
	}
}
