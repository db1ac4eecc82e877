package discover

// huawei also covers Open Telekom Cloud, which runs the same software.
func huawei() provider {
	return provider{
		title:    "Huawei Cloud and Open Telekom Cloud",
		machines: []machineType{novaInstance("huaweicloud_compute_instance", "opentelekomcloud_compute_instance_v2")},
		attachments: append(floatingAddresses("opentelekomcloud", "_v2"), attachmentType{
			types:       []string{"huaweicloud_compute_eip_associate"},
			machine:     paths{"instance_id"},
			public:      paths{"public_ip"},
			association: true,
		}),
		scalingGroups: []string{"huaweicloud_as_group", "opentelekomcloud_as_group_v1"},
	}
}
