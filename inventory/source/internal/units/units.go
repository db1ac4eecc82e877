// Package units finds the units of a tree of states by looking at files. It runs
// no program. A folder that cannot be listed is an error, so that it is never
// taken for a folder whose units have gone.
package units

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/inventory/source/internal/tfconfig"
)

const (
	stackFile   = "terragrunt.stack.hcl"
	stackFolder = ".terragrunt-stack"
)

// Unit is a folder or a file with one state.
type Unit struct {
	// Name is its path from the top of the tree, less any state file's ending.
	Name string
	Path string
	// Terragrunt is set for a folder with a terragrunt.hcl.
	Terragrunt bool
}

// Below lists the Terragrunt units under dir, in order of name. It lists none if
// dir is itself a unit, of Terragrunt's or of Terraform's.
func Below(dir string) ([]Unit, error) {
	// A working directory can be read by those who may not list it.
	for _, name := range terraformLeaves() {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return nil, nil
		}
	}
	top, err := list(dir)
	if err != nil || top.isTerraform() || top.isTerragrunt() && tfconfig.IsTerragruntUnit(dir) {
		return nil, err
	}
	found, err := top.terragruntUnits()
	if err != nil || len(found) > 0 && found[0].Path == dir {
		return nil, err
	}
	return named(dir, found)
}

// folder is a listing. That of a path which is no folder is empty.
type folder struct {
	path    string
	entries []fs.DirEntry
}

func list(path string) (folder, error) {
	entries, err := os.ReadDir(path)
	if isAbsent(err) {
		err = nil
	}
	return folder{path, entries}, err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (f folder) has(names ...string) bool {
	return slices.ContainsFunc(f.entries, func(entry fs.DirEntry) bool { return slices.Contains(names, entry.Name()) })
}

func (f folder) isTerragrunt() bool { return f.has("terragrunt.hcl") }

// terraformLeaves names what Terraform leaves in a folder that it has run in.
func terraformLeaves() []string {
	return []string{"terraform.tfstate", "terraform.tfstate.d", ".terraform"}
}

// isTerraform reports whether the folder has Terraform's code or what it leaves.
func (f folder) isTerraform() bool {
	isCode := func(entry fs.DirEntry) bool {
		extension := filepath.Ext(strings.TrimSuffix(entry.Name(), ".json"))
		return extension == ".tf" || extension == ".tofu"
	}
	return f.has(terraformLeaves()...) || slices.ContainsFunc(f.entries, isCode)
}

// terragruntUnits lists those in and under the folder, itself first.
func (f folder) terragruntUnits() ([]Unit, error) {
	if f.has(stackFile) && !f.has(stackFolder) {
		return nil, fmt.Errorf("the units of %s are not there yet; run `terragrunt stack generate`", filepath.Join(f.path, stackFile))
	}
	var found []Unit
	for _, entry := range f.entries {
		if name := entry.Name(); !entry.IsDir() || isHidden(name) && name != stackFolder {
			continue
		}
		inner, err := list(filepath.Join(f.path, entry.Name()))
		if err != nil {
			return nil, err
		}
		below, err := inner.terragruntUnits()
		if err != nil {
			return nil, err
		}
		found = append(found, below...)
	}
	if !f.isTerragrunt() {
		return found, nil
	}
	// Older trees keep their shared settings in a terragrunt.hcl above the units.
	if len(found) > 0 && !f.isTerraform() && !tfconfig.IsTerragruntUnit(f.path) {
		return found, nil
	}
	return slices.Insert(found, 0, Unit{Path: f.path, Terragrunt: true}), nil
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || name == "lost+found" }

// named gives each unit its name, and puts them in that order.
func named(top string, found []Unit) ([]Unit, error) {
	for i, unit := range found {
		name, err := filepath.Rel(top, unit.Path)
		if err != nil {
			return nil, err
		}
		name = strings.ReplaceAll(name, stackFolder+"/", "")
		for _, ending := range []string{"/terraform.tfstate", ".tfstate", ".json"} {
			name = strings.TrimSuffix(name, ending)
		}
		found[i].Name = name
	}
	slices.SortStableFunc(found, func(a, b Unit) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(found); i++ {
		if found[i].Name == found[i-1].Name {
			return nil, fmt.Errorf("%s and %s would both be the unit %q; match only one of them", found[i-1].Path, found[i].Path, found[i].Name)
		}
	}
	return found, nil
}
