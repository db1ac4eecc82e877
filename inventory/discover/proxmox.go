package discover

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// proxmox covers bpg/proxmox and Telmate/proxmox. Their ids are numbers that a
// new machine often gets again, so the incarnation is a UUID or a MAC address.
// The state does not say whether Proxmox or the operator chose a MAC address.
func proxmox() provider {
	configured := paths{"initialization.ip_config.ipv4.address", "initialization.ip_config.ipv6.address"}
	guests := []machineType{{
		types:       []string{"proxmox_virtual_environment_vm"},
		name:        paths{"name"},
		incarnation: paths{"smbios.uuid", "network_device.mac_address"},
		marks:       paths{"id", "clone.vm_id"},
		unseen:      "A replacement with the same `vm_id` from the same source",
		zone:        paths{"node_name"},
		power:       paths{"started"},
		stopped:     []string{"false"},
		either:      configured,
		also:        paths{"template", "ipv4_addresses", "ipv6_addresses", "network_interface_names"},
		adjust:      adjustProxmox,
	}, {
		types:       []string{"proxmox_virtual_environment_container"},
		name:        paths{"initialization.hostname"},
		incarnation: paths{"network_interface.mac_address"},
		marks:       paths{"id", "clone.vm_id", "operating_system.template_file_id"},
		unseen:      "A replacement with the same `vm_id` from the same source",
		zone:        paths{"node_name"},
		power:       paths{"started"},
		stopped:     []string{"false"},
		either:      configured,
		also:        paths{"template", "ipv4", "ipv6"},
		adjust:      adjustProxmox,
	}, {
		types:         []string{"proxmox_vm_qemu"},
		name:          paths{"name"},
		incarnation:   paths{"smbios.uuid", "network.macaddr"},
		marks:         paths{"id", "clone", "clone_id"},
		unseen:        "A replacement with the same `vmid` and a fixed `smbios.uuid`, from the same source",
		zone:          paths{"current_node", "target_node"},
		power:         paths{"power_state", "vm_state"},
		either:        slices.Concat(paths{"default_ipv4_address", "ssh_host"}, telmateIPConfigs, paths{"default_ipv6_address"}),
		reported:      paths{"default_ipv4_address", "ssh_host", "default_ipv6_address"},
		also:          paths{"ssh_port"},
		moreAddresses: addTelmateAddresses,
	}, {
		// Its `start` is never refreshed, and is false on many containers that run.
		types:       []string{"proxmox_lxc"},
		name:        paths{"hostname"},
		incarnation: paths{"network.hwaddr"},
		marks:       paths{"id", "clone", "ostemplate"},
		unseen:      "A replacement with the same `vmid` from the same source",
		zone:        paths{"target_node"},
		either:      paths{"network.ip", "network.ip6"},
		also:        paths{"template"},
		adjust:      adjustProxmox,
	}, {
		// Its `template` is no mark, because a change of it leaves the container as it is.
		types:       []string{"proxmox_lxc_guest"},
		name:        paths{"name"},
		incarnation: paths{"network.mac", "networks.*.mac"},
		marks:       paths{"id", "clone.id", "clone.name"},
		unseen:      "A replacement with the same `guest_id`, unless it is cloned from another source",
		zone:        paths{"target_node"},
		power:       paths{"power_state"},
		either:      paths{"network.ipv4_address", "networks.*.ipv4.address", "network.ipv6_address", "networks.*.ipv6.address"},
	}}
	for i := range guests {
		guests[i].tags = paths{"tags"}
		guests[i].editable = lacksSMBIOSUUID
		// Telmate's id is NODE/KIND/NUMBER, and a migration changes the node.
		guests[i].spellMark = afterLastSlash
	}
	return provider{title: "Proxmox", machines: guests}
}

func lacksSMBIOSUUID(m *Machine) bool { return paths{"smbios.uuid"}.text(m.Attributes) == "" }

// adjustProxmox leaves out templates, and reads what the guest agent reports.
func adjustProxmox(m *Machine, _ *related) string {
	if isProxmoxTemplate(m) {
		return "it is a template"
	}
	if report, path := proxmoxReport(m.Attributes, "ipv4"); len(report) > 0 {
		m.takeReport(report, path)
	}
	if !m.hasAddress() {
		m.takeReport(proxmoxReport(m.Attributes, "ipv6"))
	}
	return ""
}

func isProxmoxTemplate(m *Machine) bool { return text(m.Attributes["template"]) == "true" }

// proxmoxReport reads a container's map of addresses by device, or a machine's
// list of them. The version is "ipv4" or "ipv6".
func proxmoxReport(attributes map[string]any, version string) (report guestReport, path string) {
	eachProxmoxDevice(attributes, version, report.add)
	if attributes[version] != nil {
		return report, version
	}
	return report, version + "_addresses"
}

func eachProxmoxDevice(attributes map[string]any, version string, visit func(device string, addresses []string)) {
	names, _ := attributes["network_interface_names"].([]any)
	lists, _ := attributes[version+"_addresses"].([]any)
	for i, addresses := range lists {
		device := ""
		if i < len(names) {
			device = text(names[i])
		}
		visit(device, texts(addresses))
	}
	byDevice, _ := attributes[version].(map[string]any)
	for _, device := range sortedKeys(byDevice) {
		visit(device, texts(byDevice[device]))
	}
}

// telmateIPConfigs each hold text such as "ip=10.0.0.5/24,ip6=2001:db8::5/64".
var telmateIPConfigs = paths{"ipconfig0", "ipconfig1", "ipconfig2", "ipconfig3"}

// addTelmateAddresses reads a port that is forwarded to the guest, and a
// configured IPv6 address.
func addTelmateAddresses(m *Machine) {
	host := text(m.Attributes["ssh_host"])
	port, err := strconv.ParseUint(text(m.Attributes["ssh_port"]), 10, 16)
	_, isIP := parseIP(host)
	forwarded := isIP && err == nil && port != 0 && port != 22
	// The guest's own address is preferred, if its agent reports one.
	own := text(m.Attributes["default_ipv4_address"])
	if forwarded && (own == "" || own == host) {
		// ssh_host is then the node's address, and not the guest's.
		private, public, path := telmateIPConfigs.sortIPs(m.Attributes, netip.Addr.Is4)
		m.setPrivateIP(private, attributePhrase(path))
		m.setPublicIP(public, attributePhrase(path))
		m.setAddress(host, attributePhrase("ssh_host"))
		m.Vars = map[string]any{"ansible_port": json.Number(strconv.FormatUint(port, 10))}
		m.Why.Vars = attributePhrase("ssh_port")
	}
	for _, path := range telmateIPConfigs {
		_, address, configured := strings.Cut(text(m.Attributes[path]), "ip6=")
		if configured && !m.hasAddress() {
			address, _, _ = strings.Cut(address, ",")
			m.noteDeclaredIP(hostIP(address), attributePhrase(path))
		}
	}
}
