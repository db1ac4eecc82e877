package discover

import (
	"net/netip"
	"slices"
	"strings"
)

// guestReport holds the addresses that a guest says it has, without those that
// lead nowhere from outside it.
type guestReport []string

// add takes the addresses of one device. Its name is empty if it is not known.
func (r *guestReport) add(device string, addresses []string) {
	for _, address := range addresses {
		if ip, ok := parseIP(address); ok && isGuestAddress(device, ip) {
			*r = append(*r, address)
		}
	}
}

// sort returns the first private and the first public address. They are IPv6
// addresses only if the guest has no other.
func (r guestReport) sort() (private, public string) {
	private, public = r.sortFamily(netip.Addr.Is4)
	if private == "" && public == "" {
		return r.sortFamily(netip.Addr.Is6)
	}
	return private, public
}

func (r guestReport) sortFamily(wanted family) (private, public string) {
	for _, address := range slices.Backward(r) {
		ip, _ := parseIP(address)
		switch {
		case !wanted(ip):
		case isPrivate(ip):
			private = address
		default:
			public = address
		}
	}
	return private, public
}

// takeReport gives the machine the addresses that it reports. An address that it
// has already stays if it is among them, because a report also lists the virtual
// addresses that move between machines.
func (m *Machine) takeReport(report guestReport, path string) {
	private, public := report.sort()
	if !slices.Contains(report, m.PrivateIP) {
		m.setPrivateIP(private, attributePhrase(path))
	}
	if !slices.Contains(report, m.PublicIP) {
		m.setPublicIP(public, attributePhrase(path))
	}
}

// isGuestAddress reports whether others can reach a guest at an address that it
// reports. Without the device's name, a bridge is known only by its default address.
func isGuestAddress(device string, ip netip.Addr) bool {
	switch {
	case ip.IsLoopback():
		return false
	case device == "":
		return !slices.Contains(defaultBridgeIPs, ip)
	}
	return device != "lo" && !isGuestBridge(device)
}

// defaultBridgeIPs are those of Docker's first three networks, Podman's and libvirt's.
var defaultBridgeIPs = []netip.Addr{
	netip.AddrFrom4([4]byte{172, 17, 0, 1}),
	netip.AddrFrom4([4]byte{172, 18, 0, 1}),
	netip.AddrFrom4([4]byte{172, 19, 0, 1}),
	netip.AddrFrom4([4]byte{10, 88, 0, 1}),
	netip.AddrFrom4([4]byte{192, 168, 122, 1}),
}

// isGuestBridge reports whether a device was made by containers or a VPN inside
// the guest, where its address is of no use to anyone else.
func isGuestBridge(device string) bool {
	return slices.ContainsFunc([]string{
		"docker", "br-", "veth", "virbr", "lxcbr", "lxdbr", "podman", "cni", "flannel", "cali", "cilium", "kube-",
		"nodelocaldns", "tun", "vxlan", "weave", "tailscale", "wg",
	}, func(prefix string) bool { return strings.HasPrefix(device, prefix) })
}
