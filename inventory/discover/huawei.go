package discover

// huawei also covers Open Telekom Cloud, which runs the same software.
func huawei() provider {
	instance := novaInstance("huaweicloud_compute_instance")
	instance.marks = paths{"image_id"}
	instance.power = paths{"status"}
	return provider{
		title: "Huawei Cloud and Open Telekom Cloud",
		machines: []machineType{instance, novaInstance("opentelekomcloud_compute_instance_v2"), {
			types:       []string{"opentelekomcloud_ecs_instance_v1"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"availability_zone"},
			tags:        paths{"tags"},
			private:     paths{"nics.ip_address"},
			handles:     paths{"nics.port_id"},
		}},
		attachments: append(floatingAddresses("opentelekomcloud", "_v2"), attachmentType{
			types:       []string{"huaweicloud_compute_eip_associate"},
			machine:     paths{"instance_id"},
			public:      paths{"public_ip"},
			association: true,
		}, attachmentType{
			types:       []string{"huaweicloud_vpc_eip_associate"},
			machine:     paths{"port_id", "fixed_ip"},
			public:      paths{"public_ip"},
			forwardsTo:  paths{"fixed_ip"},
			association: true,
		}, attachmentType{
			types:   []string{"opentelekomcloud_vpc_eip_v1"},
			machine: paths{"publicip.port_id"},
			public:  paths{"publicip.ip_address"},
		}),
		scalingGroups: []string{"huaweicloud_as_group", "opentelekomcloud_as_group_v1"},
	}
}
