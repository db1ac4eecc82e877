package source_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

const webARN = "arn:aws:autoscaling:eu-west-1:123456789012:autoScalingGroup:1:autoScalingGroupName/web"

func liveMembers(t *testing.T, endpoint string, how source.LiveMembers, name, arn string) ([]discover.Member, error) {
	env := append(lab.Env(t.TempDir()), "AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID=lab", "AWS_SECRET_ACCESS_KEY=lab-secret")
	cloud := source.OpenCloud(source.Spec{Members: &how, Env: env})
	members, err := cloud.Members(t.Context(), []discover.ScalingGroup{{Resource: "aws_autoscaling_group.web", Name: name, ARN: arn}})
	return members[arn], err
}

func TestMembersFromMoto(t *testing.T) {
	t.Parallel()
	cloud := lab.NewEC2(t)
	group := cloud.NewScalingGroup(t, "web", "10.7.0.0/24", 2)
	cloud.NewScalingGroup(t, "other", "10.8.0.0/24", 1)
	members, err := liveMembers(t, cloud.URL, source.LiveMembers{Role: "arn:aws:iam::123456789012:role/reader"}, "web", group.ARN)
	lab.Must(t, err)
	var got []string
	for _, member := range members {
		a := member.Attributes
		got = append(got, fmt.Sprintln(a["id"], a["private_ip"], a["availability_zone"], a["instance_type"], a["tags"].(map[string]any)["Name"], member.OutOfService))
	}
	if len(got) != 2 {
		t.Fatalf("members %q", got)
	}
	for _, instance := range group.Instances(t) {
		lab.Contains(t, strings.Join(got, ""), instance.ID+" "+instance.Address+" us-east-1a t3.micro web \n")
	}

	// moto keeps the accounts apart, and takes the caller's from its role.
	_, err = liveMembers(t, cloud.URL, source.LiveMembers{Role: "arn:aws:iam::210987654321:role/reader"}, "web", group.ARN)
	lab.Contains(t, fmt.Sprint(err), `AWS knows no group "web"`)
	_, err = liveMembers(t, cloud.URL, source.LiveMembers{}, "web", strings.Replace(group.ARN, "123456789012", "210987654321", 1))
	lab.Contains(t, fmt.Sprint(err), "is another one")
}

// scriptedAWS answers what moto cannot: pages, every state of a member, and refusals.
// Each member is "LIFECYCLE HEALTH STATE", with "-" for one that EC2 does not list.
func scriptedAWS(t *testing.T, members ...string) string {
	var places, instances string
	for i, member := range members {
		words := strings.Fields(member)
		places += fmt.Sprintf("<member><InstanceId>i-%d</InstanceId><LifecycleState>%s</LifecycleState><HealthStatus>%s</HealthStatus></member>", i, words[0], words[1])
		if words[2] != "-" {
			instances += fmt.Sprintf("<item><instanceId>i-%d</instanceId><instanceState><name>%s</name></instanceState></item>", i, words[2])
		}
	}
	pages := map[string]string{
		"DescribeAutoScalingGroups": "<DescribeAutoScalingGroupsResult><NextToken>2</NextToken></DescribeAutoScalingGroupsResult>",
		"DescribeAutoScalingGroups2": "<DescribeAutoScalingGroupsResult><AutoScalingGroups><member><AutoScalingGroupName>web</AutoScalingGroupName><AutoScalingGroupARN>" +
			webARN + "</AutoScalingGroupARN><Instances>" + places + "</Instances></member></AutoScalingGroups></DescribeAutoScalingGroupsResult>",
		"DescribeInstances":  "<nextToken>2</nextToken>",
		"DescribeInstances2": "<reservationSet><item><instancesSet>" + instances + "</instancesSet></item></reservationSet>",
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action := r.FormValue("Action")
		service := map[string]string{"DescribeAutoScalingGroups": "autoscaling", "DescribeInstances": "ec2"}[action]
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/"+service+"/aws4_request") {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, "<%[1]sResponse>%[2]s</%[1]sResponse>", action, pages[action+r.FormValue("NextToken")])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatEachStateOfAMemberMeans(t *testing.T) {
	members, err := liveMembers(t, scriptedAWS(t,
		"InService Healthy running", "Pending:Wait Healthy -", "Standby Healthy running", "InService Unhealthy running", "InService Healthy stopped",
		"InService Healthy terminated", "Terminating:Wait Healthy running", "Detaching Healthy running", "Warmed:Running Healthy running", "Novel Healthy running",
	), source.LiveMembers{}, "web", webARN)
	lab.Must(t, err)
	var got []string
	for _, member := range members {
		got = append(got, fmt.Sprint(member.Attributes["id"], ":", member.OutOfService[strings.LastIndex(member.OutOfService, " ")+1:]))
	}
	if want := "i-0: i-1:Pending:Wait i-2:Standby i-3:Unhealthy i-4:stopped i-9:Novel"; strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestAFailureToAskIsNeverAnEmptyGroup(t *testing.T) {
	answering := func(status int, body string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	for want, endpoint := range map[string]string{
		"autoscaling:DescribeAutoScalingGroups: access is refused (AccessDenied)": answering(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"),
		"answered 400 RequestExpired": answering(400, "<Response><Errors><Error><Code>RequestExpired</Code></Error></Errors></Response>"),
		"is not that service's":       answering(200, "<html></html>"),
		"cut short":                   answering(200, "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult>"),
		"EC2 does not list it":        scriptedAWS(t, "InService Healthy -"),
	} {
		_, err := liveMembers(t, endpoint, source.LiveMembers{}, "web", webARN)
		lab.Contains(t, fmt.Sprint(err), want)
	}
	for _, arn := range []string{"", strings.Replace(webARN, "eu-west-1", "eu.west/1", 1)} {
		_, err := liveMembers(t, scriptedAWS(t), source.LiveMembers{}, "web", arn)
		lab.Contains(t, fmt.Sprint(err), "no usable id and arn")
	}
}
