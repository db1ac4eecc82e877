// Package prose words the lists and counts in messages.
package prose

import (
	"fmt"
	"strings"
)

// List names at most the given number of items, and counts the rest:
// "a, b, c and 4 more".
func List(items []string, most int) string { return Join(items, ", ", most) }

// Join is List with another separator, for items that have commas of their own.
func Join(items []string, separator string, most int) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], separator), len(items)-most)
}

// Count gives "1 host" or "2 hosts". The noun's plural must end in a plain s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clip keeps at most that many bytes of a text, in whole characters, and marks the cut with dots.
func Clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
