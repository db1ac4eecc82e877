package desired

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/inventory/state"
)

// roster adds the live members of scaling groups to the versions of one source.
type roster struct {
	cloud *source.Cloud

	// asking guards the rest. Unlike with a mutex, waiting for it can be cancelled.
	asking *semaphore.Weighted
	// last is the version that was last made, and base what it was made of.
	last, base *version
}

// newRoster is nil unless the source has live members.
func newRoster(spec source.Spec) *roster {
	cloud := source.OpenCloud(spec)
	if cloud == nil {
		return nil
	}
	return &roster{cloud: cloud, asking: semaphore.NewWeighted(1)}
}

// withMembers asks the cloud. It gives the same version again while neither the state nor
// a member has changed. That is as old as the state, so scaling has no quiet period.
func (f *feed) withMembers(ctx context.Context, v *version) (*version, error) {
	r := f.roster
	if r == nil || v == f.absent {
		return v, nil
	}
	var groups []discover.ScalingGroup
	for _, s := range f.sourcesOf(v) {
		groups = append(groups, discover.ScalingGroups(s.Snapshot)...)
	}
	if err := r.asking.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer r.asking.Release(1)
	members, err := r.cloud.Members(ctx, groups)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.source.Traits().Location, err)
	}
	if r.base != v || !reflect.DeepEqual(r.last.members, members) {
		r.base = v
		r.last = new(*v)
		r.last.members = members
	}
	return r.last, nil
}

// membersIn gives the version's members that belong to one of its states, or nil
// if the cloud was not asked.
func (v *version) membersIn(snapshot *state.Snapshot) *discover.Members {
	if v.members == nil {
		return nil
	}
	members := discover.Members{}
	for _, group := range discover.ScalingGroups(snapshot) {
		members[group.Resource] = v.members[group.ARN]
	}
	return &members
}

// previewOf is newState for versions that a plan has been put into. The groups that
// the plan keeps have the members that they have now.
func (r *Reader) previewOf(ctx context.Context, versions []*version) (*State, error) {
	versions = slices.Clone(versions)
	for i, f := range r.feeds {
		var err error
		versions[i], err = f.withMembers(ctx, versions[i])
		if err != nil {
			return nil, err
		}
	}
	return r.newState(versions), nil
}

// LiveGroups has the ARN of each scaling group whose members the cloud has listed.
func (s *State) LiveGroups() map[string]bool {
	live := map[string]bool{}
	for _, source := range s.Sources {
		if source.Members == nil {
			continue
		}
		for _, group := range discover.ScalingGroups(source.Snapshot) {
			live[group.ARN] = true
		}
	}
	return live
}
