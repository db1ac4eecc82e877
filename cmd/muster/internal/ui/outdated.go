package ui

import (
	"fmt"
	"strings"

	"github.com/muster/muster/inventory"
)

// OutdatedLine follows StatusText when the service is behind what is on disk. The
// advice, after the reason's last semicolon, gets a line of its own.
func OutdatedLine(c Palette, reason string) string {
	text := inventory.Printable(reason)
	if i := strings.LastIndex(text, "; "); i >= 0 {
		text = c.paint(yellow, text[:i]) + "\n" + valueIndent + text[i+2:]
	}
	return fmt.Sprintf("  %-*s%s\n", len(valueIndent)-2, "Outdated", text)
}
