package plan

import (
	"fmt"
	"slices"
	"strings"
)

// SliceLabel starts the Host of a Note that is about a whole slice.
const SliceLabel = "slice "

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
	things := "hosts"
	if slices.ContainsFunc(notes, func(note Note) bool { return strings.HasPrefix(note.Host, SliceLabel) }) {
		things = "slices or hosts"
	}
	return fmt.Sprintf("%d %s:\n  %s", len(notes), things, strings.Join(lines, "\n  "))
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
