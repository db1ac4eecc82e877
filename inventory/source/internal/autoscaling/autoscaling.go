// Package autoscaling asks AWS for the members of Auto Scaling groups.
package autoscaling

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source/internal/backend"
	"github.com/muster/muster/inventory/source/internal/s3"
)

// Client keeps its credentials and connections from one call to the next. Calls
// must not overlap.
type Client struct {
	// Profile and Role may be empty.
	Profile, Role string
	Env           backend.Env

	regions map[string]*s3.Query
}

// groupARN captures the region, which becomes part of a host name, and so may be nothing else.
var groupARN = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^arn:aws[a-z-]*:autoscaling:([a-z]+(?:-[a-z]+)+-\d+):\d{12}:autoScalingGroup:`)
})

// Members gives those of each group, by its ARN. Whatever keeps it from knowing
// all of them is an error, since a missing member would be taken for one that has gone.
func (c *Client) Members(ctx context.Context, groups []discover.ScalingGroup) (map[string][]discover.Member, error) {
	byRegion := map[string][]discover.ScalingGroup{}
	for _, group := range groups {
		match := groupARN().FindStringSubmatch(group.ARN)
		if match == nil || group.Name == "" {
			return nil, fmt.Errorf("%s has no usable id and arn in the state; `terraform apply -refresh-only` records them", group.Resource)
		}
		byRegion[match[1]] = append(byRegion[match[1]], group)
	}
	members := map[string][]discover.Member{}
	for _, region := range slices.Sorted(maps.Keys(byRegion)) {
		query, err := c.in(ctx, region)
		if err != nil {
			return nil, err
		}
		found, err := membersOf(ctx, query, byRegion[region])
		if err != nil {
			// The next call reads the credentials again, in case they were renewed.
			query.Close()
			delete(c.regions, region)
			return nil, fmt.Errorf("in %s: %w", region, err)
		}
		maps.Copy(members, found)
	}
	return members, nil
}

func (c *Client) in(ctx context.Context, region string) (*s3.Query, error) {
	if query := c.regions[region]; query != nil {
		return query, nil
	}
	query, err := s3.NewQuery(ctx, backend.Settings{"region": region, "profile": c.Profile, "role_arn": c.Role}, c.Env)
	if err != nil {
		return nil, err
	}
	if c.regions == nil {
		c.regions = map[string]*s3.Query{}
	}
	c.regions[region] = query
	return query, nil
}
