package discover

import (
	"cmp"
	"net"
	"net/url"

	"github.com/muster/muster/inventory"
)

func vkCloud() provider {
	return provider{
		title:       "VK Cloud",
		machines:    []machineType{novaInstance("vkcs_compute_instance")},
		attachments: floatingAddresses("vkcs", ""),
		clusters: []clusterType{{
			types:       []string{"vkcs_kubernetes_cluster", "vkcs_kubernetes_cluster_v2"},
			endpoint:    paths{"api_address"},
			incarnation: paths{"id"},
			also:        paths{"k8s_config", "api_lb_vip"},
			access:      vkCloudAccess,
		}},
	}
}

func vkCloudAccess(attributes map[string]any) inventory.ClusterAccess {
	access := readKubeconfig(text(attributes["k8s_config"]))
	access.Server = cmp.Or(access.Server, serverURL(text(attributes["api_address"])))
	if server, err := url.Parse(access.Server); err == nil && server.Port() != "" {
		if private := hostIP(text(attributes["api_lb_vip"])); private != "" {
			access.PrivateServer = "https://" + net.JoinHostPort(private, server.Port())
		}
	}
	if !hasCredentials(access) {
		// It reads the OS_* variables of the project's openrc file.
		access.Plugin = []string{"client-keystone-auth"}
	}
	return access
}
