package discover

func tencent() provider {
	return provider{
		title: "Tencent Cloud",
		machines: []machineType{{
			types:       []string{"tencentcloud_instance"},
			name:        paths{"instance_name"},
			incarnation: paths{"id"},
			marks:       paths{"image_id", "disable_security_service", "disable_monitor_service", "disable_automation_service"},
			// A refresh can change keep_image_login too, so it is no mark.
			unseen:  "A reinstall for a new `keep_image_login`",
			zone:    paths{"availability_zone"},
			tags:    paths{"tags"},
			power:   paths{"instance_status"},
			stopped: []string{"shutdown"},
			private: paths{"private_ip", "ipv6_addresses"},
			public:  paths{"public_ip", "public_ipv6_addresses"},
		}},
		attachments: []attachmentType{{
			types:  []string{"tencentcloud_eip"},
			public: paths{"public_ip"},
		}, {
			types:       []string{"tencentcloud_eip_association"},
			machine:     paths{"instance_id"},
			holder:      paths{"eip_id"},
			association: true,
		}},
		scalingGroups: []string{"tencentcloud_as_scaling_group"},
	}
}
