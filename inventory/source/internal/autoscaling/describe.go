package autoscaling

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source/internal/s3"
)

const (
	// namesPerCall is the most that DescribeAutoScalingGroups takes by default.
	namesPerCall = 50
	idsPerCall   = 100
)

type group struct {
	Name   string  `xml:"AutoScalingGroupName"`
	ARN    string  `xml:"AutoScalingGroupARN"`
	Places []place `xml:"Instances>member"`
}

// place is what a group knows of an instance.
type place struct {
	ID        string `xml:"InstanceId"`
	Lifecycle string `xml:"LifecycleState"`
	Health    string `xml:"HealthStatus"`
}

// describeGroups gives those that exist, by name.
func describeGroups(ctx context.Context, query *s3.Query, wanted []discover.ScalingGroup) (map[string]group, error) {
	service := s3.Service{Name: "autoscaling", ID: "auto_scaling", Version: "2011-01-01"}
	groups := map[string]group{}
	for some := range slices.Chunk(wanted, namesPerCall) {
		form := url.Values{}
		for i, want := range some {
			form.Set(fmt.Sprint("AutoScalingGroupNames.member.", i+1), want.Name)
		}
		for more := true; more; {
			var page struct {
				XMLName xml.Name `xml:"DescribeAutoScalingGroupsResponse"`
				Groups  []group  `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member"`
				Next    string   `xml:"DescribeAutoScalingGroupsResult>NextToken"`
			}
			if err := query.Call(ctx, service, "DescribeAutoScalingGroups", form, &page); err != nil {
				return nil, err
			}
			for _, found := range page.Groups {
				groups[found.Name] = found
			}
			form.Set("NextToken", page.Next)
			more = page.Next != ""
		}
	}
	return groups, nil
}

type instance struct {
	ID         string `xml:"instanceId"`
	State      string `xml:"instanceState>name"`
	Image      string `xml:"imageId"`
	Type       string `xml:"instanceType"`
	KeyName    string `xml:"keyName"`
	Launched   string `xml:"launchTime"`
	Platform   string `xml:"platform"`
	Zone       string `xml:"placement>availabilityZone"`
	Network    string `xml:"vpcId"`
	Subnet     string `xml:"subnetId"`
	PrivateIP  string `xml:"privateIpAddress"`
	PublicIP   string `xml:"ipAddress"`
	PrivateDNS string `xml:"privateDnsName"`
	PublicDNS  string `xml:"dnsName"`
	Interfaces []struct {
		Index int      `xml:"attachment>deviceIndex"`
		IPv6  []string `xml:"ipv6AddressesSet>item>ipv6Address"`
	} `xml:"networkInterfaceSet>item"`
	Tags []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
}

// describeInstances gives those that EC2 knows, by id. It asks with a filter, since
// an unknown id among the parameters would fail the whole call.
func describeInstances(ctx context.Context, query *s3.Query, ids []string) (map[string]instance, error) {
	service := s3.Service{Name: "ec2", ID: "ec2", Version: "2016-11-15"}
	instances := map[string]instance{}
	for some := range slices.Chunk(ids, idsPerCall) {
		form := url.Values{"Filter.1.Name": {"instance-id"}, "MaxResults": {"1000"}}
		for i, id := range some {
			form.Set(fmt.Sprint("Filter.1.Value.", i+1), id)
		}
		for more := true; more; {
			var page struct {
				XMLName   xml.Name   `xml:"DescribeInstancesResponse"`
				Instances []instance `xml:"reservationSet>item>instancesSet>item"`
				Next      string     `xml:"nextToken"`
			}
			if err := query.Call(ctx, service, "DescribeInstances", form, &page); err != nil {
				return nil, err
			}
			for _, found := range page.Instances {
				instances[found.ID] = found
			}
			form.Set("NextToken", page.Next)
			more = page.Next != ""
		}
	}
	return instances, nil
}

// attributes have the names of an aws_instance's, where that has them. EC2 promises no
// order, so each list is sorted.
func (i instance) attributes() map[string]any {
	tags := map[string]any{}
	for _, tag := range i.Tags {
		tags[tag.Key] = tag.Value
	}
	ipv6 := []any{}
	for _, card := range i.Interfaces {
		if card.Index == 0 {
			for _, address := range slices.Sorted(slices.Values(card.IPv6)) {
				ipv6 = append(ipv6, address)
			}
		}
	}
	return map[string]any{
		"id": i.ID, "instance_state": i.State, "ami": i.Image, "instance_type": i.Type, "key_name": i.KeyName,
		"launch_time": i.Launched, "platform": i.Platform, "availability_zone": i.Zone, "vpc_id": i.Network, "subnet_id": i.Subnet,
		"private_ip": i.PrivateIP, "public_ip": i.PublicIP, "ipv6_addresses": ipv6, "private_dns": i.PrivateDNS, "public_dns": i.PublicDNS,
		"tags": tags,
	}
}
