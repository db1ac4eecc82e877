package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
)

var errVanished = errors.New("no longer in the state")

var errAllVanished = errors.New("every host has vanished from the state since the run began")

func (x *execution) lostEveryHost() bool {
	dropped := plan.SetOf(x.dropped())
	return len(dropped) > 0 && !slices.ContainsFunc(x.fleet.desired.Hosts, func(host *inventory.Host) bool {
		return !dropped[host.Name] && !slices.Contains(host.Roles, inventory.Bastions)
	})
}

// dropVanished looks at the source again, and drops the hosts whose machines
// are no longer in it. A source that is busy or down tells nothing.
func (x *execution) dropVanished(ctx context.Context) {
	x.looking.Lock()
	defer x.looking.Unlock()
	state, err := x.reader.Read(ctx)
	if err != nil || state == x.seen {
		return
	}
	x.seen = state
	built, err := state.Build(desired.BuildOptions{Applied: x.fleet.desired})
	if err != nil {
		return
	}
	now := built.Inventory.Hosts
	for i, match := range inventory.Match(now, x.fleet.desired.Hosts) {
		host := x.fleet.desired.Hosts[i]
		if (match < 0 || !inventory.SameMachine(host, now[match])) && x.drop(host.Name) {
			x.remark("", host.Name, "is no longer in the state; it gets no further step, and the next run deals with it")
		}
	}
}

func (s *stepRun) hasVanished(ctx context.Context, host string) bool {
	if slices.Contains(s.entry.Removed, host) {
		return false
	}
	s.dropVanished(ctx)
	return slices.Contains(s.dropped(), host)
}
