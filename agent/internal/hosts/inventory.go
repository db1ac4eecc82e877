package hosts

import (
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
)

// routedInventory is an inventory and the routes to its hosts.
type routedInventory struct {
	*inventory.Inventory
	routing *route.Input
	routes  func() (*route.Table, error)
}

func newRoutedInventory(inv *inventory.Inventory, routing *route.Input) *routedInventory {
	return &routedInventory{Inventory: inv, routing: routing, routes: sync.OnceValues(func() (*route.Table, error) {
		input := *routing
		input.Inventory = inv
		return route.New(input)
	})}
}

// Use makes inv the source of connection variables, and sends nothing.
func (s *Session) Use(inv *inventory.Inventory) {
	if current := s.routedInventory.Load(); current.Inventory != inv {
		s.routedInventory.Store(newRoutedInventory(inv, current.routing))
	}
}

// Follow is Use for a newer state. It changes nothing and returns false if the
// way to the bastion has changed, which takes another Session.
func (s *Session) Follow(routing route.Input, inv *inventory.Inventory) bool {
	next := newRoutedInventory(inv, &routing)
	gate, err := s.gateOf(next)
	if err != nil || gate != s.gate {
		return false
	}
	s.routedInventory.Store(next)
	return true
}

// routingOf is what an Access alone says of routes: one bastion for all, or none.
func routingOf(pipeline *config.Pipeline, access *config.Access, inv *inventory.Inventory) route.Input {
	input := route.Input{Current: inv, Files: varsdir.Read(pipeline.Rules.VarsDir), Login: storeLogin(access.SSH.Login).public()}
	if bastion := access.Bastion; bastion != nil {
		input.UseBastions = true
		input.BastionLogin = storeLogin(bastion.Login).public()
		input.Gate = &route.Gate{Address: bastion.Address, Host: bastion.Host, RunsAnsible: bastion.Mode != config.ThroughBastion}
	}
	return input
}
