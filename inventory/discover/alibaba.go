package discover

func alibaba() provider {
	return provider{
		title: "Alibaba Cloud",
		machines: []machineType{{
			types:       []string{"alicloud_instance"},
			name:        paths{"instance_name", "host_name"},
			incarnation: paths{"id"},
			marks:       paths{"image_id", "system_disk_id"},
			zone:        paths{"availability_zone"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			private:     paths{"private_ip", "primary_ip_address"},
			public:      paths{"public_ip", "ipv6_addresses"},
		}},
		attachments: []attachmentType{{
			types:  []string{"alicloud_eip", "alicloud_eip_address"},
			public: paths{"ip_address"},
		}, {
			types:       []string{"alicloud_eip_association"},
			machine:     paths{"instance_id"},
			holder:      paths{"allocation_id"},
			association: true,
		}},
		scalingGroups: []string{"alicloud_ess_scaling_group", "alicloud_ecs_instance_set"},
	}
}
