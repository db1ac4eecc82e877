package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/source/internal/autoscaling"
)

// LiveMembers says how the cloud is asked for the members of a state's scaling groups.
type LiveMembers struct {
	// Profile is AWS's, and Role the ARN of one to assume. Both may be empty.
	Profile, Role string
}

func readMembers(r attr.Reader) *LiveMembers {
	if r.Choice("members", "state", "state", "live") == "live" {
		return &LiveMembers{Profile: r.Text("members_profile"), Role: r.Text("members_role")}
	}
	for _, name := range []string{"members_profile", "members_role"} {
		if r.Has(name) && !r.Has("members") {
			r.Invalid(name, `is of use only with members = "live"`)
		}
	}
	return nil
}

// Cloud knows the members of the scaling groups in a source's states.
type Cloud struct {
	spec   Spec
	client autoscaling.Client
}

// OpenCloud connects to nothing. It is nil unless the spec has live members.
func OpenCloud(spec Spec) *Cloud {
	if spec.Members == nil {
		return nil
	}
	return &Cloud{spec: spec, client: autoscaling.Client{Profile: spec.Members.Profile, Role: spec.Members.Role, Env: spec.Env}}
}

// Members gives those of each group, by its ARN. A group that the cloud does not know
// is an error. Calls must not overlap.
func (c *Cloud) Members(ctx context.Context, groups []discover.ScalingGroup) (map[string][]discover.Member, error) {
	timeout := cmp.Or(c.spec.Timeout, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	members, err := c.client.Members(limited, groups)
	if err != nil && ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		err = errTimedOut(timeout)
	}
	if err != nil {
		return nil, fmt.Errorf("ask AWS for the members of its scaling groups: %w", err)
	}
	return members, nil
}
