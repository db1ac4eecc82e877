package autoscaling

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/s3"
)

const inService = "InService"

// membersOf is Members for the groups of one region.
func membersOf(ctx context.Context, query *s3.Query, wanted []discover.ScalingGroup) (map[string][]discover.Member, error) {
	groups, err := describeGroups(ctx, query, wanted)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, want := range wanted {
		found, exists := groups[want.Name]
		if err := checkSame(want, found, exists); err != nil {
			return nil, err
		}
		for _, place := range found.staying() {
			ids = append(ids, place.ID)
		}
	}
	instances, err := describeInstances(ctx, query, ids)
	if err != nil {
		return nil, err
	}
	members := map[string][]discover.Member{}
	for _, want := range wanted {
		members[want.ARN], err = groups[want.Name].members(instances)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", want.Resource, err)
		}
	}
	return members, nil
}

// checkSame keeps the wrong account from passing for a scale to zero, or for another
// fleet. AWS answers a name that it does not know with an empty list.
func checkSame(want discover.ScalingGroup, found group, exists bool) error {
	const advice = "use credentials of the account in the state's %s, or refresh the state if the group has gone"
	switch {
	case !exists:
		return fmt.Errorf("%s: AWS knows no group %q; "+advice, want.Resource, want.Name, backend.Excerpt(want.ARN))
	case found.ARN != want.ARN:
		return fmt.Errorf("%s: the group %q is another one, %s; "+advice, want.Resource, want.Name, backend.Excerpt(found.ARN), backend.Excerpt(want.ARN))
	}
	return nil
}

// staying lists the places of the members that are not on their way out, in order of id.
func (g group) staying() []place {
	places := slices.DeleteFunc(slices.Clone(g.Places), func(p place) bool {
		stage, _, _ := strings.Cut(p.Lifecycle, ":")
		return slices.Contains([]string{"Terminating", "Terminated", "Detaching", "Detached", "Warmed"}, stage)
	})
	slices.SortFunc(places, func(a, b place) int { return strings.Compare(a.ID, b.ID) })
	return places
}

func (g group) members(instances map[string]instance) ([]discover.Member, error) {
	var members []discover.Member
	for _, place := range g.staying() {
		described, known := instances[place.ID]
		switch {
		case !known && place.Lifecycle == inService:
			return nil, fmt.Errorf("the member %s is in service, and EC2 does not list it; that passes if it is new", backend.Excerpt(place.ID))
		case !known:
			described.ID = place.ID
		case described.State == "shutting-down", described.State == "terminated":
			// The group learns of this only at its next health check.
			continue
		}
		members = append(members, discover.Member{Attributes: described.attributes(), OutOfService: outOfService(place, described)})
	}
	return members, nil
}

// outOfService is empty for a member that can be used. Any other may come back, so it
// has not gone: one that leaves Standby is Pending again.
func outOfService(p place, described instance) string {
	switch {
	case p.Lifecycle != inService:
		return "its scaling group has it as " + backend.Excerpt(p.Lifecycle)
	case strings.EqualFold(p.Health, "Unhealthy"):
		return "its scaling group has it as Unhealthy"
	case described.State != "running":
		return "EC2 has it as " + backend.Excerpt(described.State)
	}
	return ""
}
