package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/timetable"
	"github.com/muster/muster/inventory"
)

// AuditText is `muster audit`. Each entry is one line, so that no reason can pass for another entry.
func AuditText(c Palette, entries []agent.AuditEntry) string {
	if len(entries) == 0 {
		return "Nothing is in the audit yet.\n"
	}
	var text strings.Builder
	for _, entry := range entries {
		who := entry.Actor + bracketed(entry.Via)
		what := entry.Action + suffix(" ", entry.Subject) + bracketed(strings.Join(entry.Guards, ", "))
		if entry.Pipeline != "" {
			what = entry.Pipeline + "/" + entry.Workspace + "  " + what
		}
		fmt.Fprintf(&text, "%s  %s  %s\n", entry.Time.Local().Format(time.DateTime),
			c.paint(bold, inventory.Printable(who)), inventory.Printable(what+suffix(": ", entry.Reason)))
	}
	return text.String()
}

func bracketed(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func approvalLines(run *agent.Run) []string {
	var lines []string
	for _, approval := range run.Approvals {
		lines = append(lines, inventory.Printable(approval.Hold+" by "+approval.By+", "+ago(approval.Time)+suffix(": ", approval.Reason)))
	}
	return lines
}

func pauseLines(pause *agent.Pause) []string {
	if pause == nil {
		return nil
	}
	line := "until resumed"
	if !pause.Until.IsZero() {
		line = "until " + timetable.Format(pause.Until.Local())
	}
	if pause.By != "" {
		line = "by " + pause.By + ", " + ago(pause.Since) + ", " + line
	}
	return []string{inventory.Printable(line + suffix(": ", pause.Reason))}
}
