package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/filekind"
)

const (
	stateFile     = "terraform.tfstate"
	workspacesDir = "terraform.tfstate.d"
)

// Root is a place where a state may be.
type Root struct {
	// Path is a folder, or a state file with a name of its own.
	Path string
	// HasCode is false for a state that lies apart from any Terraform code.
	HasCode bool
	// Workspaces are those with a local state, if there is any but the default one.
	Workspaces []string
}

// findRoots leaves out a folder under modules/ that has never been initialised.
func findRoots(files []string) []Root {
	var roots []Root
	places := map[string]int{}
	for _, file := range files {
		dir, name := filepath.Dir(file), filepath.Base(file)
		switch {
		case name != stateFile && hasExtension(name, ".tfstate"):
			roots = append(roots, Root{Path: file})
		case name == stateFile, isCode(name):
			if _, known := places[dir]; !known {
				places[dir] = len(roots)
				roots = append(roots, Root{Path: dir, Workspaces: Workspaces(dir)})
			}
			roots[places[dir]].HasCode = roots[places[dir]].HasCode || isCode(name)
		}
	}
	return slices.DeleteFunc(roots, func(root Root) bool {
		isUsed := slices.ContainsFunc([]string{stateFile, workspacesDir, ".terraform"}, func(name string) bool {
			return filekind.Exists(filepath.Join(root.Path, name))
		})
		return root.HasCode && !isUsed && strings.Contains(root.Path, string(filepath.Separator)+"modules"+string(filepath.Separator))
	})
}

func isCode(name string) bool {
	return name == "terragrunt.hcl" || hasExtension(strings.TrimSuffix(name, ".json"), ".tf", ".tofu")
}

// HasCode reports whether a folder holds Terraform code.
func HasCode(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !entry.IsDir() && isCode(entry.Name()) })
}

// Workspaces lists a folder's workspaces that have a local state. It is nil if
// there is none but the default one.
func Workspaces(dir string) []string {
	var names []string
	entries, _ := os.ReadDir(filepath.Join(dir, workspacesDir))
	for _, entry := range entries {
		if filekind.IsFile(filepath.Join(dir, workspacesDir, entry.Name(), stateFile)) {
			names = append(names, entry.Name())
		}
	}
	if len(names) > 0 && filekind.IsFile(filepath.Join(dir, stateFile)) {
		names = append([]string{"default"}, names...)
	}
	return names
}
