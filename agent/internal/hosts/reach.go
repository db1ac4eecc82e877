package hosts

import "github.com/muster/muster/inventory"

// ConnectionPlugins returns a function that gives a host's ansible_connection,
// wherever in the inventory or in varsDir it is set. It connects to nothing.
func ConnectionPlugins(inv *inventory.Inventory, varsDir string) func(*inventory.Host) string {
	resolver := Resolver(inv, varsDir)
	return func(host *inventory.Host) string { return resolver.Connection(host).Plugin }
}
