package discover

func openNebula() provider {
	return provider{
		title: "OpenNebula",
		machines: []machineType{{
			types:       []string{"opennebula_virtual_machine"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			tags:        paths{"tags"},
			power:       paths{"state"},
			// These are STOPPED, SUSPENDED, POWEROFF and UNDEPLOYED.
			stopped: []string{"4", "5", "8", "9"},
			either:  paths{"ip", "nic.computed_ip", "template_nic.computed_ip", "ip6", "ip6_global", "ip6_ula"},
		}},
	}
}
