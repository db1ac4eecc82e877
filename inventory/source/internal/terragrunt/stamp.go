package terragrunt

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Stamps tells when units' configurations have changed. It looks into each folder
// once, so use a new one for each look at a tree.
type Stamps map[string]string

// Of covers the files of settings in dir, which is absolute, and in the folders
// above it, up to the top of its repository.
func (s Stamps) Of(dir string) string {
	if stamp, known := s[dir]; known {
		return stamp
	}
	digest := sha256.New()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains([]string{".hcl", ".yaml", ".yml", ".json", ".tfvars"}, filepath.Ext(entry.Name())) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil {
			fmt.Fprintln(digest, entry.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	if !isTop(dir, entries) {
		fmt.Fprintln(digest, s.Of(filepath.Dir(dir)))
	}
	s[dir] = fmt.Sprintf("%x", digest.Sum(nil))
	return s[dir]
}

// isTop reports whether the folder with these entries is a repository's, or has none above it.
func isTop(dir string, entries []os.DirEntry) bool {
	return filepath.Dir(dir) == dir || slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == ".git" })
}
