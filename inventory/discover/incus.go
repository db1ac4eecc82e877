package discover

import "slices"

func incus() provider {
	return provider{
		title: "Incus and LXD",
		machines: []machineType{{
			types:         []string{"incus_instance", "lxd_instance", "lxd_container"},
			name:          paths{"name"},
			incarnation:   paths{"mac_address"},
			editable:      incusMACIsEditable,
			editableBy:    paths{"device"},
			marks:         paths{"image"},
			unseen:        "A replacement from the same image, of an instance that has a fixed `hwaddr`, several `nic` devices or a bridge of its own",
			zone:          paths{"target"},
			power:         paths{"status"},
			stopped:       []string{"frozen"},
			either:        incusAddresses,
			reported:      incusAddresses,
			also:          incusDeviceAddresses,
			moreAddresses: preferIncusDevices,
		}},
	}
}

var (
	// incusAddresses are those of the one device that the provider picked. LXD's
	// takes the first by name, so docker0 wins over eth0.
	incusAddresses = paths{"ipv4_address", "ip_address", "ipv6_address"}
	// incusDeviceAddresses are those of the devices that the instance was given.
	incusDeviceAddresses = paths{"interfaces.*.ip_addresses.address", "interfaces.*.ips.address"}
)

// pickedGuestBridge reports whether the address and MAC address that the
// provider picked are those of a device that was made inside the guest.
func pickedGuestBridge(m *Machine) bool {
	picked := incusAddresses.text(m.Attributes)
	ip, found := parseIP(picked)
	if !found {
		return false
	}
	if own := incusDeviceAddresses.all(m.Attributes); len(own) > 0 {
		return !slices.Contains(own, picked)
	}
	return !isGuestAddress("", ip)
}

func preferIncusDevices(m *Machine) {
	if m.hasAddress() && !pickedGuestBridge(m) {
		return
	}
	var report guestReport
	walk(m.Attributes, "interfaces", func(value any) bool {
		devices, _ := value.(map[string]any)
		for _, name := range sortedKeys(devices) {
			device, _ := devices[name].(map[string]any)
			report.add(name, paths{"ip_addresses.address", "ips.address"}.all(device))
		}
		return true
	})
	m.takeReport(report, "interfaces")
}

// incusMACIsEditable is false when the MAC address is the one that was generated
// for the instance's only device.
func incusMACIsEditable(m *Machine) bool {
	fixed := paths{"device.properties.hwaddr"}.text(m.Attributes) != ""
	devices := max(len(paths{"device[type=nic].name"}.all(m.Attributes)), len(paths{"interfaces.*.name"}.all(m.Attributes)))
	return fixed || devices > 1 || pickedGuestBridge(m)
}
