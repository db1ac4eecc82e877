package discover

func equinix() provider {
	return provider{
		title: "Equinix Metal",
		machines: []machineType{{
			types:       []string{"equinix_metal_device", "metal_device", "packet_device"},
			name:        paths{"hostname"},
			incarnation: paths{"id"},
			zone:        paths{"metro", "deployed_facility", "facility"},
			tags:        paths{"tags"},
			private:     paths{"access_private_ipv4", "network[public=false].address"},
			public:      paths{"access_public_ipv4", "network[public=true].address"},
		}},
	}
}
