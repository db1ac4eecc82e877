package discover

import (
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

const webGroup = `aws_autoscaling_group.web {"id":"web-2026","arn":"arn:web","tag":[{"key":"Name","value":"shop","propagate_at_launch":true},` +
	`{"key":"Role","value":"db","propagate_at_launch":false},{"key":"Env","value":"pro","propagate_at_launch":true}]}` + "\n"

func member(id, address, launched string, tags map[string]any) Member {
	return Member{Attributes: map[string]any{"id": id, "private_ip": address, "launch_time": launched, "tags": tags}}
}

func showMember(m *Machine) string { return showHost(m) + " " + m.Incarnation }

func TestLiveMembersAreHostsInOrderOfAge(t *testing.T) {
	found := findIn(t, stateOf(t, webGroup+`aws_autoscaling_group.worker {"id":"w"}`), Options{Members: Members{
		"aws_autoscaling_group.web":    {member("i-1", "10.0.0.1", "2026-02", map[string]any{"Name": "my shop"}), member("i-2", "10.0.0.2", "2026-01", map[string]any{"role": "lb"})},
		"aws_autoscaling_group.worker": {member("i-3", "10.0.0.3", "2025-01", nil)},
	}})
	expect(t, found, showMember, "web-i-2 lb 10.0.0.2 - i-2 | my-shop-i-1 web 10.0.0.1 - i-1 | worker-i-3 nodes 10.0.0.3 - i-3")
	if first := found.Machines[0]; len(found.Warnings) > 0 || first.Key != "aws_autoscaling_group.web#i-2" || first.ScalingGroup != "arn:web" {
		t.Errorf("warnings %q, first host %+v", found.Warnings, first.Host)
	}
}

func TestScalingChangesNoOtherHost(t *testing.T) {
	document := stateOf(t, `aws_instance.this[0] {"id":"i-a","private_ip":"10.0.1.1","tags":{"Name":"k8s-master-1"}}
		aws_instance.this[1] {"id":"i-b","private_ip":"10.0.1.2","tags":{"Name":"k8s-master-2"}}
		aws_autoscaling_group.this {"id":"g"}`)
	var members []Member
	want := "k8s-master-1 masters 10.0.1.1 - | k8s-master-2 masters 10.0.1.2 -"
	for _, n := range []string{"1", "2", "3"} {
		expect(t, findIn(t, document, Options{Members: Members{"aws_autoscaling_group.this": members}}), showHost, want)
		members = append(members, member("i-"+n, "10.0.0."+n, n, map[string]any{"Name": "etcd-backup"}))
		want += " | etcd-backup-i-" + n + " - 10.0.0." + n + " -"
	}
}

func TestAnEmptyGroupDoesNotTurnOutputsIntoHosts(t *testing.T) {
	found := findIn(t, stateOf(t, webGroup+`output.lb_ip "192.0.2.1"`), Options{Members: Members{"aws_autoscaling_group.web": nil}})
	expect(t, found, showHost, "")
}

func TestALookupOfInstances(t *testing.T) {
	const two = `"ids":["i-1","i-2"],"private_ips":["10.0.0.1","10.0.0.2"],"public_ips":["192.0.2.2"]}`
	const byGroup = `data.aws_instances.all {"filter":[{"name":"tag:aws:autoscaling:groupName","values":["web-2026"]}],`
	const members = "shop-i-1 web 10.0.0.1 - i-1 | shop-i-2 web 10.0.0.2 - i-2"
	asked := Options{Custom: []MachineType{{Type: "aws_instances"}}}
	for name, test := range map[string]struct {
		state   string
		options Options
		want    string
		warns   bool
	}{
		"by the group's name":     {state: webGroup + byGroup + two, want: members},
		"by its members' name":    {state: webGroup + `data.aws_instances.all {"instance_tags":{"Name":"shop"},` + two, want: members},
		"twice":                   {state: webGroup + byGroup + two + "\n" + `data.aws_instances.more {"instance_tags":{"Name":"shop"},` + two, want: members},
		"before any had started":  {state: webGroup + byGroup + `"ids":[]}`, warns: true},
		"by a tag of many":        {state: webGroup + `data.aws_instances.all {"instance_tags":{"Env":"pro"},` + two, warns: true},
		"of another group":        {state: webGroup + `data.aws_instances.all {"instance_tags":{"Name":"shop","aws:autoscaling:groupName":"theirs"},` + two, warns: true},
		"of no group":             {state: `data.aws_instances.cache {` + two},
		"with a machine block":    {state: `data.aws_instances.cache {` + two, options: asked, want: "cache-i-1 cache 10.0.0.1 - i-1 | cache-i-2 cache 10.0.0.2 - i-2"},
		"of a managed instance":   {state: `data.aws_instances.cache {` + two + "\n" + `aws_instance.db {"id":"i-1","private_ip":"10.0.0.1"}`, options: asked, want: "db - 10.0.0.1 - i-1 | cache-i-2 cache 10.0.0.2 - i-2"},
		"with an address missing": {state: webGroup + byGroup + `"ids":["i-1","i-2"],"private_ips":["10.0.0.2"]}`, want: "shop-i-1 web - - i-1 | shop-i-2 web - - i-2"},
		"beside live members":     {state: webGroup + byGroup + two, options: Options{Members: Members{"aws_autoscaling_group.web": nil}}},
		"in the first edition":    {state: webGroup + byGroup + two, options: Options{Edition: inventory.FirstEdition}, warns: true},
		"that an output lists": {
			state: webGroup + byGroup + two + "\n" + `output.app_ips ["10.0.0.1","10.0.0.2"]`, want: "10.0.0.1 app 10.0.0.1 -  | 10.0.0.2 app 10.0.0.2 - ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			found := findIn(t, stateOf(t, test.state), test.options)
			expect(t, found, showMember, test.want)
			if strings.Contains(strings.Join(found.Warnings, ""), `members = "live"`) != test.warns {
				t.Errorf("warnings %q", found.Warnings)
			}
		})
	}
}

func TestAnOutputsHostMayHaveAnIncarnation(t *testing.T) {
	document := stateOf(t, `output.all_ips ["10.0.0.1"]
		output.web [{"name":"a","ip":"10.0.0.1","incarnation":"8721634598"},{"name":"b","ip":"10.0.0.2","incarnation":1},{"name":"c","ip":"10.0.0.3"}]`)
	show := func(m *Machine) string { return dashed(m.Name, m.Incarnation) }
	expect(t, findIn(t, document, Options{}), show, "a 8721634598 | b output:b#1 | c -")
	expect(t, findIn(t, document, Options{Edition: inventory.FirstEdition}), show, "a - | b - | c -")
}
