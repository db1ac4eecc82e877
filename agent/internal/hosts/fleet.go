package hosts

import (
	"sync"

	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
)

// Use makes inv the source of connection variables, and sends nothing.
func (s *Site) Use(inv *inventory.Inventory) {
	varsDir := s.pipeline.Rules.VarsDir
	s.fleet.Store(&fleet{inv, sync.OnceValue(func() *inventory.Resolver { return Resolver(inv, varsDir) })})
}

// fleet is an inventory with the variables that say how to reach its hosts.
type fleet struct {
	*inventory.Inventory
	resolver func() *inventory.Resolver
}

func (f *fleet) connection(host *inventory.Host) inventory.Connection {
	return f.resolver().Connection(host)
}

// Resolver gives the connections of an inventory's hosts, wherever in the
// inventory or in varsDir their variables are set. It connects to nothing.
func Resolver(inv *inventory.Inventory, varsDir string) *inventory.Resolver {
	return inventory.NewResolver(inv, varsdir.Read(varsDir))
}
