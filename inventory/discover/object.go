package discover

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// objectFields are the usual names for a host's facts, in an output's objects
// and in resources of a type that muster does not know.
type objectFields struct {
	name, id, zone, tags, roles, port, user paths
	private, public, either                 paths
	// dialled is the address to connect to, when an object has several.
	dialled paths
	dns     paths
}

func usualFields() *objectFields {
	return &objectFields{
		name:  paths{"name", "hostname", "host_name", "display_name", "vm_name", "label", "tags.Name"},
		id:    paths{"id", "instance_id"},
		zone:  paths{"zone", "availability_zone"},
		tags:  paths{"tags", "labels"},
		roles: paths{"role", "roles"},
		port:  paths{"port", "ssh_port", "ansible_port"},
		user:  paths{"user", "ssh_user", "ansible_user"},
		private: paths{"private_ip", "private_ip_address", "private_address", "private_ipv4", "ipv4_address_private",
			"internal_ip", "internal_ip_address", "internal_address", "privateIp", "privateIP"},
		public: paths{"public_ip", "public_ip_address", "public_address", "public_ipv4", "floating_ip",
			"external_ip", "external_ip_address", "external_address", "nat_ip", "nat_ip_address", "publicIp", "publicIP"},
		either: paths{"ip", "address", "ansible_host", "host", "ip_address", "ipaddress", "ipv4", "ipv4_address",
			"default_ip_address", "default_ipv4_address", "access_ip_v4", "primary_ip", "main_ip", "ipv6", "ipv6_address"},
		dialled: paths{"ansible_host", "address"},
		dns:     paths{"fqdn", "dns", "dns_name", "private_dns", "public_dns"},
	}
}

// readAddresses fills in the addresses that the machine lacks from an object's
// own fields. It leaves lists alone, since a list of addresses is several hosts.
func (fields *objectFields) readAddresses(m *Machine, object map[string]any, allowDNS bool, where string) {
	labelled := func(names paths, address, why *string) {
		for _, name := range names {
			if found := hostIP(text(object[name])); found != "" && *address == "" {
				*address = found
				*why = name + " in " + where
			}
		}
	}
	labelled(fields.private, &m.PrivateIP, &m.Why.PrivateIP)
	labelled(fields.public, &m.PublicIP, &m.Why.PublicIP)
	several := m.hasAddress()
	for _, name := range fields.either {
		if found := hostIP(text(object[name])); found != "" {
			if !m.hasAddress() || !strings.Contains(found, ":") {
				m.placeAddress(found, name+" in "+where)
			}
			if m.hasAddress() {
				break
			}
		}
	}
	for _, name := range fields.dialled {
		value := text(object[name])
		if _, isIP := parseIP(value); m.Address == "" && (isIP && several || isDNSName(value) && (allowDNS || m.hasAddress())) {
			m.setAddress(value, name+" in "+where)
		}
	}
	if !allowDNS {
		return
	}
	for _, names := range [...]paths{fields.either, fields.private, fields.public, fields.dns} {
		for _, name := range names {
			if value, _ := object[name].(string); !m.hasAddress() && isDNSName(value) {
				m.placeAddress(value, name+" in "+where)
			}
		}
	}
}

// hostIP returns the address in "10.0.0.5" or "10.0.0.5/24", but not in the
// network "10.0.0.0/24".
func hostIP(text string) string {
	address, ip, ok := configuredIP(text)
	if !ok {
		return ""
	}
	if _, length, hasPrefix := strings.Cut(text, "/"); hasPrefix {
		bits, _ := strconv.Atoi(length)
		if network, err := ip.Prefix(bits); err != nil || network.Addr() == ip && bits < ip.BitLen() {
			return ""
		}
	}
	return address
}

// readObject fills in whatever else the machine lacks from an object's fields.
func (f *finder) readObject(m *Machine, object map[string]any, fields *objectFields, where string) {
	if name, path := fields.name.first(object); m.MachineName == "" && name != "" {
		m.setMachineName(name, path+" in "+where)
	}
	if m.ID == "" {
		m.ID = fields.id.text(object)
	}
	if m.Zone == "" {
		m.Zone = fields.zone.text(object)
	}
	if m.Tags == nil {
		m.Tags = readTags(object, fields.tags)
	}
	if roles := fields.roles.all(object); !m.origin.rolesStated && len(roles) > 0 {
		m.stateRoles(statedMatch(strings.Join(roles, ","), "the role field in "+where))
	}

	vars := inventory.Vars{}
	if port := fields.port.text(object); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
			vars["ansible_port"] = json.Number(strconv.FormatUint(number, 10))
		} else {
			f.warn("%s: %q is not a port, and is ignored", where, port)
		}
	}
	if user := fields.user.text(object); inventory.ValidUser(user) {
		vars["ansible_user"] = user
	} else if user != "" {
		f.warn("%s: %q is not a login name, and is ignored", where, user)
	}
	m.declareVars(vars, where)
}
