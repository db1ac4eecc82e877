// Package draft names the file that is written before it takes another's place.
package draft

import (
	"crypto/rand"
	"strings"
)

const (
	prefix = ".muster-"
	// letters is the length of rand.Text, which may only grow.
	letters = 26
)

// Name gives a new name each time.
func Name() string { return prefix + rand.Text()[:letters] }

// Sweep is a shell command that removes the drafts in and below some folders, which
// are given as the shell's words and need not exist.
func Sweep(folders string) string {
	return "find " + folders + " -type f -name '" + prefix + strings.Repeat("[A-Z2-7]", letters) + "' -exec rm -f {} + 2>/dev/null || :\n"
}

// Pattern matches the name of a draft.
const Pattern = prefix + "*"
