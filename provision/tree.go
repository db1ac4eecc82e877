package provision

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// entry is what is compared of a file, a folder or a symbolic link.
type entry struct {
	// Mode has the type and the permissions.
	Mode fs.FileMode `json:"mode"`
	// Content is a file's SHA-256, or a link's target.
	Content string `json:"content,omitempty"`
}

// tree maps slash-separated relative paths to entries.
type tree map[string]entry

// Digest is a hash of a local file or folder, as Sync sees it. It depends on
// names, content and the executable bit, so it is the same in every checkout.
func Digest(name string) (string, error) {
	files := tree{}
	if err := files.add(name, ".", nil); err != nil {
		return "", err
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if file := files[name]; !file.Mode.IsDir() {
			fmt.Fprintf(digest, "%q %d %q\n", name, file.Mode&(fs.ModeType|0o100), file.Content)
		}
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// add reads local, and all under it, as name. A link that stays inside the
// tree is kept as a link. One that leads out would dangle, so it is followed.
func (t tree) add(local, name string, ancestors []fs.FileInfo) error {
	info, err := os.Lstat(local)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		var target string
		if target, err = os.Readlink(local); err != nil {
			return err
		}
		info, err = os.Stat(local)
		dangles, staysInside := info == nil, !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(name), target))
		if name != "." && (dangles || staysInside) {
			t[name] = entry{Mode: fs.ModeSymlink, Content: target}
			return nil
		}
	}
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		sum, err := hashFile(local)
		t[name] = entry{Mode: info.Mode().Perm(), Content: sum}
		return err
	case !info.IsDir():
		return nil
	case slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return fmt.Errorf("%s is a link to a folder that holds it", local)
	}
	t[name] = entry{Mode: fs.ModeDir}
	children, err := os.ReadDir(local)
	for _, child := range children {
		if !isSkipped(child.Name()) {
			if err := t.add(filepath.Join(local, child.Name()), path.Join(name, child.Name()), append(ancestors, info)); err != nil {
				return err
			}
		}
	}
	return err
}

// isSkipped leaves out version control, and what muster and Terraform keep in
// a project's folder: that changes with every run, and a state holds secrets.
func isSkipped(name string) bool {
	switch name {
	case ".git", ".muster", ".terraform", "terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d",
		".terraform.tfstate.lock.info", "__pycache__":
		return true
	}
	return false
}

func hashFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)), err
}
