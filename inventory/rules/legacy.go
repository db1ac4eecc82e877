package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/state"
)

// LegacyPreset gives the hosts and groups of adammck/terraform-inventory. It is
// code rather than a file, because that tool has its own idea of what a host is.
const LegacyPreset = "terraform-inventory"

// LegacyKeys adjust the preset terraform-inventory. Each is a flattened
// attribute such as tags.Name, or empty.
type LegacyKeys struct {
	// Address is $TF_KEY_NAME, and Name is $TF_HOSTNAME_KEY_NAME.
	Address, Name string
}

func (r *Rules) isLegacy() bool { return r.Preset == LegacyPreset }

// addressKeys are the attributes that make a resource a host, the best first.
func (k LegacyKeys) addressKeys() []string {
	if k.Address != "" {
		return []string{k.Address}
	}
	return []string{
		"ipv4_address", "public_ip", "public_ipv6", "ipaddress", "primary_ip", "ip_address", "private_ip",
		"network_interface.0.ipv4_address", "default_ip_address", "access_ip_v4", "floating_ip",
		"network_interface.0.access_config.0.nat_ip", "network_interface.0.access_config.0.assigned_nat_ip",
		"network_interface.0.address", "ipv4_address_private", "networks.0.ip4address", "primaryip",
		"network_interface.0.addresses.0", "network.0.address", "nic_list.0.ip_endpoint_list.0.ip",
		"network_interface.0.nat_ip_address", "network_interface.0.ip_address", "default_ipv4_address", "ssh_host",
	}
}

// legacyVariables are the attributes that become host variables. It is a short
// list, because terraform-inventory gives them all, user data and passwords
// included.
func legacyVariables() []string {
	return []string{
		"id", "name", "ami", "arn", "availability_zone", "image", "instance_type", "key_name", "location",
		"machine_type", "private_dns", "private_ip", "public_dns", "public_ip", "region", "size", "subnet_id", "zone",
		"ipv4_address", "ipv4_address_private", "ipv6_address", "access_ip_v4", "ip_address", "default_ip_address",
		"tags", "labels",
	}
}

// legacyTags names the attributes whose entries become groups.
func legacyTags(resourceType string) (attributes []string, valuesAlone bool) {
	switch resourceType {
	case "aws_instance", "aws_spot_instance_request", "linode_instance":
		return []string{"tags", "tags_all"}, false
	case "openstack_compute_instance_v2", "opentelekomcloud_compute_instance_v2":
		return []string{"metadata", "tag"}, false
	case "vsphere_virtual_machine":
		return []string{"custom_configuration_parameters", "tags"}, false
	case "digitalocean_droplet", "google_compute_instance", "scaleway_server":
		return []string{"tags"}, true
	case "triton_machine", "exoscale_compute":
		return []string{"tags"}, false
	case "yandex_compute_instance", "hcloud_server":
		return []string{"labels"}, false
	}
	return nil, false
}

func (k LegacyKeys) keep() state.Keep {
	attributes := append(legacyVariables(), "tags_all", "metadata", "tag", "custom_configuration_parameters", "category_id")
	for _, key := range append(k.addressKeys(), k.Name) {
		top, _, _ := strings.Cut(key, ".")
		attributes = append(attributes, top)
	}
	slices.Sort(attributes)
	return state.Keep{Types: map[string][]string{state.All: slices.Compact(attributes)}}
}

// flatText reads a flattened key. A map's own keys may hold dots.
func flatText(attributes map[string]any, key string) string {
	top, rest, _ := strings.Cut(key, ".")
	if inner, isMap := attributes[top].(map[string]any); isMap && inner[rest] != nil {
		text, _ := inner[rest].(string)
		return text
	}
	text, _ := attributeAt(attributes[top], rest).(string)
	return text
}

// legacyGroups are the kinds of group, weakest first: on a clash of names, a
// later kind replaces an earlier one.
type legacyGroups struct {
	byIndex, byName, byType, byTag map[string][]string
}

func (k LegacyKeys) find(source Source) *discover.Found {
	found := &discover.Found{}
	groups := legacyGroups{map[string][]string{}, map[string][]string{}, map[string][]string{}, map[string][]string{}}
	resources := source.Snapshot.Resources
	byID := map[string]*state.Resource{}
	for i := range resources {
		byID[strings.ToLower(flatText(resources[i].Attributes, "id"))] = &resources[i]
	}
	delete(byID, "")
	listed := map[string]bool{}
	for i := range resources {
		resource := &resources[i]
		m := k.machine(source.Name, resource)
		if m == nil {
			continue
		}
		if err := m.Validate(); err != nil {
			found.Warnings = append(found.Warnings, fmt.Sprintf("%v; it is left out", err))
			continue
		}
		if !listed[m.Name] {
			listed[m.Name] = true
			found.Machines = append(found.Machines, m)
		}
		groups.add(resource, m.Name, byID)
	}
	slices.SortFunc(found.Machines, func(a, b *discover.Machine) int { return cmp.Compare(a.Name, b.Name) })
	groups.finish(found, listed)

	all := &inventory.Group{Name: inventory.All, Vars: inventory.Vars{}}
	for name, output := range source.Snapshot.Outputs {
		if !output.Sensitive && !output.Unknown && inventory.ValidVariableName(name) {
			all.Vars[name] = output.Value
		}
	}
	found.Groups = append(found.Groups, all)
	return found
}

func (k LegacyKeys) machine(source string, resource *state.Resource) *discover.Machine {
	keys := k.addressKeys()
	at := slices.IndexFunc(keys, func(key string) bool { return flatText(resource.Attributes, key) != "" })
	id := flatText(resource.Attributes, "id")
	if resource.Data || id == "" || at < 0 {
		return nil
	}
	address := flatText(resource.Attributes, keys[at])
	m := &discover.Machine{Attributes: resource.Attributes, Declared: true, Host: inventory.Host{
		Source: source, Resource: resource.Address, Key: resource.Address, Type: resource.Type, ID: id,
		Name: address, Address: address, Tainted: resource.Tainted, Vars: inventory.Vars{},
	}}
	m.Why = discover.Reasons{Name: "its address", Address: "the attribute " + keys[at], Vars: "the resource's attributes"}
	if name := flatText(resource.Attributes, k.Name); name != "" {
		m.Name = name
		m.MachineName = name
		m.Why.Name = "the attribute " + k.Name
	}
	for _, name := range legacyVariables() {
		if value := resource.Attributes[name]; value != nil && !secret.IsIn(value) {
			flatten(m.Vars, name, value)
		}
	}
	return m
}

// flatten spells tags.Name as tags_Name, and name as machine_name: Ansible
// objects to dots, and keeps the words "tags" and "name" for itself.
func flatten(vars inventory.Vars, name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			flatten(vars, inventory.GroupName(name+"_"+key), value[key])
		}
	case []any:
		for i, item := range value {
			flatten(vars, name+"_"+strconv.Itoa(i), item)
		}
	default:
		if name == "name" {
			name = "machine_name"
		}
		if inventory.ValidVariableName(name) {
			vars[name] = value
		}
	}
}

func (g legacyGroups) add(resource *state.Resource, host string, byID map[string]*state.Resource) {
	var base strings.Builder
	for _, module := range resource.Modules {
		if !resource.Flat {
			base.WriteString("module_")
		}
		base.WriteString(module.Name + "_")
		if module.Key != nil {
			base.WriteString(legacyIndex(module.Key) + "_")
		}
	}
	base.WriteString(resource.Name)
	g.byIndex[base.String()+"_"+legacyIndex(resource.Key)] = []string{host}
	g.byName[base.String()] = append(g.byName[base.String()], host)
	g.byType["type_"+resource.Type] = append(g.byType["type_"+resource.Type], host)

	attributes, valuesAlone := legacyTags(resource.Type)
	tag := func(key string, value any) {
		text, isText := value.(string)
		if !isText {
			return
		}
		if named := byID[strings.ToLower(text)]; named != nil {
			text = legacyName(named)
			if category := byID[strings.ToLower(flatText(named.Attributes, "category_id"))]; named.Type == "vsphere_tag" && category != nil {
				key = flatText(category.Attributes, "name")
				text = flatText(named.Attributes, "name")
			}
		}
		name := key
		if valuesAlone {
			name = text
		} else if text != "" {
			name += "_" + text
		}
		name = strings.ToLower(name)
		g.byTag[name] = append(g.byTag[name], host)
	}
	for _, attribute := range attributes {
		switch tags := resource.Attributes[attribute].(type) {
		case map[string]any:
			for key, value := range tags {
				tag(key, value)
			}
		case []any:
			for i, value := range tags {
				tag(strconv.Itoa(i), value)
			}
		}
	}
}

func legacyName(resource *state.Resource) string {
	if resource.Flat {
		return cmp.Or(flatText(resource.Attributes, "name"), flatText(resource.Attributes, "id"))
	}
	return resource.Name
}

func legacyIndex(key any) string {
	if key == nil {
		return "0"
	}
	return strings.ReplaceAll(fmt.Sprint(key), ".", "_")
}

func (g legacyGroups) finish(found *discover.Found, hosts map[string]bool) {
	for _, sorted := range []map[string][]string{g.byType, g.byTag} {
		for _, members := range sorted {
			slices.Sort(members)
		}
	}
	all := g.byIndex
	for _, stronger := range []map[string][]string{g.byName, g.byType, g.byTag} {
		maps.Copy(all, stronger)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		alone := inventory.Inventory{Groups: []*inventory.Group{{Name: name}}, LooseGroupNames: true}
		if hosts[name] || isReserved(name) || alone.Validate() != nil {
			found.Warnings = append(found.Warnings, fmt.Sprintf("the group %q is left out: a host has that name, or Ansible would misread it", name))
			continue
		}
		found.Groups = append(found.Groups, &inventory.Group{Name: name, Hosts: all[name]})
	}
}
