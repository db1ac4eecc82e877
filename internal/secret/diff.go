package secret

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/muster/muster/inventory"
)

// Diff gives the hunks of a unified diff, with the secrets hidden. The lines that a
// secret takes the place of are hidden too: they may hold the one that it succeeds,
// which nobody knows any more.
func (m *Masker) Diff(before, after string) string {
	unified, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	if err != nil {
		// Only edits that do not fit the text can cause this.
		return "(the files differ: " + err.Error() + ")\n"
	}
	will := m.hideLines(after)
	was := hideLike(m.hideLines(before), will)
	var text strings.Builder
	grown := 0
	for _, hunk := range unified.Hunks {
		first := hunk.FromLine - 1
		old, next := first, first+grown
		var body strings.Builder
		for lines := hunk.Lines; len(lines) > 0; {
			if lines[0].Kind == udiff.Equal {
				// The new text's, since only there is every secret known.
				writeLines(&body, " ", will[next:next+1])
				old++
				next++
				lines = lines[1:]
				continue
			}
			removed, added := countChange(lines)
			writeChange(&body, was[old:old+removed], will[next:next+added])
			old += removed
			next += added
			lines = lines[removed+added:]
		}
		fmt.Fprintf(&text, "@@ -%s +%s @@\n%s", lineRange(first, old), lineRange(first+grown, next), body.String())
		grown = next - old
	}
	return text.String()
}

// hideLines keeps each line's break.
func (m *Masker) hideLines(text string) []string {
	var spans []Span
	at := 0
	for line := range strings.Lines(text) {
		spans = append(spans, Span{at, at + len(strings.TrimSuffix(line, "\n"))})
		at += len(line)
	}
	lines := m.HideIn(text, spans)
	for i, span := range spans {
		if span.End < len(text) {
			lines[i] += "\n"
		}
	}
	return lines
}

// hideLike hides each old line that starts as a new line with a secret does,
// so that a setting which has moved does not show its former value.
func hideLike(was, will []string) []string {
	for _, line := range will {
		start, _, hasSecret := strings.Cut(line, inventory.Masked)
		start = strings.TrimSpace(start)
		if !hasSecret || start == "" {
			continue
		}
		for i, old := range was {
			if strings.HasPrefix(strings.TrimSpace(old), start) {
				was[i] = inventory.Masked + "\n"
			}
		}
	}
	return was
}

// countChange counts the lines up to the next that stays.
func countChange(lines []udiff.Line) (removed, added int) {
	for _, line := range lines {
		switch line.Kind {
		case udiff.Delete:
			removed++
		case udiff.Insert:
			added++
		default:
			return removed, added
		}
	}
	return removed, added
}

func writeChange(text *strings.Builder, removed, added []string) {
	if slices.ContainsFunc(added, func(line string) bool { return strings.Contains(line, inventory.Masked) }) {
		removed = slices.Repeat([]string{inventory.Masked + "\n"}, len(removed))
	}
	writeLines(text, "-", removed)
	writeLines(text, "+", added)
}

func writeLines(text *strings.Builder, sign string, lines []string) {
	for _, line := range lines {
		text.WriteString(sign + line)
		if !strings.HasSuffix(line, "\n") {
			text.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func lineRange(from, to int) string { return fmt.Sprintf("%d,%d", min(from+1, to), to-from) }
