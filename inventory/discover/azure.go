package discover

import "github.com/muster/muster/inventory"

func azure() provider {
	return provider{
		title: "Azure",
		machines: []machineType{{
			types: []string{"azurerm_linux_virtual_machine", "azurerm_windows_virtual_machine"},
			name:  paths{"name"},
			// The id is only a path of names.
			incarnation: paths{"virtual_machine_id"},
			zone:        paths{"zone", "location"},
			tags:        paths{"tags"},
			private:     paths{"private_ip_address", "private_ip_addresses"},
			public:      paths{"public_ip_address", "public_ip_addresses"},
			dns:         paths{"computer_name"},
			handles:     paths{"network_interface_ids"},
		}, {
			// Nothing in this older resource changes when the machine is made again.
			types:   []string{"azurerm_virtual_machine"},
			name:    paths{"name"},
			unseen:  "Any replacement",
			zone:    paths{"zones", "location"},
			tags:    paths{"tags"},
			handles: paths{"primary_network_interface_id", "network_interface_ids"},
		}},
		attachments: []attachmentType{{
			types:   []string{"azurerm_network_interface", "data.azurerm_network_interface"},
			machine: paths{"id"},
			private: paths{"private_ip_address", "ip_configuration[primary=true].private_ip_address", "ip_configuration.private_ip_address"},
			holder:  paths{"ip_configuration[primary=true].public_ip_address_id", "ip_configuration.public_ip_address_id"},
		}, {
			// A dynamic address is empty until the machine runs, so people read it
			// back with the data source.
			types:  []string{"azurerm_public_ip", "data.azurerm_public_ip"},
			public: paths{"ip_address"},
		}},
		clusters: []clusterType{{
			types:             []string{"azurerm_kubernetes_cluster"},
			endpoint:          paths{"kube_config.host", "fqdn", "private_fqdn"},
			sensitiveEndpoint: true,
			incarnation:       paths{"fqdn", "private_fqdn", "kube_config.host"},
			// A private cluster can turn its public name on and off.
			lasting: paths{"private_fqdn", "fqdn"},
			also:    paths{"kube_config_raw"},
			access:  aksAccess,
		}, {
			types:             []string{"azurerm_kubernetes_automatic_cluster"},
			endpoint:          paths{"kube_config.host", "fully_qualified_domain_name", "private_fully_qualified_domain_name"},
			sensitiveEndpoint: true,
			incarnation:       paths{"fully_qualified_domain_name", "private_fully_qualified_domain_name"},
			lasting:           paths{"private_fully_qualified_domain_name", "fully_qualified_domain_name"},
			also:              paths{"kube_config_raw"},
			access:            aksAccess,
		}},
		scalingGroups: []string{
			"azurerm_linux_virtual_machine_scale_set", "azurerm_windows_virtual_machine_scale_set",
			"azurerm_orchestrated_virtual_machine_scale_set", "azurerm_virtual_machine_scale_set",
		},
	}
}

// aksAccess never takes kube_admin_config: on a cluster that uses Entra ID it
// would go around the operator's access control.
func aksAccess(attributes map[string]any) inventory.ClusterAccess {
	access := blockAccess(attributes, "kube_config")
	if access.Server == "" {
		access = readKubeconfig(text(attributes["kube_config_raw"]))
	} else if !hasCredentials(access) {
		access.Token = paths{"kube_config.password"}.text(attributes)
	}
	if !hasCredentials(access) {
		const serverID = "6dae42f8-4368-4678-94ff-3960e28e3630" // the same for every AKS cluster
		access.Plugin = []string{"kubelogin", "get-token", "--login", "azurecli", "--server-id", serverID}
	}
	return access
}
