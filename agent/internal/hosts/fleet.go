package hosts

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/inventory"
)

// Use makes inv the source of connection variables, and sends nothing.
func (s *Site) Use(inv *inventory.Inventory) {
	varsDir := s.pipeline.Rules.VarsDir
	s.fleet.Store(&fleet{inv, sync.OnceValue(func() *layers { return readLayers(inv, varsDir) })})
}

// fleet is an inventory with the variables that say how to reach its hosts.
type fleet struct {
	*inventory.Inventory
	layers func() *layers
}

// layers holds connection variables by host name: those that a host's own
// override, and those that override a host's own.
type layers struct{ under, over map[string]settings }

// settings are connection variables as text. One that only Ansible can evaluate
// is empty.
type settings map[string]string

// connection is how Ansible would reach a host. Empty fields were not set.
type connection struct {
	plugin, address, port, user, keyFile string
}

func (f *fleet) connection(host *inventory.Host) connection {
	vars := settings{"ansible_host": cmp.Or(host.Address, host.Name)}
	maps.Copy(vars, f.layers().under[host.Name])
	if host.Address != "" {
		vars["ansible_host"] = host.Address
	}
	maps.Copy(vars, pick(host.Vars))
	maps.Copy(vars, f.layers().over[host.Name])
	return connection{
		plugin:  vars["ansible_connection"],
		address: cmp.Or(vars["ansible_ssh_host"], vars["ansible_host"], host.Address, host.Name),
		port:    cmp.Or(vars["ansible_ssh_port"], vars["ansible_port"]),
		user:    cmp.Or(vars["ansible_ssh_user"], vars["ansible_user"]),
		keyFile: cmp.Or(vars["ansible_ssh_private_key_file"], vars["ansible_private_key_file"]),
	}
}

func isConnectionVariable(name string) bool {
	switch name {
	case "ansible_connection", "ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port",
		"ansible_user", "ansible_ssh_user", "ansible_private_key_file", "ansible_ssh_private_key_file":
		return true
	}
	return false
}

func pick(vars inventory.Vars) settings {
	picked := settings{}
	for name, value := range vars {
		if !isConnectionVariable(name) {
			continue
		}
		switch value := inventory.Reveal(value).(type) {
		case string:
			picked[name] = value
		case json.Number:
			picked[name] = value.String()
		default:
			picked[name] = ""
		}
	}
	return picked
}

// readLayers follows Ansible's precedence: the inventory's groups, group_vars,
// the host's own, host_vars.
func readLayers(inv *inventory.Inventory, varsDir string) *layers {
	found := &layers{under: map[string]settings{}, over: readVarsFolder(varsDir, "host_vars")}
	lay := func(group string, vars settings) {
		if len(vars) == 0 {
			return
		}
		for _, host := range inv.Members(group) {
			if found.under[host.Name] == nil {
				found.under[host.Name] = settings{}
			}
			maps.Copy(found.under[host.Name], vars)
		}
	}
	groups, files := byPrecedence(inv), readVarsFolder(varsDir, "group_vars")
	for _, group := range groups {
		lay(group.Name, pick(group.Vars))
	}
	for _, group := range groups {
		lay(group.Name, files[group.Name])
	}
	return found
}

// byPrecedence lists the groups weakest first: all, then by depth, priority and name.
func byPrecedence(inv *inventory.Inventory) []*inventory.Group {
	depth := map[string]int{inventory.All: -1}
	// A chain is no longer than there are groups, which also bounds a cycle.
	for round, changed := 0, true; changed && round < len(inv.Groups); round++ {
		changed = false
		for _, group := range inv.Groups {
			for _, child := range group.Children {
				if depth[child] <= depth[group.Name] {
					depth[child], changed = depth[group.Name]+1, true
				}
			}
		}
	}
	priority := func(group *inventory.Group) int64 {
		value, _ := group.Vars["ansible_group_priority"].(json.Number)
		if n, err := value.Int64(); err == nil {
			return n
		}
		return 1
	}
	groups := slices.Clone(inv.Groups)
	if inv.Group(inventory.All) == nil {
		groups = append(groups, &inventory.Group{Name: inventory.All})
	}
	slices.SortFunc(groups, func(a, b *inventory.Group) int {
		return cmp.Or(cmp.Compare(depth[a.Name], depth[b.Name]), cmp.Compare(priority(a), priority(b)), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// readVarsFolder reads group_vars or host_vars. What it cannot read, such as a
// vault, is left to Ansible, which also has the better messages for a bad file.
func readVarsFolder(varsDir, name string) map[string]settings {
	found := map[string]settings{}
	if varsDir == "" {
		return found
	}
	folder := os.DirFS(filepath.Join(varsDir, name))
	_ = fs.WalkDir(folder, ".", func(file string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(file, "~") {
			return nil
		}
		owner, _, inFolder := strings.Cut(file, "/")
		switch extension := filepath.Ext(file); {
		case extension == ".yml" || extension == ".yaml" || extension == ".json":
			if !inFolder {
				owner = strings.TrimSuffix(owner, extension)
			}
		case extension != "" && inFolder:
			return nil
		}
		if text, err := fs.ReadFile(folder, file); err == nil {
			if found[owner] == nil {
				found[owner] = settings{}
			}
			maps.Copy(found[owner], parseVarsFile(text))
		}
		return nil
	})
	return found
}

func parseVarsFile(text []byte) settings {
	var nodes map[string]yaml.Node
	if yaml.Unmarshal(text, &nodes) != nil {
		return nil
	}
	vars := settings{}
	for name, node := range nodes {
		if !isConnectionVariable(name) {
			continue
		}
		vars[name] = node.Value
		plain := node.Kind == yaml.ScalarNode && (node.Tag == "!!str" || node.Tag == "!!int")
		if !plain || strings.Contains(node.Value, "{{") || strings.Contains(node.Value, "{%") {
			vars[name] = ""
		}
	}
	return vars
}
