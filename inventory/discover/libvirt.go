package discover

func libvirt() provider {
	return provider{
		title: "libvirt",
		machines: []machineType{{
			types: []string{"libvirt_domain"},
			name:  paths{"name"},
			// From version 0.9 the id is a number that changes at every start.
			incarnation: paths{"uuid", "id"},
			unseen:      "A new volume under a domain that stays, and a replacement with a fixed `uuid`",
			power:       paths{"running"},
			stopped:     []string{"false"},
			either:      paths{"network_interface.addresses"},
			reported:    paths{"network_interface.addresses"},
			dns:         paths{"network_interface.hostname"},
			handles:     paths{"uuid", "name"},
		}},
		attachments: []attachmentType{{
			// From version 0.9 this is the only place that has the addresses.
			types:       []string{"data.libvirt_domain_interface_addresses"},
			machine:     paths{"id", "domain"},
			either:      paths{"interfaces.addrs.addr"},
			guestReport: libvirtReport,
			secondary:   true,
		}},
	}
}

func libvirtReport(attributes map[string]any) guestReport {
	var report guestReport
	walk(attributes, "interfaces", func(value any) bool {
		device, _ := value.(map[string]any)
		report.add(text(device["name"]), paths{"addrs.addr"}.all(device))
		return true
	})
	return report
}
