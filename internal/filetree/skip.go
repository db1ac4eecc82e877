package filetree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// mostLinks ends the search along links that form a circle.
const mostLinks = 40

// skippedFolders are absolute paths with no links in them.
type skippedFolders []string

// skippedBelow leaves out the folders that are the root or hold it.
func skippedBelow(root string, folders []string) skippedFolders {
	var skipped skippedFolders
	for _, folder := range folders {
		if resolved := resolve(folder, mostLinks); folder != "" && !isWithin(resolved, resolve(root, mostLinks)) {
			skipped = append(skipped, resolved)
		}
	}
	return skipped
}

func checkNotSkipped(root string, folders []string) error {
	for _, folder := range folders {
		if folder != "" && resolve(folder, mostLinks) == resolve(root, mostLinks) {
			return fmt.Errorf("%s is muster's state directory, which is never watched or uploaded: name a folder in it, or use another --state-dir", root)
		}
	}
	return nil
}

// has reports whether a folder is one of the skipped. It looks them up each
// time, because one may be made during the walk.
func (s skippedFolders) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(s, func(folder string) bool {
		other, err := os.Stat(folder)
		return err == nil && os.SameFile(info, other)
	})
}

// hold reports whether a link leads to one of the folders or into it.
func (s skippedFolders) hold(link string) bool {
	return slices.ContainsFunc(s, func(folder string) bool { return isWithin(folder, resolve(link, mostLinks)) })
}

// Overlap reports whether any path of one list is, or holds, one of the other.
func Overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(one string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return isWithin(one, other) || isWithin(other, one) })
	})
}

func isWithin(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// resolve is filepath.EvalSymlinks for a path that may not exist yet.
func resolve(path string, linksLeft int) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	parent = resolve(parent, linksLeft)
	path = filepath.Join(parent, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || linksLeft == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return resolve(target, linksLeft-1)
}
