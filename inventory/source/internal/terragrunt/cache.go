package terragrunt

import (
	"cmp"
	"crypto/sha1"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// UsedCopy is the one folder in which Terraform has run for the unit in dir, which
// is absolute. It is empty if there is none, or several.
//
// Terragrunt names a unit's cache after the unit's path. So a cache that was copied
// along with the folder, and leads to another environment's state, does not count.
func (b Backend) UsedCopy(dir string, env backend.Env) string {
	used := b.copyNamedAfter(dir, env)
	// Terragrunt may have been run where a link leads.
	if target, err := filepath.EvalSymlinks(dir); used == "" && err == nil && target != dir {
		return b.copyNamedAfter(target, env)
	}
	return used
}

func cacheName(dir string) string {
	digest := sha1.Sum([]byte(dir))
	return base64.RawURLEncoding.EncodeToString(digest[:])
}

// IsAnothersCopy reports whether a folder in dir's .terragrunt-cache is named after some other path.
func IsAnothersCopy(dir, folder string) bool {
	within, _ := filepath.Rel(filepath.Join(dir, ".terragrunt-cache"), folder)
	name, _, _ := strings.Cut(within, string(filepath.Separator))
	// A path that cannot be resolved matches no name.
	absolute, _ := filepath.Abs(dir)
	target, _ := filepath.EvalSymlinks(absolute)
	return len(name) == len(cacheName("")) && name != cacheName(absolute) && name != cacheName(target)
}

func (b Backend) copyNamedAfter(dir string, env backend.Env) string {
	top := cmp.Or(env.Get("TG_DOWNLOAD_DIR"), b.Cache, ".terragrunt-cache")
	cache := filepath.Join(env.Path(dir, top), cacheName(dir))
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
