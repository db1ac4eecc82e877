package ansiblecfg

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/filekind"
	"github.com/muster/muster/internal/homedir"
)

// Read reads a file on this machine.
func Read(path string) (File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return File{}, err
	}
	return Parse(path, content)
}

// LocalPath is the file that a path in dir's ansible.cfg names, when Ansible starts
// in dir on this machine.
func LocalPath(dir, path string) string {
	path, _ = homedir.Expand(strings.ReplaceAll(path, "{{CWD}}", ".")) // with no home folder, "~" is an ordinary name
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// VarsFolder gives the folder whose group_vars and host_vars Ansible reads with an
// inventory, which need not exist. It is empty if there are neither.
func VarsFolder(inventory string) string {
	dir := inventory
	if !filekind.IsFolder(dir) {
		dir = filepath.Dir(dir)
	}
	if filekind.IsFolder(filepath.Join(dir, "group_vars")) || filekind.IsFolder(filepath.Join(dir, "host_vars")) {
		return dir
	}
	return ""
}

// NamesInventory reports whether arguments of ansible-playbook name an inventory.
func NamesInventory(arguments []string) bool {
	return slices.ContainsFunc(arguments, func(argument string) bool {
		return strings.HasPrefix(argument, "-i") || strings.HasPrefix(argument, "--inventory")
	})
}
