package discover

func digitalOcean() provider {
	return provider{
		title: "DigitalOcean",
		machines: []machineType{{
			types:       []string{"digitalocean_droplet"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"region"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			private:     paths{"ipv4_address_private"},
			public:      paths{"ipv4_address", "ipv6_address"},
		}},
		attachments: []attachmentType{{
			types:   []string{"digitalocean_reserved_ip", "digitalocean_floating_ip"},
			machine: paths{"droplet_id"},
			public:  paths{"ip_address"},
		}, {
			types:       []string{"digitalocean_reserved_ip_assignment", "digitalocean_floating_ip_assignment"},
			machine:     paths{"droplet_id"},
			public:      paths{"ip_address"},
			association: true,
		}},
		scalingGroups: []string{"digitalocean_droplet_autoscale"},
	}
}
