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

// Sweep is a shell command that removes the drafts in the present folder and below it.
func Sweep() string {
	return "find . -type f -name '" + prefix + strings.Repeat("[A-Z2-7]", letters) + "' -exec rm -f {} + 2>/dev/null || :"
}
