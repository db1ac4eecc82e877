// Package format writes an inventory so that Ansible reads back exactly what
// it holds, and reads the inventories that people write.
//
// Every encoder validates the whole inventory before it writes a byte, and
// gives the same bytes for the same inventory.
package format

import (
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/inventory"
)

// Names lists the formats that Write knows.
func Names() []string { return []string{"ini", "yaml", "json", "ssh-config", "kubeconfig"} }

// Write encodes the inventory in the named format.
func Write(w io.Writer, format string, inv *inventory.Inventory) error {
	switch format {
	case "ini":
		return INI(w, inv)
	case "yaml":
		return YAML(w, inv)
	case "json":
		return JSON(w, inv)
	case "ssh-config":
		return SSHConfig(w, inv)
	case "kubeconfig":
		return Kubeconfig(w, inv.Clusters, KubeconfigOptions{})
	}
	return fmt.Errorf("unknown format %q; the formats are %s", format, strings.Join(Names(), ", "))
}

// isImplicit reports whether Ansible makes the group, and chooses its members.
func isImplicit(group *inventory.Group) bool {
	return group.Name == inventory.All || group.Name == inventory.Ungrouped
}

func groupsByName(inv *inventory.Inventory) map[string]*inventory.Group {
	index := make(map[string]*inventory.Group, len(inv.Groups))
	for _, group := range inv.Groups {
		index[group.Name] = group
	}
	return index
}

// groupVars returns the variables of a group that need not be declared.
func groupVars(inv *inventory.Inventory, name string) inventory.Vars {
	if group := inv.Group(name); group != nil {
		return group.Vars
	}
	return nil
}

// topGroups names the groups whose only parent is all.
func topGroups(inv *inventory.Inventory) []string {
	isChild := map[string]bool{}
	for _, group := range inv.Groups {
		if !isImplicit(group) {
			for _, child := range group.Children {
				isChild[child] = true
			}
		}
	}
	var names []string
	for _, group := range inv.Groups {
		if !isImplicit(group) && !isChild[group.Name] {
			names = append(names, group.Name)
		}
	}
	return names
}
