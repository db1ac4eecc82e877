package discover

func ionos() provider {
	return provider{
		title: "IONOS",
		machines: []machineType{{
			types:       []string{"ionoscloud_server", "ionoscloud_cube_server", "ionoscloud_vcpu_server", "profitbricks_server"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"availability_zone"},
			power:       paths{"vm_state"},
			either:      paths{"primary_ip"},
		}},
	}
}
