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
	parent := filepath.Dir(dir)
	isTop := parent == dir
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		isTop = isTop || entry.Name() == ".git"
		if !slices.Contains([]string{".hcl", ".yaml", ".yml", ".json", ".tfvars"}, filepath.Ext(entry.Name())) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil {
			fmt.Fprintln(digest, entry.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	if !isTop {
		fmt.Fprintln(digest, s.Of(parent))
	}
	s[dir] = fmt.Sprintf("%x", digest.Sum(nil))
	return s[dir]
}
