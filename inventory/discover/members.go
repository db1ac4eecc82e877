package discover

import (
	"cmp"
	"slices"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

const autoscalingGroup = "aws_autoscaling_group"

// ScalingGroup is an AWS Auto Scaling group, as a state has it.
type ScalingGroup struct {
	// Resource is its Terraform address.
	Resource  string
	Name, ARN string
}

// Member is an instance of a ScalingGroup, as the cloud describes it.
type Member struct {
	// Attributes have the names that those of an aws_instance do. There is always an id.
	Attributes map[string]any
	// OutOfService is why the member is not to be used for now, and empty if it is.
	OutOfService string
}

// Members are those of some scaling groups, by Resource. A group that is a key has
// been asked, even if it has none.
type Members map[string][]Member

// ScalingGroups lists the groups whose members the cloud can be asked for. It leaves
// out one that a plan has yet to make.
func ScalingGroups(snapshot *state.Snapshot) []ScalingGroup {
	var groups []ScalingGroup
	for i := range snapshot.Resources {
		if resource := &snapshot.Resources[i]; typeKey(resource) == autoscalingGroup && !resource.Pending {
			groups = append(groups, ScalingGroup{Resource: resource.Address, Name: text(resource.Attributes["id"]), ARN: text(resource.Attributes["arn"])})
		}
	}
	return groups
}

// addGroupMembers adds the machines of the scaling groups, and warns of each group
// whose members are not known.
//
// It comes after the roles of the other machines are settled. Those depend on what all
// the names have in common, and must not change whenever a group grows or shrinks.
func (f *finder) addGroupMembers() error {
	listed := map[string]bool{}
	for _, group := range f.scalingGroups {
		if members, asked := f.options.Members[group.Address]; asked {
			listed[group.Address] = true
			f.addLiveMembers(group, members)
		}
	}
	if err := f.addLookedUp(listed); err != nil {
		return err
	}
	for _, group := range f.scalingGroups {
		if !listed[group.Address] {
			f.warnOfGroup(group)
		}
	}
	return nil
}

func (f *finder) addLiveMembers(group *state.Resource, members []Member) {
	machines := make([]*Machine, len(members))
	for i, member := range members {
		m := f.newMember(group, member.Attributes)
		m.OutOfService = member.OutOfService
		m.Why.NoAddress = "EC2 gives it none"
		machines[i] = m
	}
	f.listMembers(machines)
}

// newMember describes an instance of which the state has only the resource that leads to it.
func (f *finder) newMember(resource *state.Resource, attributes map[string]any) *Machine {
	own := *resource
	own.Attributes = attributes
	m := newMachine(&own)
	f.describe(m, f.known["aws_instance"])
	m.origin.member = m.ID
	m.Key += "#" + m.ID
	m.ScalingGroup = text(resource.Attributes["arn"])
	return m
}

// listMembers names the members of one group, and gives them their roles.
func (f *finder) listMembers(machines []*Machine) {
	tagged := make([]string, len(machines))
	for i, m := range machines {
		m.addTaggedRoles(f.roleCache)
		// What a shared name says of a role would depend on how many share it.
		tagged[i] = m.MachineName
		m.MachineName = ""
	}
	inferRoles(machines)
	for i, m := range machines {
		m.MachineName = tagged[i]
		m.origin.saysWordsOnce = true
		m.origin.listedName = m.origin.addressName()
		m.Why.Name = "its Terraform address and its id"
		if m.MachineName != "" {
			m.origin.listedName = usableName(m.MachineName) + "-" + m.ID
			m.Why.Name = "its tag Name and its id"
		}
	}
	slices.SortFunc(machines, func(a, b *Machine) int {
		return cmp.Or(cmp.Compare(text(a.Attributes["launch_time"]), text(b.Attributes["launch_time"])), inventory.NaturalCompare(a.ID, b.ID))
	})
	f.Machines = append(f.Machines, machines...)
}

func (f *finder) warnOfGroup(group *state.Resource) {
	const reason = "is a scaling group whose members are not in the state"
	advice := "put their addresses in an output and name it in extra_outputs"
	if group.Type == autoscalingGroup {
		advice = `set members = "live" in the source block`
	}
	f.Ignored = append(f.Ignored, Ignored{Resource: group.Address, Reason: "it " + reason})
	if group.Pending && f.options.Members != nil {
		f.warn("%s is a scaling group that does not exist yet, so its members are not listed", group.Address)
		return
	}
	f.warn("%s %s; to list them, %s", group.Address, reason, advice)
}
