package discover

func ionos() provider {
	return provider{
		title: "IONOS",
		machines: []machineType{{
			types:       []string{"ionoscloud_server", "ionoscloud_cube_server", "ionoscloud_vcpu_server", "ionoscloud_gpu_server", "profitbricks_server"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"availability_zone"},
			pairs:       tagPairs{paths{"label"}, "key"},
			power:       paths{"vm_state"},
			either:      paths{"primary_ip"},
		}},
		scalingGroups: []string{"ionoscloud_autoscaling_group"},
	}
}
