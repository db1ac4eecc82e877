// Package varsdir reads the variables that say how hosts are reached from the
// group_vars and host_vars folders of the inventory block's vars_dir.
package varsdir

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/inventory"
)

// Read gives the ansible_* variables under dir, which may be empty. It passes
// over a file that it cannot read, such as a vault: Ansible will read that one,
// and has the better messages for a bad one.
func Read(dir string) inventory.VarFiles {
	if dir == "" {
		return inventory.VarFiles{}
	}
	return inventory.VarFiles{
		Groups: readFolder(os.DirFS(filepath.Join(dir, "group_vars"))),
		Hosts:  readFolder(os.DirFS(filepath.Join(dir, "host_vars"))),
	}
}

// readFolder gives the variables by the name of their group or host.
func readFolder(folder fs.FS) map[string]inventory.Vars {
	found := map[string]inventory.Vars{}
	entries, _ := fs.ReadDir(folder, ".")
	for _, entry := range entries {
		owner := entry.Name()
		if isHidden(owner) {
			continue
		}
		if hasVarsExtension(owner) {
			owner = strings.TrimSuffix(owner, filepath.Ext(owner))
		}
		// Ansible takes the first of NAME, NAME.yml, NAME.yaml and NAME.json that exists.
		for _, extension := range []string{"", ".yml", ".yaml", ".json"} {
			if _, err := fs.Stat(folder, owner+extension); err == nil {
				found[owner] = readTree(folder, owner+extension)
				break
			}
		}
	}
	return found
}

// readTree reads one file, or the files of a folder in order of name.
func readTree(folder fs.FS, root string) inventory.Vars {
	vars := inventory.Vars{}
	_ = fs.WalkDir(folder, root, func(file string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		name := entry.Name()
		wanted := !isHidden(name) && (filepath.Ext(name) == "" || hasVarsExtension(name) && !entry.IsDir())
		switch {
		case file != root && !wanted && entry.IsDir():
			return fs.SkipDir
		case file != root && !wanted, entry.IsDir():
			return nil
		}
		if text, err := fs.ReadFile(folder, file); err == nil {
			maps.Copy(vars, parse(text))
		}
		return nil
	})
	return vars
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") }

func hasVarsExtension(name string) bool {
	extension := filepath.Ext(name)
	return extension == ".yml" || extension == ".yaml" || extension == ".json"
}

func parse(text []byte) inventory.Vars {
	var nodes map[string]yaml.Node
	if yaml.Unmarshal(text, &nodes) != nil {
		return nil
	}
	vars := inventory.Vars{}
	for name, node := range nodes {
		if strings.HasPrefix(name, "ansible_") {
			vars[name] = valueOf(&node)
		}
	}
	return vars
}

// valueOf gives text, a template, or nil for what only Ansible can read.
func valueOf(node *yaml.Node) any {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case node.Kind != yaml.ScalarNode:
		return nil
	case node.Tag == "!unsafe", node.Tag == "!!int":
		return node.Value
	case node.Tag != "!!str":
		return nil
	case strings.Contains(node.Value, "{{") || strings.Contains(node.Value, "{%"):
		return inventory.Jinja(node.Value)
	}
	return node.Value
}

// Folders are the names of the folders of variables.
func Folders() []string { return []string{"group_vars", "host_vars"} }

// Has reports whether dir holds one of the Folders.
func Has(dir string) bool {
	return slices.ContainsFunc(Folders(), func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.IsDir()
	})
}
