package discover

import "github.com/muster/muster/inventory"

func yandex() provider {
	private := paths{"network_interface.ip_address", "network_interface.ipv6_address"}
	public := paths{"network_interface.nat_ip_address"}
	endpoint := paths{"master.external_v4_endpoint", "master.internal_v4_endpoint", "master.external_v6_endpoint"}
	return provider{
		title: "Yandex Cloud",
		machines: []machineType{{
			types:       []string{"yandex_compute_instance"},
			name:        paths{"name", "hostname"},
			incarnation: paths{"id"},
			zone:        paths{"zone"},
			tags:        paths{"labels"},
			power:       paths{"status"},
			private:     private,
			public:      public,
			dns:         paths{"fqdn"},
		}, {
			types:       []string{"yandex_compute_instance_group"},
			members:     "instances",
			id:          paths{"instance_id"},
			name:        paths{"name"},
			incarnation: paths{"instance_id"},
			zone:        paths{"zone_id"},
			tags:        paths{"instance_template.labels", "labels"},
			power:       paths{"status"},
			private:     private,
			public:      public,
			dns:         paths{"fqdn"},
		}},
		clusters: []clusterType{{
			types:       []string{"yandex_kubernetes_cluster"},
			endpoint:    endpoint,
			incarnation: paths{"id"},
			access: func(attributes map[string]any) inventory.ClusterAccess {
				return inventory.ClusterAccess{
					Server:        serverURL(endpoint.text(attributes)),
					PrivateServer: serverURL(paths{"master.internal_v4_endpoint"}.text(attributes)),
					CA:            decodePEM(paths{"master.cluster_ca_certificate"}.text(attributes)),
					Plugin:        []string{"yc", "k8s", "create-token"},
				}
			},
		}},
	}
}
