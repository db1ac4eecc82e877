package discover

import (
	"net/netip"
	"strings"

	"github.com/muster/muster/inventory"
)

// parseIP accepts an address that a host can have.
func parseIP(text string) (netip.Addr, bool) {
	if text == "" {
		return netip.Addr{}, false
	}
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" || ip.IsUnspecified() || ip.IsMulticast() || ip.IsLinkLocalUnicast() {
		return netip.Addr{}, false
	}
	const reserved = 240 // where netmasks and the broadcast address lie
	return ip, !ip.Is4() || ip.As4()[0] < reserved
}

// configuredIP also accepts "10.0.0.5/24", and Proxmox's "ip=10.0.0.5/24,gw=...".
func configuredIP(text string) (string, netip.Addr, bool) {
	if strings.Contains(text, "=") {
		_, text, _ = strings.Cut(","+text, ",ip=")
		text, _, _ = strings.Cut(text, ",")
	}
	text, _, _ = strings.Cut(text, "/")
	ip, ok := parseIP(text)
	return text, ip, ok
}

// isPrivate tells by its range whether an address is private, for a state that
// does not say.
func isPrivate(ip netip.Addr) bool {
	carrierNAT := ip.Is4() && ip.As4()[0] == 100 && ip.As4()[1]&0xc0 == 64
	return ip.IsPrivate() || ip.IsLoopback() || carrierNAT
}

func isPublic(ip netip.Addr) bool { return !isPrivate(ip) }

// isDNSName reports whether the text is a host name and not a number or version.
func isDNSName(text string) bool {
	lastLabel := text[strings.LastIndexByte(strings.TrimSuffix(text, "."), '.')+1:]
	return inventory.ValidAddress(text) && !strings.Contains(text, ":") && strings.ContainsFunc(lastLabel, isLetter)
}

// family narrows a search to one version of IP.
type family func(netip.Addr) bool

// firstIP returns the first address of the family, and the path that held it.
func (p paths) firstIP(attributes map[string]any, wanted family) (found, path string) {
	for _, path := range p {
		walk(attributes, path, func(value any) bool {
			if address, ip, ok := configuredIP(text(value)); ok && wanted(ip) {
				found = address
			}
			return found == ""
		})
		if found != "" {
			return found, path
		}
	}
	return "", ""
}

// sortIPs returns the first private and the first public address in the first
// path that has either. Later paths are not mixed in, as they may be out of date.
func (p paths) sortIPs(attributes map[string]any, wanted family) (private, public, path string) {
	for i, path := range p {
		only := p[i : i+1]
		private, _ = only.firstIP(attributes, func(ip netip.Addr) bool { return wanted(ip) && isPrivate(ip) && !ip.IsLoopback() })
		public, _ = only.firstIP(attributes, func(ip netip.Addr) bool { return wanted(ip) && !isPrivate(ip) })
		if private == "" && public == "" {
			private, _ = only.firstIP(attributes, wanted)
		}
		if private != "" || public != "" {
			return private, public, path
		}
	}
	return "", "", ""
}

func (m *Machine) hasAddress() bool { return m.PrivateIP != "" || m.PublicIP != "" || m.Address != "" }

// placeAddress records an address that is not labelled private or public. It
// overwrites nothing, and reports whether the text was an address at all.
func (m *Machine) placeAddress(address, why string) bool {
	ip, isIP := parseIP(address)
	switch {
	case !isIP && !isDNSName(address):
		return false
	case !isIP:
		if m.Address == "" {
			m.setAddress(address, why)
		}
	case address == m.PrivateIP || address == m.PublicIP:
	case m.PrivateIP == "" && (isPrivate(ip) || m.PublicIP != ""):
		m.setPrivateIP(address, why)
	case m.PublicIP == "" && !ip.IsPrivate():
		m.setPublicIP(address, why)
	}
	return true
}
