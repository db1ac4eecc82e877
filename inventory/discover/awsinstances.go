package discover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

const (
	instancesLookup = "aws_instances"
	groupNameTag    = "aws:autoscaling:groupName"
)

// addLookedUp adds the instances of each data.aws_instances, and notes the groups
// that it has found members of.
//
// A lookup may well be of other people's machines. So it counts only if it asks for
// the members of one of this state's groups, or if a machine block names its type.
func (f *finder) addLookedUp(listed map[string]bool) error {
	if f.options.Edition == inventory.FirstEdition {
		return nil
	}
	custom := slices.IndexFunc(f.options.Custom, func(t MachineType) bool { return t.Type == instancesLookup })
	var known map[string]bool
	for _, lookup := range f.lookups {
		group := f.groupOf(lookup)
		if group == nil && custom < 0 {
			f.passOver(lookup)
			continue
		}
		owner, tags := lookup, wantedTags(lookup)
		if group != nil {
			if _, asked := f.options.Members[group.Address]; asked {
				continue
			}
			owner = group
			maps.Copy(tags, launchTags(group))
		}
		if known == nil {
			known = f.machineIDs()
		}
		var machines []*Machine
		for _, attributes := range f.instancesOf(lookup, tags) {
			listed[owner.Address] = true
			m := f.newMember(owner, attributes)
			if known[m.ID] {
				continue
			}
			known[m.ID] = true
			m.Type = instancesLookup
			m.OfLaterType = custom < 0
			m.Why.NoAddress = "some of the instances in " + lookup.Address + " have none, so its addresses cannot be told apart"
			if err := f.applyBlock(m, custom); err != nil {
				return err
			}
			machines = append(machines, m)
		}
		f.listMembers(machines)
	}
	return nil
}

func (f *finder) passOver(lookup *state.Resource) {
	reason := fmt.Sprintf("it does not ask for the members of one of this state's scaling groups; to list its instances, put `machine %q {}` in the inventory block",
		instancesLookup)
	f.Ignored = append(f.Ignored, Ignored{Resource: lookup.Address, Reason: reason})
	f.Notes = append(f.Notes, inventory.Printable(lookup.Address+" is not listed: "+reason))
}

// applyBlock lays the operator's machine block, if custom is its index, over a machine.
func (f *finder) applyBlock(m *Machine, custom int) error {
	if custom < 0 || f.options.Custom[custom].Describe == nil {
		return nil
	}
	facts, err := f.options.Custom[custom].Describe(m.Resource, m.Attributes)
	f.applyFacts(m, facts)
	return err
}

func (f *finder) machineIDs() map[string]bool {
	ids := make(map[string]bool, len(f.Machines))
	for _, m := range f.Machines {
		ids[m.ID] = true
	}
	return ids
}

// instancesOf gives each instance the attributes of an aws_instance. The provider
// leaves a missing address out of its list, so only a full list lines up with the ids.
func (f *finder) instancesOf(lookup *state.Resource, tags map[string]any) []map[string]any {
	ids := paths{"ids"}.all(lookup.Attributes)
	instances := make([]map[string]any, len(ids))
	for i, id := range ids {
		instances[i] = map[string]any{"id": id, "tags": tags}
	}
	for list, name := range map[string]string{"private_ips": "private_ip", "public_ips": "public_ip", "ipv6_addresses": "ipv6_addresses"} {
		if addresses := (paths{list}).all(lookup.Attributes); len(addresses) == len(ids) {
			for i, address := range addresses {
				instances[i][name] = address
			}
		}
	}
	return instances
}

// groupOf is the one scaling group whose name, or whose members' Name, the lookup asks for.
func (f *finder) groupOf(lookup *state.Resource) *state.Resource {
	wanted := wantedTags(lookup)
	var found []*state.Resource
	for _, group := range f.scalingGroups {
		tag := "Name"
		if wanted[groupNameTag] != nil {
			tag = groupNameTag
		}
		if group.Type == autoscalingGroup && wanted[tag] != nil && wanted[tag] == launchTags(group)[tag] {
			found = append(found, group)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// wantedTags are those that every instance of a lookup has.
func wantedTags(lookup *state.Resource) map[string]any {
	tags := map[string]any{}
	for key, value := range readTags(lookup.Attributes, paths{"instance_tags"}) {
		tags[key] = value
	}
	for _, filter := range objectsOf(lookup.Attributes["filter"]) {
		key, isTag := strings.CutPrefix(text(filter["name"]), "tag:")
		if values := (paths{"values"}).all(filter); isTag && len(values) == 1 {
			tags[key] = values[0]
		}
	}
	// EC2 reads these as wildcards.
	maps.DeleteFunc(tags, func(_ string, value any) bool { return strings.ContainsAny(text(value), "*?") })
	return tags
}

// launchTags are those that a group gives its members.
func launchTags(group *state.Resource) map[string]any {
	tags := map[string]any{groupNameTag: text(group.Attributes["id"])}
	for _, tag := range objectsOf(group.Attributes["tag"]) {
		if key := text(tag["key"]); key != "" && text(tag["propagate_at_launch"]) == "true" {
			tags[key] = text(tag["value"])
		}
	}
	return tags
}

func objectsOf(list any) (objects []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
