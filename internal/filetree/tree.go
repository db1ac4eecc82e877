// Package filetree decides which local files belong to a step, and reads them.
// Digests, stamps and uploads all come from one walk, so they cannot disagree.
package filetree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// Entry is what is compared of a file, a folder or a symbolic link. Hosts
// store its JSON, in the list of what an upload has sent.
type Entry struct {
	// Mode has the type and the permissions.
	Mode fs.FileMode `json:"mode"`
	// Content is a file's SHA-256, or a link's target.
	Content string `json:"content,omitempty"`
}

// digestedMode is the part of a mode that is the same in every checkout.
const digestedMode = fs.ModeType | 0o100

// Tree maps slash-separated relative paths to entries. The root is ".".
type Tree map[string]Entry

// Rules say what is left out of a tree. The files that git, muster and Terraform
// keep for themselves always are. Unless All is set, so are editors' swap and
// backup files, each .musterignore, and what those and Ignore name. The root
// itself is never left out.
type Rules struct {
	// Skip lists folders, such as muster's state directory, that are never
	// entered, by whatever name or link the walk comes to them. They need not
	// exist. One that holds the root does not count, since the root was asked
	// for by name. It is an error if one is the root.
	Skip []string
	// Ignore is a step's patterns, in gitignore syntax. They start at the root,
	// and win over those of a .musterignore.
	Ignore []string
	// Dir is the configuration's folder, or empty. For a root inside it, the
	// .musterignore files from there down count too.
	Dir string
	// All keeps all but Skip and the tools' own files, as the first release
	// did. Journals hold digests that were made so.
	All bool
}

// Read hashes a file, or everything in a folder.
func (r Rules) Read(root string) (Tree, error) {
	tree := Tree{}
	err := r.walk(root, func(found file) error {
		entry := Entry{Mode: found.mode, Content: found.target}
		if found.mode.IsRegular() {
			sum, err := hashFile(found.path)
			if err != nil {
				return err
			}
			entry.Content = sum
		}
		tree[found.name] = entry
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tree, nil
}

// Digest is a hash of names, content and the executable bit, so it is the same
// in every checkout. Journals store it: the same tree must always give the same one.
func (t Tree) Digest() string {
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if entry := t[name]; !entry.Mode.IsDir() {
			fmt.Fprintf(digest, "%q %d %q\n", name, entry.Mode&digestedMode, entry.Content)
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// Digest is the digest of a file or folder, less the folders in skip. It
// follows Rules.All, so it gives the digests that the first release stored.
func Digest(name string, skip ...string) (string, error) {
	tree, err := Rules{Skip: skip, All: true}.Read(name)
	if err != nil {
		return "", err
	}
	return tree.Digest(), nil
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
