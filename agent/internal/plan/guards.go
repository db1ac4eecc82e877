package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/inventory"
)

// Guard is one reason to hold a change for approval.
type Guard struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func guards(record *Record, desired *Desired, pairs *pairing, options Options) []Guard {
	return slices.Concat(
		historyGuards(record, desired),
		taintGuard(record, desired),
		lossGuards(record, desired, pairs, options),
		roleGuards(record, desired, pairs))
}

// historyGuards notice a state that is not a later version of the last one.
func historyGuards(record *Record, desired *Desired) []Guard {
	var found []Guard
	if len(record.Members) == 0 {
		return nil
	}
	for _, now := range desired.Sources {
		at := slices.IndexFunc(record.Attempted, func(r Revision) bool { return r.Source == now.Source })
		if at < 0 && len(record.Attempted) == 1 && len(desired.Sources) == 1 {
			at = 0 // the only source has been renamed
		}
		if at < 0 {
			continue
		}
		switch was := record.Attempted[at]; {
		case was.Lineage != "" && now.Lineage != "" && was.Lineage != now.Lineage:
			found = append(found, Guard{"lineage",
				fmt.Sprintf("the lineage changed from %s to %s, so this is another state", was.Lineage, now.Lineage)})
		case was.HasSerial && now.HasSerial && now.Serial < was.Serial:
			found = append(found, Guard{"serial",
				fmt.Sprintf("the serial went back from %d to %d, so this is an older state", was.Serial, now.Serial)})
		}
	}
	return found
}

func taintGuard(record *Record, desired *Desired) []Guard {
	known := SetOf(record.Tainted)
	fresh := slices.DeleteFunc(slices.Clone(desired.Tainted), func(address string) bool { return known[address] })
	if len(fresh) == 0 {
		return nil
	}
	return []Guard{{"tainted", "newly tainted, so the Terraform apply failed: " + Summarise(fresh)}}
}

// lossGuards do not count the members of a live scaling group, which come and go by
// design. They count again when the group itself leaves the state.
func lossGuards(record *Record, desired *Desired, pairs *pairing, options Options) []Guard {
	var found []Guard
	var lost []string
	for _, member := range pairs.gone {
		switch {
		// The guard doubts the state, and it was an operator who said this one.
		case !member.established(), member.Replaced:
		case desired.LiveGroups[member.Host.ScalingGroup]:
		case member.IsCluster():
			found = append(found, Guard{"cluster",
				fmt.Sprintf("the cluster %s (%s) would go or be replaced", member.Host.MachineName, member.Host.Resource)})
		default:
			lost = append(lost, member.Host.Name)
		}
	}
	total := 0
	for _, member := range record.Members {
		if member.established() && !member.IsCluster() && !desired.LiveGroups[member.Host.ScalingGroup] {
			total++
		}
	}
	if limit := options.MaxRemoved(total); len(lost) > limit {
		found = append(found, Guard{"max_removed", fmt.Sprintf(
			"%d of %d hosts would go or be replaced, and max_removed allows %d: %s", len(lost), total, limit, Summarise(lost))})
	}
	return found
}

// quorumRoles stop working when half of their members are lost.
func quorumRoles() []string { return []string{inventory.Etcd, inventory.Masters} }

func roleGuards(record *Record, desired *Desired, pairs *pairing) []Guard {
	rolesBefore := rolesOf(record.Groups)
	rolesAfter := rolesOf(desired.Inventory.Groups)
	had := map[string]int{}
	keeps := map[string]int{}
	has := map[string]bool{}
	for _, member := range record.Members {
		if !member.established() {
			continue
		}
		for _, role := range rolesBefore(member.Host) {
			had[role]++
			if pairs.frozen[member] {
				keeps[role]++
				has[role] = true
			}
		}
	}
	for _, e := range pairs.listed {
		for _, role := range rolesAfter(e.host) {
			has[role] = true
			if e.member != nil && e.member.established() && slices.Contains(rolesBefore(e.member.Host), role) {
				keeps[role]++
			}
		}
	}

	var found []Guard
	for _, role := range slices.Sorted(maps.Keys(had)) {
		switch {
		case !has[role]:
			found = append(found, Guard{"role_emptied", "the role " + role + " would be emptied"})
		case slices.Contains(quorumRoles(), role) && keeps[role]*2 <= had[role]:
			found = append(found, Guard{"majority",
				fmt.Sprintf("%s would lose its majority: %d of %d would be left", role, keeps[role], had[role])})
		}
	}
	return found
}

// rolesOf adds the quorum groups to a host's roles, since etcd holds the
// masters, and a parsed inventory has groups, without those being roles.
func rolesOf(groups []*inventory.Group) func(*inventory.Host) []string {
	implied := map[string][]string{}
	for _, group := range groups {
		if slices.Contains(quorumRoles(), group.Name) {
			for _, host := range group.Hosts {
				implied[host] = append(implied[host], group.Name)
			}
		}
	}
	return func(host *inventory.Host) []string {
		if extra := implied[host.Name]; extra != nil {
			return union(slices.Clone(host.Roles), extra)
		}
		return host.Roles
	}
}
