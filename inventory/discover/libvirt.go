package discover

func libvirt() provider {
	return provider{
		title: "libvirt",
		machines: []machineType{{
			types: []string{"libvirt_domain"},
			name:  paths{"name"},
			// From version 0.9 the id is a number that changes at every start.
			incarnation: paths{"uuid", "id"},
			either:      paths{"network_interface.addresses"},
			dns:         paths{"network_interface.hostname"},
		}},
	}
}
