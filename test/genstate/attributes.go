package genstate

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// The attributes are those of the provider hashicorp/aws 6.46. Throughout, i
// counts within a role and k over all hosts.

const (
	region    = "us-east-1"
	bastionIP = "203.0.113.10"
)

// digest gives stable hexadecimal digits for a key of strings and numbers.
func digest(length int, key ...any) string {
	parts := make([]string, len(key))
	for i, part := range key {
		parts[i] = fmt.Sprint(part)
		if parts[i] == part {
			parts[i] = "'" + parts[i] + "'"
		}
	}
	text := strings.Join(parts, ", ")
	if len(key) == 1 {
		text += ","
	}
	sum := sha1.Sum([]byte("(" + text + ")"))
	return hex.EncodeToString(sum[:])[:length]
}

func id(prefix string, key ...any) string {
	return prefix + "-0" + digest(16, append(list{prefix}, key...)...)
}

func ip(k int) string { return fmt.Sprintf("198.%d.%d.%d", 18+k/250/256, k/250%256, k%250+4) }

func zone(k int) string { return region + string("abc"[k%3]) }

func arn(kind, id string) string { return "arn:aws:ec2:" + region + ":123456789012:" + kind + "/" + id }

func hostName(role string, i int) string {
	if role == "bastion" {
		return role
	}
	return role + "-" + strconv.Itoa(i)
}

// providerData is what a provider keeps in an instance's "private".
func providerData(r resource) []byte {
	if !strings.HasPrefix(r.kind, "aws_") {
		return compact(nil)
	}
	const minute = int64(60e9)
	data := object{"e2bfb730-ecaa-11e6-8f88-34363bc7c4c0": object{
		"create": 10 * minute, "delete": 20 * minute, "read": 15 * minute, "update": 10 * minute,
	}}
	if r.schemaVersion != 0 {
		data["schema_version"] = strconv.Itoa(r.schemaVersion)
	}
	return compact(data)
}

func instance(role string, i, k int) object {
	publicDNS := ""
	publicIP := ""
	userData := digest(40, "ud", role)
	switch role {
	case "bastion":
		publicDNS = "ec2-203-0-113-10.compute-1.example"
		publicIP = bastionIP
	case "master":
		userData = "CANARY-user-data-join-token"
	}
	tags := object{"Name": hostName(role, i), "Role": role}
	return object{
		"ami": id("ami"), "arn": arn("instance", id("i", k)),
		"associate_public_ip_address": publicIP != "", "availability_zone": zone(k),
		"capacity_reservation_specification": list{object{
			"capacity_reservation_preference": "open", "capacity_reservation_target": list{},
		}},
		"cpu_options": list{object{
			"amd_sev_snp": "", "core_count": 2, "nested_virtualization": "", "threads_per_core": 2,
		}},
		"credit_specification": list{}, "disable_api_stop": false, "disable_api_termination": false,
		"ebs_block_device": list{}, "ebs_optimized": true, "enable_primary_ipv6": nil,
		"enclave_options": list{object{"enabled": false}}, "ephemeral_block_device": list{},
		"force_destroy": false, "get_password_data": false, "hibernation": false, "host_id": "",
		"host_resource_group_arn": nil, "iam_instance_profile": "openshift-" + role,
		"id": id("i", k), "instance_initiated_shutdown_behavior": "stop",
		"instance_lifecycle": "", "instance_market_options": list{},
		"instance_state": "running", "instance_type": "m5.xlarge",
		"ipv6_address_count": 0, "ipv6_addresses": list{}, "key_name": "openshift",
		"launch_template": list{}, "maintenance_options": list{object{"auto_recovery": "default"}},
		"metadata_options": list{object{
			"http_endpoint": "enabled", "http_protocol_ipv6": "disabled", "http_put_response_hop_limit": 1,
			"http_tokens": "required", "instance_metadata_tags": "disabled",
		}},
		"monitoring": false, "network_interface": list{}, "outpost_arn": "", "password_data": "",
		"placement_group": "", "placement_group_id": "", "placement_partition_number": 0,
		"primary_network_interface": list{object{
			"delete_on_termination": true, "network_interface_id": id("eni", k),
		}},
		"primary_network_interface_id": id("eni", k),
		"private_dns":                  "ip-" + strings.ReplaceAll(ip(k), ".", "-") + ".ec2.internal",
		"private_dns_name_options": list{object{
			"enable_resource_name_dns_a_record": false, "enable_resource_name_dns_aaaa_record": false,
			"hostname_type": "ip-name",
		}},
		"private_ip": ip(k), "public_dns": publicDNS, "public_ip": publicIP, "region": region,
		"root_block_device": list{object{
			"delete_on_termination": true, "device_name": "/dev/sda1", "encrypted": false,
			"iops": 3000, "kms_key_id": "", "tags": object{}, "tags_all": object{}, "throughput": 125,
			"volume_id": id("vol", "root", k), "volume_size": 50, "volume_type": "gp3",
		}},
		"secondary_network_interface": list{}, "secondary_private_ips": list{}, "security_groups": list{},
		"source_dest_check": true, "spot_instance_request_id": "", "subnet_id": id("subnet", k%3),
		"tags": tags, "tags_all": tags, "tenancy": "default", "timeouts": nil,
		"user_data": userData, "user_data_base64": nil, "user_data_replace_on_change": false,
		"volume_tags": nil, "vpc_security_group_ids": list{id("sg")},
	}
}

func volume(k int) object {
	tags := object{"Name": "docker-" + strconv.Itoa(k)}
	return object{
		"arn": arn("volume", id("vol", k)), "availability_zone": zone(k),
		"create_time": "2026-01-05T09:30:00Z", "encrypted": true, "final_snapshot": false,
		"id": id("vol", k), "iops": 3000, "kms_key_id": "", "multi_attach_enabled": false,
		"outpost_arn": "", "region": region, "size": 100, "snapshot_id": "",
		"tags": tags, "tags_all": tags, "throughput": 125, "timeouts": nil, "type": "gp3",
		"volume_initialization_rate": 0,
	}
}

func rule(k int) object {
	number, _ := strconv.ParseUint(digest(8, "rule", k), 16, 32) // eight hexadecimal digits always fit
	port := 1024 + k%60000
	return object{
		"cidr_blocks": list{ip(k) + "/32"}, "description": "service " + strconv.Itoa(k),
		"from_port": port, "id": "sgrule-" + strconv.FormatUint(number, 10),
		"ipv6_cidr_blocks": nil, "prefix_list_ids": nil, "protocol": "tcp", "region": region,
		"security_group_id": id("sg"), "security_group_rule_id": id("sgr", k), "self": false,
		"source_security_group_id": nil, "timeouts": nil, "to_port": port, "type": "ingress",
	}
}

func ansibleHost(role string, i, k int) object {
	groups := list{"nodes"}
	variables := object{"ansible_host": ip(k)}
	switch role {
	case "master":
		groups = list{"masters", "etcd", "nodes"}
	case "bastion":
		groups = list{"bastions"}
		variables["ansible_host"] = bastionIP
	case "infra":
		variables["openshift_node_labels"] = `{"region":"infra","zone":"default"}`
	default:
		variables["openshift_node_labels"] = `{"region":"primary","zone":"default"}`
	}
	return object{"groups": groups, "id": hostName(role, i), "name": hostName(role, i), "variables": variables}
}

func ansibleGroup(int) object {
	return object{
		"children": list{"masters", "nodes", "etcd"}, "id": "OSEv3", "name": "OSEv3",
		"variables": object{"ansible_ssh_common_args": "-o ProxyJump=centos@" + bastionIP, "ansible_user": "centos"},
	}
}
