package filetree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// file is a regular file, a folder, or a link that is kept as a link.
type file struct {
	// path is where it can be opened, and name is its key in the Tree.
	path, name string
	mode       fs.FileMode
	// target is set for a link.
	target string
}

type walker struct {
	skipped  skippedFolders
	patterns *ignorer
	visit    func(file) error
}

// walk visits root and all that the rules leave in it, always in the same order.
func (r Rules) walk(root string, visit func(file) error) error {
	if err := checkNotSkipped(root, r.Skip); err != nil {
		return err
	}
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	patterns, err := r.newIgnorer(root)
	if err != nil {
		return err
	}
	w := walker{skipped: skippedBelow(root, r.Skip), patterns: patterns, visit: visit}
	return w.enter(root, ".", info, nil)
}

// enter visits a file, or a folder and what it holds. Sockets, pipes and
// devices are passed over.
func (w walker) enter(local, name string, info fs.FileInfo, ancestors []fs.FileInfo) error {
	switch {
	case name != "." && w.patterns.ignores(name, info.IsDir()):
		return nil
	case info.Mode().IsRegular():
		return w.visit(file{path: local, name: name, mode: info.Mode().Perm()})
	case !info.IsDir() || w.skipped.has(info):
		return nil
	case slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return fmt.Errorf("%s is a link to a folder that holds it", local)
	}
	if err := w.visit(file{path: local, name: name, mode: fs.ModeDir}); err != nil {
		return err
	}
	if err := w.patterns.enter(local, name); err != nil {
		return err
	}
	children, err := os.ReadDir(local)
	if err != nil {
		return err
	}
	ancestors = append(ancestors, info)
	for _, child := range children {
		if isToolData(child.Name()) {
			continue
		}
		if err := w.child(filepath.Join(local, child.Name()), path.Join(name, child.Name()), ancestors); err != nil {
			return err
		}
	}
	return nil
}

// child visits one entry of a folder. A link that stays inside the tree is kept
// as a link. One that leads out would dangle on a host, so it is followed.
func (w walker) child(local, name string, ancestors []fs.FileInfo) error {
	info, err := os.Lstat(local)
	if errors.Is(err, fs.ErrNotExist) {
		// It has gone since the folder was listed, as an editor's files do.
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return w.enter(local, name, info, ancestors)
	}
	target, err := os.Readlink(local)
	if err != nil {
		return err
	}
	link := file{path: local, name: name, mode: fs.ModeSymlink, target: target}
	if !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return w.keepLink(link)
	}
	if w.skipped.hold(local) {
		return nil
	}
	if followed, err := os.Stat(local); err == nil {
		return w.enter(local, name, followed, ancestors)
	}
	return w.keepLink(link)
}

func (w walker) keepLink(link file) error {
	if w.patterns.ignores(link.name, false) {
		return nil
	}
	return w.visit(link)
}

// isToolData picks out version control, and what muster and Terraform keep in
// a project's folder. That changes with every run, and a state holds secrets.
func isToolData(name string) bool {
	switch name {
	case ".git", ".muster", ".terraform", "terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d",
		".terraform.tfstate.lock.info", "__pycache__":
		return true
	}
	return false
}
