package discover

import (
	"cmp"
	"strings"

	"github.com/muster/muster/inventory"
)

func aws() provider {
	instance := machineType{
		types:       []string{"aws_instance"},
		nameTag:     "Name",
		incarnation: paths{"id"},
		zone:        paths{"availability_zone"},
		tags:        paths{"tags", "tags_all"},
		power:       paths{"instance_state"},
		private:     paths{"private_ip"},
		public:      paths{"public_ip", "ipv6_addresses"},
		dns:         paths{"private_dns", "public_dns"},
		handles:     paths{"primary_network_interface_id", "network_interface_id", "network_interface.network_interface_id"},
	}
	spot := instance
	spot.types = []string{"aws_spot_instance_request"}
	spot.id = paths{"spot_instance_id", "id"}
	spot.incarnation = paths{"spot_instance_id", "id"}
	spot.adjust = func(m *Machine, _ *related) string {
		if !m.Pending && !m.hasAddress() && text(m.Attributes["spot_instance_id"]) == "" {
			return "the spot request has not been fulfilled, so there is no machine"
		}
		return ""
	}
	return provider{
		title: "AWS",
		machines: []machineType{instance, spot, {
			types:       []string{"aws_lightsail_instance"},
			name:        paths{"name"},
			incarnation: paths{"arn"},
			zone:        paths{"availability_zone"},
			tags:        paths{"tags", "tags_all"},
			private:     paths{"private_ip_address"},
			public:      paths{"public_ip_address", "ipv6_addresses"},
		}},
		attachments: []attachmentType{{
			types:      []string{"aws_eip"},
			machine:    paths{"instance", "network_interface"},
			public:     paths{"public_ip"},
			forwardsTo: paths{"private_ip"},
		}, {
			types:       []string{"aws_eip_association"},
			machine:     paths{"instance_id", "network_interface_id"},
			public:      paths{"public_ip"},
			holder:      paths{"allocation_id"},
			forwardsTo:  paths{"private_ip_address"},
			association: true,
		}, {
			types:       []string{"aws_lightsail_static_ip_attachment"},
			machine:     paths{"instance_name"},
			public:      paths{"ip_address"},
			association: true,
		}, {
			types:   []string{"aws_ec2_instance_state"},
			machine: paths{"instance_id"},
			power:   paths{"state"},
		}},
		clusters: []clusterType{{
			types:       []string{"aws_eks_cluster"},
			endpoint:    paths{"endpoint"},
			incarnation: paths{"created_at", "endpoint"},
			also:        paths{"certificate_authority", "arn", "region"},
			access:      eksAccess,
		}},
		scalingGroups: []string{"aws_autoscaling_group", "aws_spot_fleet_request", "aws_ec2_fleet"},
		others: map[string][]string{
			"data." + instancesLookup: {"ids", "private_ips", "public_ips", "ipv6_addresses", "instance_tags", "filter"},
		},
	}
}

func eksAccess(attributes map[string]any) inventory.ClusterAccess {
	access := inventory.ClusterAccess{
		Server: serverURL(text(attributes["endpoint"])),
		CA:     decodePEM(paths{"certificate_authority.data"}.text(attributes)),
	}
	name := pluginArgument(text(attributes["name"]))
	region := text(attributes["region"])
	if name == "" {
		return access
	}
	// The output format is fixed because a profile may choose another.
	access.Plugin = []string{"aws", "eks", "get-token", "--cluster-name", name, "--output", "json"}
	if arn := strings.Split(text(attributes["arn"]), ":"); len(arn) > 3 {
		region = cmp.Or(region, arn[3])
	}
	if pluginArgument(region) != "" {
		access.Plugin = append(access.Plugin, "--region", region)
	}
	return access
}
