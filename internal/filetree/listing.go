package filetree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// Listing has a short hash of each file and link. It is small enough to store
// beside a digest, and then tells which files have changed that digest.
type Listing map[string]string

// Listing lists exactly what the digest depends on.
func (t Tree) Listing() Listing {
	listing := Listing{}
	for name, entry := range t {
		if !entry.Mode.IsDir() {
			sum := sha256.Sum256(fmt.Appendf(nil, "%d %q", entry.Mode&digestedMode, entry.Content))
			listing[name] = hex.EncodeToString(sum[:8])
		}
	}
	return listing
}

// Changes are sorted names.
type Changes struct{ Added, Edited, Removed []string }

// Since compares the listing with an earlier one.
func (l Listing) Since(earlier Listing) Changes {
	var changes Changes
	for name, hash := range l {
		if before, known := earlier[name]; !known {
			changes.Added = append(changes.Added, name)
		} else if before != hash {
			changes.Edited = append(changes.Edited, name)
		}
	}
	for name := range earlier {
		if _, kept := l[name]; !kept {
			changes.Removed = append(changes.Removed, name)
		}
	}
	slices.Sort(changes.Added)
	slices.Sort(changes.Edited)
	slices.Sort(changes.Removed)
	return changes
}
