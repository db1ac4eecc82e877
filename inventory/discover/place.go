package discover

import (
	"cmp"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// placing says where the machines of one type keep their network and folder.
type placing struct {
	network, subnet, folder paths
	// regional marks a cloud whose zones start with their region.
	regional bool
	// common marks a type that is kept with state.Keep.Common.
	common bool
}

func placings() map[string]placing {
	ec2 := placing{subnet: paths{"subnet_id"}, regional: true, common: true}
	gce := placing{network: paths{"network_interface.network"}, subnet: paths{"network_interface.subnetwork"}, folder: paths{"project"}, regional: true}
	yandex := placing{subnet: paths{"network_interface.subnet_id"}, folder: paths{"folder_id"}}
	return map[string]placing{
		"aws_instance": ec2, "aws_spot_instance_request": ec2,
		autoscalingGroup:          {network: paths{"vpc_id"}, subnet: paths{"subnet_id"}, regional: true},
		"google_compute_instance": gce, "google_compute_instance_from_template": gce, "google_compute_instance_from_machine_image": gce,
		"yandex_compute_instance": yandex, "yandex_compute_instance_group": yandex,
		"alicloud_instance":       {subnet: paths{"vswitch_id"}},
		"digitalocean_droplet":    {network: paths{"vpc_uuid"}},
		"hcloud_server":           {network: paths{"network.network_id"}},
		"oci_core_instance":       {subnet: paths{"create_vnic_details.subnet_id", "subnet_id"}},
		"tencentcloud_instance":   {network: paths{"vpc_id"}, subnet: paths{"subnet_id"}},
		"vsphere_virtual_machine": {network: paths{"network_interface.network_id"}, folder: paths{"folder"}},
	}
}

// subnetTypes gives the attribute in which each type of subnet names its network.
func subnetTypes() map[string]string {
	return map[string]string{
		"aws_subnet": "vpc_id", "aws_default_subnet": "vpc_id", "alicloud_vswitch": "vpc_id",
		"oci_core_subnet": "vcn_id", "yandex_vpc_subnet": "network_id",
	}
}

// placeKeep is what Places needs of a state.
func placeKeep() state.Keep {
	keep := state.Keep{Types: map[string][]string{}, Sparse: map[string][]string{}, Common: map[string][]string{}}
	for name, p := range placings() {
		if p.common {
			keep.Common[name] = topLevels(p.network, p.subnet, p.folder)
		} else {
			keep.Sparse[name] = topLevels(p.network, p.subnet, p.folder)
		}
	}
	for name, network := range subnetTypes() {
		keep.Types[name] = []string{"id", network}
		keep.Types["data."+name] = []string{"id", network}
	}
	return keep
}

// Places returns a function that says where a machine of any of the snapshots
// stands. One state often has the subnets, and another the machines in them.
func Places(snapshots []*state.Snapshot) func(*Machine) inventory.Place {
	known := placings()
	subnets := subnetTypes()
	networkOf := map[string]string{}
	azureSubnetOf := map[string]string{}
	for _, snapshot := range snapshots {
		for i := range snapshot.Resources {
			resource := &snapshot.Resources[i]
			id := text(resource.Attributes["id"])
			if network, isSubnet := subnets[resource.Type]; isSubnet && id != "" {
				networkOf[id] = text(resource.Attributes[network])
			}
			if resource.Type == "azurerm_network_interface" && id != "" {
				// Azure spells one id in several cases.
				azureSubnetOf[strings.ToLower(id)] = strings.ToLower(paths{"ip_configuration.subnet_id"}.text(resource.Attributes))
			}
		}
	}
	return func(m *Machine) inventory.Place {
		p := known[m.Type]
		place := inventory.Place{Network: p.network.text(m.Attributes), Subnet: p.subnet.text(m.Attributes)}
		if resource := m.origin.resource; resource != nil {
			place.Folder = p.folder.text(resource.Attributes)
			place.Subnet = cmp.Or(place.Subnet, p.subnet.text(resource.Common))
		}
		if p.regional {
			place.Region = inventory.RegionOf(m.Zone)
		}
		switch {
		case strings.HasPrefix(m.Type, "azurerm_") && len(m.origin.handles) > 0:
			place.Subnet = azureSubnetOf[strings.ToLower(m.origin.handles[0])]
			place.Network, _, _ = strings.Cut(place.Subnet, "/subnets/")
		case place.Network == "" && place.Subnet != "":
			place.Network = networkOf[place.Subnet]
		case place.Network == "" && m.PrivateIP != "":
			// OpenStack and its copies. Other tenants are on the external network
			// too, so only the network of the private address counts.
			place.Network = paths{"network[fixed_ip_v4=" + m.PrivateIP + "].uuid"}.text(m.Attributes)
		}
		return place
	}
}
