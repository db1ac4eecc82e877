package discover

import "github.com/muster/muster/inventory"

func scaleway() provider {
	return provider{
		title: "Scaleway",
		machines: []machineType{{
			types:       []string{"scaleway_instance_server", "scaleway_server"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			marks:       paths{"root_volume.volume_id"},
			spellMark:   afterLastSlash,
			zone:        paths{"zone"},
			tags:        paths{"tags"},
			power:       paths{"state"},
			private:     paths{"private_ip", "private_ips.address"},
			public:      paths{"public_ip", "public_ips.address", "ipv6_address", "public_ipv6"},
		}, {
			types:       []string{"scaleway_baremetal_server"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			marks:       paths{"os"},
			spellMark:   afterLastSlash,
			unseen:      "A reinstall through `reinstall_on_config_changes`",
			zone:        paths{"zone"},
			tags:        paths{"tags"},
			private:     paths{"private_ips.address"},
			public:      paths{"ipv4.address", "ips.address"},
		}},
		attachments: []attachmentType{{
			types:   []string{"scaleway_ip"},
			machine: paths{"server"},
			public:  paths{"ip"},
		}, {
			types:     []string{"scaleway_instance_ip"},
			machine:   paths{"server_id"},
			public:    paths{"address"},
			secondary: true,
		}, {
			types:     []string{"scaleway_instance_private_nic"},
			machine:   paths{"server_id"},
			private:   paths{"private_ips.address"},
			secondary: true,
		}},
		clusters: []clusterType{{
			types:       []string{"scaleway_k8s_cluster"},
			endpoint:    paths{"apiserver_url"},
			incarnation: paths{"id"},
			also:        paths{"kubeconfig"},
			access:      func(attributes map[string]any) inventory.ClusterAccess { return blockAccess(attributes, "kubeconfig") },
		}},
		scalingGroups: []string{"scaleway_autoscaling_instance_group"},
	}
}
