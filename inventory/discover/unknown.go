package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// Overlooked has a sentence for each type that muster does not know and that looks
// like a machine. It finds more in a snapshot that was read with Keep.Survey.
func Overlooked(snapshot *state.Snapshot, options Options) []string {
	var sentences []string
	for name, summary := range snapshot.Types {
		_, isKnown := knownTypes()[name]
		if isKnown || slices.ContainsFunc(options.Custom, func(t MachineType) bool { return t.Type == name }) || !looksLikeMachine(name, summary) {
			continue
		}
		sentences = append(sentences, inventory.Printable(fmt.Sprintf(
			"%d %s is not listed, as muster does not know the type; if it is a machine, put `machine %q {}` in the inventory block", summary.Count, name, name)))
	}
	slices.Sort(sentences)
	return sentences
}

// looksLikeMachine goes by the end of a type's name. A database is often called an
// instance or a server too, so those words need an address, and no service's name.
func looksLikeMachine(resourceType string, summary state.TypeSummary) bool {
	parts := strings.Split(resourceType, "_")[1:]
	if last := len(parts) - 1; last > 0 && strings.TrimRight(parts[last], "0123456789") == "v" {
		parts = parts[:last]
	}
	if len(parts) == 0 || slices.ContainsFunc(parts, isServiceWord) {
		return false
	}
	switch strings.TrimRight(parts[len(parts)-1], "0123456789") {
	case "vm", "vps", "droplet":
		return true
	case "machine":
		return slices.Contains(parts, "virtual") || hasOwnAddress(summary)
	case "server", "instance", "host", "node", "guest", "device", "metal", "baremetal":
		return hasOwnAddress(summary)
	}
	return false
}

func hasOwnAddress(summary state.TypeSummary) bool {
	return slices.ContainsFunc(summary.AddressAttributes, func(path string) bool { return !isForeignAddress(path) })
}

func isServiceWord(word string) bool {
	switch word {
	case "db", "database", "sql", "mssql", "mysql", "postgresql", "rds", "rdb", "alloydb", "mongodb", "dds", "replication",
		"redis", "memcache", "memorystore", "kvstore", "dcs", "cache", "kafka", "dms", "filestore", "looker", "apigee",
		"dns", "vpn", "lb", "slb", "elb", "clb", "loadbalancer", "backend", "route", "backup", "protected", "replicated", "policy":
		return true
	}
	return false
}
