package hosts

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestAStoredAccessKnowsAJumpHostThatTheInventoryLeavesOut(t *testing.T) {
	vars := inventory.Vars{"ansible_user": "jump", "ansible_port": json.Number("2222"), "ansible_password": "hunter2"}
	edge := &inventory.Host{Name: "edge", Key: "edge", Address: "192.0.2.1", Vars: vars}
	node := &inventory.Host{Name: "node", Key: "node", Address: "10.0.0.5"}
	inv := &inventory.Inventory{Hosts: []*inventory.Host{node}}
	routing := route.Input{Current: inv, Unlisted: []*inventory.Host{edge}, Rule: func(*inventory.Host, bool) (*route.Rule, error) {
		return &route.Rule{Via: []string{"edge"}}, nil
	}}
	content, err := EncodeAccess(config.Empty(t.TempDir()), &config.Access{}, routing, inv)
	lab.Must(t, err)
	_, _, recalled, err := DecodeAccess(content, "muster", inv)
	lab.Must(t, err)
	table, err := newRoutedInventory(inv, &recalled).routes()
	lab.Must(t, err)
	if way := table.Route(node); len(way.Via) != 1 || way.Via[0].Address != edge.Address || way.Via[0].User != "jump" || way.Via[0].Port != 2222 {
		t.Errorf("the route is %q, and does not go through jump@%s:2222", way, edge.Address)
	}
	if bytes.Contains(content, []byte("hunter2")) {
		t.Errorf("the password is stored: %s", content)
	}
}
