package discover

func openNebula() provider {
	return provider{
		title: "OpenNebula",
		machines: []machineType{{
			types:       []string{"opennebula_virtual_machine"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			tags:        paths{"tags"},
			either:      paths{"ip", "nic.computed_ip", "template_nic.computed_ip"},
		}},
	}
}
