package lab

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"testing"
)

// ScalingGroup is an Auto Scaling group of an EC2.
type ScalingGroup struct {
	Name, ARN string
	ec2       *EC2
}

// Instance is a member of a ScalingGroup.
type Instance struct {
	ID      string `xml:"instanceId"`
	Address string `xml:"privateIpAddress"`
}

// call makes a call that must succeed. Its parameters are names and values in turn.
func (e *EC2) call(t testing.TB, service, action string, answer any, parameters ...string) {
	t.Helper()
	form := url.Values{"Action": {action}, "Version": {map[string]string{"ec2": "2016-11-15", "autoscaling": "2011-01-01"}[service]}}
	for i := 0; i < len(parameters); i += 2 {
		form.Set(parameters[i], parameters[i+1])
	}
	response, err := http.DefaultClient.Do(awsRequest(t, service, http.MethodPost, e.URL+"/", form.Encode(), "Content-Type", "application/x-www-form-urlencoded"))
	Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", action, body)
	}
	if answer != nil {
		Must(t, xml.Unmarshal(body, answer))
	}
}

// NewScalingGroup makes a group in us-east-1 whose members have its name as their tag
// Name, and addresses in the network.
func (e *EC2) NewScalingGroup(t testing.TB, name, network string, size int) *ScalingGroup {
	t.Helper()
	var made struct {
		VPC    string `xml:"vpc>vpcId"`
		Subnet string `xml:"subnet>subnetId"`
		ARN    string `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member>AutoScalingGroupARN"`
	}
	e.call(t, "ec2", "CreateVpc", &made, "CidrBlock", network)
	e.call(t, "ec2", "CreateSubnet", &made, "VpcId", made.VPC, "CidrBlock", network, "AvailabilityZone", "us-east-1a")
	e.call(t, "autoscaling", "CreateLaunchConfiguration", nil, "LaunchConfigurationName", name, "ImageId", "ami-12345678", "InstanceType", "t3.micro")
	e.call(t, "autoscaling", "CreateAutoScalingGroup", nil, "AutoScalingGroupName", name, "LaunchConfigurationName", name,
		"MinSize", "0", "MaxSize", "200", "DesiredCapacity", strconv.Itoa(size), "VPCZoneIdentifier", made.Subnet,
		"Tags.member.1.Key", "Name", "Tags.member.1.Value", name, "Tags.member.1.PropagateAtLaunch", "true")
	e.call(t, "autoscaling", "DescribeAutoScalingGroups", &made, "AutoScalingGroupNames.member.1", name)
	return &ScalingGroup{Name: name, ARN: made.ARN, ec2: e}
}

// Do calls an action of Auto Scaling on the group.
func (g *ScalingGroup) Do(t testing.TB, action string, parameters ...string) {
	t.Helper()
	g.ec2.call(t, "autoscaling", action, nil, append(parameters, "AutoScalingGroupName", g.Name)...)
}

// Scale sets the group's capacity.
func (g *ScalingGroup) Scale(t testing.TB, size int) {
	t.Helper()
	g.Do(t, "SetDesiredCapacity", "DesiredCapacity", strconv.Itoa(size))
}

// Instances lists those of the group that are running.
func (g *ScalingGroup) Instances(t testing.TB) []Instance {
	t.Helper()
	var answer struct {
		Instances []Instance `xml:"reservationSet>item>instancesSet>item"`
	}
	g.ec2.call(t, "ec2", "DescribeInstances", &answer,
		"Filter.1.Name", "tag:aws:autoscaling:groupName", "Filter.1.Value.1", g.Name, "Filter.2.Name", "instance-state-name", "Filter.2.Value.1", "running")
	return answer.Instances
}

// State is a state that has only this group, as aws_autoscaling_group.web.
func (g *ScalingGroup) State() string {
	return fmt.Sprintf(`{"version": 4, "serial": 1, "lineage": "scaling", "outputs": {}, "resources": [
  {"mode": "managed", "type": "aws_autoscaling_group", "name": "web", "instances": [{"attributes": {"id": %q, "arn": %q}}]}]}`, g.Name, g.ARN)
}

// SpareNetwork is a range on loopback that the lab gives none of its own hosts.
func (l *Lab) SpareNetwork() string { return fmt.Sprintf("127.%d.250.0/24", l.subnet[0]) }

// AddHostAt starts a host at an address on loopback that something else has chosen.
func (l *Lab) AddHostAt(t testing.TB, name, address string) *Host {
	t.Helper()
	if ip, err := netip.ParseAddr(address); err != nil || !ip.IsLoopback() {
		t.Fatalf("%q is not on loopback", address)
	}
	host, err := l.newHost(name)
	Must(t, err)
	host.Address = address
	host.Env["LAB_ADDRESS"] = address
	Must(t, host.Start())
	return host
}
