package discover

func upCloud() provider {
	return provider{
		title: "UpCloud",
		machines: []machineType{{
			types:       []string{"upcloud_server"},
			name:        paths{"hostname"},
			incarnation: paths{"id"},
			zone:        paths{"zone"},
			tags:        paths{"labels", "tags"},
			private:     paths{"network_interface[type=private].ip_address", "network_interface[type=utility].ip_address"},
			public:      paths{"network_interface[type=public].ip_address"},
		}},
	}
}
