package discover

func nutanix() provider {
	return provider{
		title: "Nutanix",
		machines: []machineType{{
			types:       []string{"nutanix_virtual_machine"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"cluster_name"},
			either:      paths{"nic_list_status.ip_endpoint_list.ip", "nic_list.ip_endpoint_list.ip"},
		}},
	}
}
