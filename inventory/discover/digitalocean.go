package discover

import "github.com/muster/muster/inventory"

func digitalOcean() provider {
	return provider{
		title: "DigitalOcean",
		machines: []machineType{{
			types:       []string{"digitalocean_droplet"},
			name:        paths{"name"},
			incarnation: paths{"id"},
			zone:        paths{"region"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			private:     paths{"ipv4_address_private"},
			public:      paths{"ipv4_address", "ipv6_address"},
		}},
		attachments: []attachmentType{{
			types:   []string{"digitalocean_reserved_ip", "digitalocean_floating_ip"},
			machine: paths{"droplet_id"},
			public:  paths{"ip_address"},
		}, {
			types:       []string{"digitalocean_reserved_ip_assignment", "digitalocean_floating_ip_assignment"},
			machine:     paths{"droplet_id"},
			public:      paths{"ip_address"},
			association: true,
		}},
		clusters: []clusterType{{
			types:       []string{"digitalocean_kubernetes_cluster"},
			endpoint:    paths{"endpoint"},
			incarnation: paths{"id"},
			also:        paths{"kube_config"},
			access:      doksAccess,
		}},
		scalingGroups: []string{"digitalocean_droplet_autoscale"},
	}
}

// doksAccess leaves the state's token alone, since by default it lasts only a week.
func doksAccess(attributes map[string]any) inventory.ClusterAccess {
	access := inventory.ClusterAccess{
		Server: serverURL(text(attributes["endpoint"])),
		CA:     decodePEM(paths{"kube_config.cluster_ca_certificate"}.text(attributes)),
	}
	if id := pluginArgument(text(attributes["id"])); id != "" {
		access.Plugin = []string{"doctl", "kubernetes", "cluster", "kubeconfig", "exec-credential", "--version=v1beta1", id}
	}
	return access
}
