package discover

import (
	"net/netip"
	"slices"
	"strings"
)

// proxmox covers bpg/proxmox and Telmate/proxmox. Their ids are numbers that a
// new machine gets again, so the incarnation is a UUID or a MAC address.
func proxmox() provider {
	configured := paths{"initialization.ip_config.ipv4.address", "initialization.ip_config.ipv6.address"}
	return provider{
		title: "Proxmox",
		machines: []machineType{{
			types:       []string{"proxmox_virtual_environment_vm"},
			name:        paths{"name"},
			incarnation: paths{"smbios.uuid", "network_device.mac_address"},
			zone:        paths{"node_name"},
			tags:        paths{"tags"},
			either:      configured,
			also:        paths{"template", "ipv4_addresses", "network_interface_names"},
			adjust:      adjustProxmox,
		}, {
			types:       []string{"proxmox_virtual_environment_container"},
			name:        paths{"initialization.hostname"},
			incarnation: paths{"network_interface.mac_address"},
			zone:        paths{"node_name"},
			tags:        paths{"tags"},
			either:      configured,
			also:        paths{"template", "ipv4"},
			adjust:      adjustProxmox,
		}, {
			types:       []string{"proxmox_vm_qemu"},
			name:        paths{"name"},
			incarnation: paths{"smbios.uuid", "network.macaddr"},
			zone:        paths{"current_node", "target_node"},
			tags:        paths{"tags"},
			either:      paths{"default_ipv4_address", "ssh_host", "ipconfig0", "ipconfig1", "default_ipv6_address"},
		}, {
			types:       []string{"proxmox_lxc", "proxmox_lxc_guest"},
			name:        paths{"hostname", "name"},
			incarnation: paths{"network.hwaddr", "network.mac"},
			zone:        paths{"target_node"},
			tags:        paths{"tags"},
			either:      paths{"network.ip", "network.ipv4_address", "network.ip6"},
			also:        paths{"template"},
			adjust:      adjustProxmox,
		}},
	}
}

// adjustProxmox leaves out templates, and reads what the guest agent reports.
// A configured address stays if the guest has it: the report also lists the
// virtual addresses that move between machines.
func adjustProxmox(m *Machine, _ *related) string {
	if text(m.Attributes["template"]) == "true" {
		return "it is a template"
	}
	var reported []any
	report := func(device string, addresses any) {
		walk(addresses, "", func(address any) bool {
			if ip, ok := parseIP(text(address)); ok && !ip.IsLoopback() && !isGuestBridge(device) {
				reported = append(reported, address)
			}
			return true
		})
	}
	path := "ipv4_addresses"
	devices, _ := m.Attributes["network_interface_names"].([]any)
	lists, _ := m.Attributes[path].([]any)
	for i, addresses := range lists {
		if i < len(devices) {
			report(text(devices[i]), addresses)
		} else {
			report("", addresses)
		}
	}
	if byDevice, _ := m.Attributes["ipv4"].(map[string]any); byDevice != nil {
		path = "ipv4"
		for _, device := range sortedKeys(byDevice) {
			report(device, byDevice[device])
		}
	}
	private, public, _ := paths{path}.sortIPs(map[string]any{path: reported}, netip.Addr.Is4)
	if len(reported) > 0 && !slices.Contains(reported, any(m.PrivateIP)) {
		m.setPrivateIP(private, "the attribute "+path)
	}
	if len(reported) > 0 && !slices.Contains(reported, any(m.PublicIP)) {
		m.setPublicIP(public, "the attribute "+path)
	}
	return ""
}

// isGuestBridge reports whether a device was made by containers or a VPN inside
// the guest, where its address is of no use to anyone else.
func isGuestBridge(device string) bool {
	return slices.ContainsFunc([]string{
		"docker", "br-", "veth", "virbr", "lxcbr", "lxdbr", "podman", "cni", "flannel", "cali", "cilium", "kube-",
		"nodelocaldns", "tun", "vxlan", "weave", "tailscale", "wg",
	}, func(prefix string) bool { return strings.HasPrefix(device, prefix) })
}
