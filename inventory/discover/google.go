package discover

import "github.com/muster/muster/inventory"

func google() provider {
	return provider{
		title: "Google Cloud",
		machines: []machineType{{
			types: []string{"google_compute_instance", "google_compute_instance_from_template", "google_compute_instance_from_machine_image"},
			name:  paths{"name"},
			// The id is only the name, which a new machine gets again.
			incarnation: paths{"instance_id", "creation_timestamp"},
			zone:        paths{"zone"},
			tags:        paths{"labels", "terraform_labels", "tags"},
			power:       paths{"current_status"},
			stopped:     []string{"suspending"},
			private:     paths{"network_interface.network_ip", "network_interface.address", "network_interface.ipv6_address"},
			public: paths{"network_interface.access_config.nat_ip", "network_interface.access_config.assigned_nat_ip",
				"network_interface.ipv6_access_config.external_ipv6"},
			dns: paths{"hostname"},
		}},
		clusters: []clusterType{{
			types:       []string{"google_container_cluster"},
			endpoint:    paths{"endpoint"},
			incarnation: paths{"endpoint", "master_auth.cluster_ca_certificate"},
			// The endpoint changes with enable_private_endpoint.
			lasting: paths{"master_auth.cluster_ca_certificate"},
			also:    paths{"private_cluster_config", "control_plane_endpoints_config"},
			access:  gkeAccess,
		}},
		scalingGroups: []string{"google_compute_instance_group_manager", "google_compute_region_instance_group_manager"},
	}
}

// gkeAccess leaves out the legacy client certificate in master_auth: it has no
// rights under RBAC, and would be offered in place of the plugin's token.
func gkeAccess(attributes map[string]any) inventory.ClusterAccess {
	access := inventory.ClusterAccess{
		Server:        serverURL(text(attributes["endpoint"])),
		PrivateServer: serverURL(paths{"private_cluster_config.private_endpoint"}.text(attributes)),
		CA:            decodePEM(paths{"master_auth.cluster_ca_certificate"}.text(attributes)),
		Plugin:        []string{"gke-gcloud-auth-plugin"},
	}
	// With its IP endpoints off, a cluster is reached through Google's front
	// end, whose certificate is from a public authority.
	dns := serverURL(paths{"control_plane_endpoints_config.dns_endpoint_config.endpoint"}.text(attributes))
	if dns != "" && (access.Server == "" || access.Server == dns) {
		access.Server = dns
		access.PrivateServer = ""
		access.CA = nil
	}
	return access
}
