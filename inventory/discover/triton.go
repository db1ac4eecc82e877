package discover

func triton() provider {
	return provider{
		title: "Triton",
		machines: []machineType{{
			types:       []string{"triton_machine"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			tags:        paths{"tags"},
			power:       paths{"state"},
			either:      paths{"ips", "primaryip"},
			dns:         paths{"domain_names"},
		}},
	}
}
