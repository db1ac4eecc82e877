// Package homedir reads paths that start at a home folder: "~" and "~/x".
// "~user/x" is an ordinary name.
package homedir

import (
	"os"
	"strings"
)

// Starts reports whether the path starts at the home folder.
func Starts(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Expand writes out this user's home folder, and changes nothing else in the
// path. If there is no home folder, it returns the path as it is and an error.
func Expand(path string) (string, error) {
	if !Starts(path) {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return ExpandIn(home, path), err
}

// ExpandIn is Expand for a given home folder. An empty one leaves the path as it is.
func ExpandIn(home, path string) string {
	if home == "" || !Starts(path) {
		return path
	}
	return home + path[1:]
}

// Relative drops the "~/", for a machine on which relative paths start at the
// login's home folder.
func Relative(path string) string {
	if path == "~" {
		return "."
	}
	return strings.TrimPrefix(path, "~/")
}
