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
			handles:     paths{"uuid", "name"},
		}},
		attachments: []attachmentType{{
			// From version 0.9 this is the only place that has the addresses.
			types:     []string{"data.libvirt_domain_interface_addresses"},
			machine:   paths{"id", "domain"},
			either:    paths{"interfaces.addrs.addr"},
			secondary: true,
		}},
	}
}
