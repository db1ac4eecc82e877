package discover

func linode() provider {
	return provider{
		title: "Linode",
		machines: []machineType{{
			types:       []string{"linode_instance"},
			name:        paths{"label"},
			incarnation: paths{"id"},
			zone:        paths{"region"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			// private_ip is a switch, not an address.
			private: paths{"private_ip_address", "interface.ipv4.vpc", "interface.ipam_address"},
			public:  paths{"ip_address", "ipv4"},
		}},
	}
}
