package discover

import (
	"encoding/base64"
	"slices"

	"github.com/muster/muster/inventory"
)

func linode() provider {
	return provider{
		title: "Linode",
		machines: []machineType{{
			types:       []string{"linode_instance"},
			name:        paths{"label"},
			incarnation: paths{"id"},
			unseen:      "A new boot disk, from a `disk` block or a `linode_instance_disk`",
			zone:        paths{"region"},
			tags:        paths{"tags"},
			power:       paths{"status"},
			// private_ip is a switch, not an address.
			private:       paths{"private_ip_address", "interface.ipv4.vpc", "interface.ipam_address"},
			public:        paths{"ip_address", "ipv4", "ipv6"},
			moreAddresses: correctLinodePublicIP,
		}},
		attachments: []attachmentType{{
			types:     []string{"linode_interface"},
			machine:   paths{"linode_id"},
			private:   paths{"vpc.ipv4.assigned_addresses[primary=true].address", "vpc.ipv4.assigned_addresses.address", "vlan.ipam_address"},
			public:    paths{"public.ipv4.assigned_addresses[primary=true].address", "public.ipv4.assigned_addresses.address", "vpc.ipv4.assigned_addresses.nat_1_1_address"},
			secondary: true,
		}},
		clusters: []clusterType{{
			types:       []string{"linode_lke_cluster"},
			name:        paths{"label"},
			endpoint:    paths{"api_endpoints"},
			incarnation: paths{"id"},
			also:        paths{"kubeconfig"},
			access: func(attributes map[string]any) inventory.ClusterAccess {
				// A kubeconfig that does not decode gives no access, as a missing one does.
				content, _ := base64.StdEncoding.DecodeString(text(attributes["kubeconfig"]))
				return readKubeconfig(string(content))
			},
		}},
	}
}

// correctLinodePublicIP mends two things. The set ipv4 holds the private address
// too. And every Linode is given a public address, which answers only if an
// interface leads to it.
func correctLinodePublicIP(m *Machine) {
	if m.PublicIP != "" && m.PublicIP == m.PrivateIP {
		public, path := paths{"ipv4"}.firstIP(m.Attributes, isPublic)
		m.setPublicIP(public, attributePhrase(path))
	}
	purposes := paths{"interface.purpose"}.all(m.Attributes)
	translated := paths{"interface.ipv4.nat_1_1"}.text(m.Attributes) != ""
	if len(purposes) > 0 && !slices.Contains(purposes, "public") && !translated {
		m.setPublicIP("", "")
	}
}
