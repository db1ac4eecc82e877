package discover

func tencent() provider {
	return provider{
		title: "Tencent Cloud",
		machines: []machineType{{
			types:       []string{"tencentcloud_instance"},
			name:        paths{"instance_name"},
			incarnation: paths{"id"},
			zone:        paths{"availability_zone"},
			tags:        paths{"tags"},
			private:     paths{"private_ip"},
			public:      paths{"public_ip"},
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
