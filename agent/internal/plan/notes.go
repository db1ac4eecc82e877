package plan

import (
	"fmt"
	"strings"
)

// JoinNotes lists failures, one host a line once there are several.
func JoinNotes(notes []Note) string {
	const shown = 20
	var lines []string
	for _, note := range notes[:min(len(notes), shown)] {
		lines = append(lines, note.Host+": "+note.Reason)
	}
	if len(notes) > shown {
		lines = append(lines, "also "+Summarise(NotedHosts(notes[shown:])))
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return fmt.Sprintf("%d hosts:\n  %s", len(notes), strings.Join(lines, "\n  "))
}

// NotedHosts names the host of each note.
func NotedHosts(notes []Note) []string {
	names := make([]string, len(notes))
	for i, note := range notes {
		names[i] = note.Host
	}
	return names
}

// JoinGuards gives the reasons of some guards as one text.
func JoinGuards(guards []Guard) string {
	reasons := make([]string, len(guards))
	for i, guard := range guards {
		reasons[i] = guard.Reason
	}
	return strings.Join(reasons, "; ")
}
