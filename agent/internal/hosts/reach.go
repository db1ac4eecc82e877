package hosts

import (
	"sync"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Connections tells target selection how hosts are reached. It connects to nothing.
func Connections(pipeline *config.Pipeline, built *rules.Result) targets.Connections {
	return func(inv *inventory.Inventory) func(*inventory.Host) targets.Connection {
		resolver := inventory.NewResolver(inv, varsdir.Read(pipeline.Rules.VarsDir))
		// Only a removal asks for endpoints, so routes are worked out when it does.
		routed := sync.OnceValue(func() *routedInventory {
			routing, err := pipeline.Routing(built)
			if err != nil {
				return nil
			}
			return newRoutedInventory(inv, &routing)
		})
		endpoint := func(host *inventory.Host) string {
			if f := routed(); f != nil {
				if table, err := f.routes(); err == nil {
					return table.Way(host)
				}
			}
			// Nothing will be dialled, and whoever tries is told why.
			return resolver.Connection(host).Endpoint(0)
		}
		return func(host *inventory.Host) targets.Connection {
			return targets.Connection{Plugin: resolver.Connection(host).Plugin, Endpoint: func() string { return endpoint(host) }}
		}
	}
}
