package discover

func incus() provider {
	return provider{
		title: "Incus and LXD",
		machines: []machineType{{
			types:       []string{"incus_instance", "lxd_instance", "lxd_container"},
			name:        paths{"name"},
			incarnation: paths{"mac_address"},
			zone:        paths{"target"},
			either:      paths{"ipv4_address", "ip_address", "ipv6_address"},
		}},
	}
}
