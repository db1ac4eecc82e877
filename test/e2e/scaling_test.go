package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

const liveSource = `source "infra" {
  from     = "terraform.tfstate"
  members  = "live"
  interval = "300ms"
  settle   = "0s"
}`

// scalingRig has a lab host at the address of each member of a moto group.
type scalingRig struct {
	*fleetRig
	group *lab.ScalingGroup
	// hosts has every member that there has been, by its name in the inventory.
	hosts map[string]*lab.Host
}

// scale gives the names of the members that have come or gone.
func (r *scalingRig) scale(size int) (changed []string) {
	before := r.group.Instances(r.t)
	r.group.Scale(r.t, size)
	after := r.group.Instances(r.t)
	for _, instance := range slices.Concat(before, after) {
		name := "web-" + instance.ID
		if slices.Contains(before, instance) != slices.Contains(after, instance) {
			changed = append(changed, name)
		}
		if r.hosts[name] == nil {
			r.hosts[name] = r.lab.AddHostAt(r.t, name, instance.Address)
		}
	}
	slices.Sort(changed)
	return changed
}

func TestScalingAGroupIsAnAddOrARemove(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Nodes: -1})
	cloud := lab.NewEC2(t)
	r := &scalingRig{fleetRig: newFleetRig(t, l, &lab.State{}), group: cloud.NewScalingGroup(t, "web", l.SpareNetwork(), 0), hosts: map[string]*lab.Host{}}
	r.Env = append(r.Env, cloud.Env...)
	r.Write(t, "terraform.tfstate", r.group.State())
	// moto gives every member a public address, which is made up.
	r.configure(liveSource, `inventory { address = host.private_ip }`,
		r.onHosts("join", "create add", "muster_added", ""), r.step("leave", "remove", `join(",", sort(group.muster_removed[*].name))`, ""))
	first := r.scale(2)
	if said := r.apply(0, "join "+first[0], "join "+first[1]).Output(); strings.Contains(said, "warning") {
		t.Errorf("muster said:\n%s", said)
	}

	logins := func() int { return r.hosts[first[0]].Logins() + r.hosts[first[1]].Logins() }
	before := logins()
	added := r.scale(3)[0]
	r.apply(0, "join "+added)
	if r.hosts[added].Logins() == 0 || logins() != before {
		t.Errorf("the new host had %d logins, and the others %d more", r.hosts[added].Logins(), logins()-before)
	}

	// A Terraform plan that keeps the group keeps its members, and so does a unit of a tree.
	values := fmt.Sprintf(`{"root_module": {"resources": [{"address": "aws_autoscaling_group.web", "mode": "managed",
		"type": "aws_autoscaling_group", "name": "web", "values": {"id": "web", "arn": %q}}]}}`, r.group.ARN)
	r.Write(t, "plan.json", `{"format_version": "1.2", "planned_values": `+values+`, "resource_changes": [], "prior_state": {"values": `+values+`}}`)
	lab.Contains(t, r.Expect(t, 0, "plan", "plan.json").Stdout, "No changes")
	r.Write(t, "live/web/terraform.tfstate", r.group.State())
	r.Write(t, "tree.hcl", strings.Replace(liveSource, "terraform.tfstate", "live/*", 1))
	lab.Contains(t, r.Expect(t, 0, "hosts", "-c", "tree.hcl").Stdout, first[0], first[1], added)

	id := strings.TrimPrefix(added, "web-")
	r.group.Do(t, "EnterStandby", "InstanceIds.member.1", id, "ShouldDecrementDesiredCapacity", "true")
	r.apply(0)
	lab.Contains(t, r.Expect(t, 0, "plan").Output(), "has it as Standby")
	r.group.Do(t, "ExitStandby", "InstanceIds.member.1", id)
	r.apply(0)

	r.serve()
	r.await("the service's first look", func(s agent.Status) bool { return s.Served && s.Phase == "idle" })
	// Two of three are more than max_removed allows of other hosts.
	gone := r.scale(1)
	r.awaitNotes(1)
	r.ran("leave " + strings.Join(gone, ","))

	r.group.Do(t, "DeleteAutoScalingGroup", "ForceDelete", "true")
	lab.Eventually(t, "the error", func() bool { return strings.Contains(r.Expect(t, 0, "status").Output(), `AWS knows no group "web"`) })
	r.Expect(t, 1, "render")
	r.ran()
}

func TestACommandsHostIsReplacedWhenItsIncarnationChanges(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, nil, &lab.State{})
	r.configure(`source "pool" { command = ["cat", "members.json"] }`, r.lifecycle())
	members := manualBlock(t, "scaling.md", "json")
	r.Write(t, "members.json", members)
	r.apply(0, "install web-7fq2,web-x93k")
	r.Write(t, "members.json", strings.Replace(members, "4807245098123377651", "7700000000000000001", 1))
	r.apply(0, "leave web-7fq2", "join web-7fq2")
}
