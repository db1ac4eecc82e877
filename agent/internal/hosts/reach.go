package hosts

import (
	"cmp"
	"net"

	"github.com/muster/muster/agent/internal/targets"
	"github.com/muster/muster/inventory"
)

// Connections tells target selection how hosts are reached. It connects to nothing.
func Connections(varsDir string) targets.Connections {
	return func(inv *inventory.Inventory) func(*inventory.Host) targets.Connection {
		resolver := Resolver(inv, varsDir)
		return func(host *inventory.Host) targets.Connection {
			own := resolver.Connection(host)
			return targets.Connection{Plugin: own.Plugin, Endpoint: net.JoinHostPort(own.Address, cmp.Or(own.Port, "22"))}
		}
	}
}
