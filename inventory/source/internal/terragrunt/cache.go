package terragrunt

import (
	"crypto/sha1"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
)

// UsedCopy is the one folder in which Terraform has run for the unit in dir, which
// is absolute. It is empty if there is none, or several.
//
// Terragrunt names a unit's cache after the unit's path. So a cache that was copied
// along with the folder, and leads to another environment's state, does not count.
func UsedCopy(dir string) string {
	digest := sha1.Sum([]byte(dir))
	cache := filepath.Join(dir, ".terragrunt-cache", base64.RawURLEncoding.EncodeToString(digest[:]))
	var used []string
	_ = filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return nil //nolint:nilerr // the caller reports that there is no copy
		case entry.Name() == ".git", entry.Name() == ".terraform":
			return fs.SkipDir
		case wasUsed(path):
			used = append(used, path)
			return fs.SkipDir
		}
		return nil
	})
	if len(used) != 1 {
		return ""
	}
	return used[0]
}

// wasUsed reports whether dir has been initialised, or has a local state.
func wasUsed(dir string) bool {
	for _, name := range []string{".terraform", "terraform.tfstate"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}
