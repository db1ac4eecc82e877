package discover

func equinix() provider {
	return provider{
		title: "Equinix Metal",
		machines: []machineType{{
			types:       []string{"equinix_metal_device", "metal_device", "packet_device"},
			name:        paths{"hostname"},
			incarnation: paths{"id"},
			marks:       paths{"operating_system"},
			unseen:      "A reinstall for new `user_data` or `custom_data`",
			zone:        paths{"metro", "deployed_facility", "facility"},
			tags:        paths{"tags"},
			power:       paths{"state"},
			stopped:     []string{"inactive", "powering_off"},
			private:     paths{"access_private_ipv4", "network[public=false].address"},
			public:      paths{"access_public_ipv4", "network[public=true].address", "access_public_ipv6"},
		}},
	}
}
