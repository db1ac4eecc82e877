package hosts

import (
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestAStoredAccessKnowsAJumpHostThatTheInventoryLeavesOut(t *testing.T) {
	edge := &inventory.Host{Name: "edge", Key: "edge", Address: "192.0.2.1"}
	node := &inventory.Host{Name: "node", Key: "node", Address: "10.0.0.5"}
	inv := &inventory.Inventory{Hosts: []*inventory.Host{node}}
	routing := route.Input{Current: inv, Unlisted: []*inventory.Host{edge}, Rule: func(*inventory.Host, bool) (*route.Rule, error) {
		return &route.Rule{Via: []string{"edge"}}, nil
	}}
	content, err := EncodeAccess(config.Empty(t.TempDir()), &config.Access{}, routing, inv)
	lab.Must(t, err)
	_, _, recalled, err := DecodeAccess(content, "muster", inv)
	lab.Must(t, err)
	table, err := newFleet(inv, &recalled).routes()
	lab.Must(t, err)
	if way := table.Route(node); len(way.Via) != 1 || way.Via[0].Address != edge.Address {
		t.Errorf("the route is %q, and does not go through %s", way, edge.Address)
	}
}
