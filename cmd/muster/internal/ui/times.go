package ui

import (
	"fmt"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/internal/timetable"
	"github.com/muster/muster/inventory"
)

func scheduleLines(c Palette, status *agent.Status) []string {
	var lines []string
	for _, schedule := range status.Schedules {
		line := inventory.Printable(schedule.Step) + ": " + nextText(schedule.Next, schedule.Waiting, status.Served)
		if schedule.LastRun != "" {
			line += "; last was run " + schedule.LastRun + ", " + c.paintResult(schedule.LastResult, schedule.LastResult)
		}
		lines = append(lines, line)
	}
	return lines
}

func nextText(next time.Time, waiting string, served bool) string {
	text := "next " + timetable.Format(next)
	if !next.After(time.Now()) {
		text = "due since " + timetable.Format(next) + suffix(": ", waiting)
	}
	if !served {
		text += ", if 'muster serve' is running"
	}
	return text
}

func driftLines(c Palette, drift *agent.Drift, served bool) []string {
	if drift == nil {
		return nil
	}
	found := "looked for " + ago(drift.Checked)
	switch {
	case drift.Checked.IsZero():
		found = "not looked for yet"
	case len(drift.Hosts)+len(drift.Unchecked) == 0:
		found = c.paint(green, "none") + " found " + ago(drift.Checked)
	}
	if drift.Unjudged > 0 {
		found += ", with " + prose.Count(drift.Unjudged, "task") + " not judged"
	}
	lines := []string{found + "; " + nextText(drift.Next, drift.Waiting, served)}
	for _, host := range drift.Hosts[:min(len(drift.Hosts), linesShown)] {
		lines = append(lines, fmt.Sprintf("%s %s, found %s by step %s: %s",
			inventory.Printable(host.Host), c.paint(yellow, "has drifted"), ago(host.Since), inventory.Printable(host.Step), SomeOf(host.Tasks)))
	}
	lines = append(lines, andMore(len(drift.Hosts))...)
	if len(drift.Unchecked) > 0 {
		lines = append(append(lines, c.paint(red, "the look failed:")), noteLines(drift.Unchecked, "  ")...)
	}
	return lines
}

func windowLines(window *agent.Window) []string {
	switch {
	case window == nil:
		return nil
	case window.Open:
		return []string{"open until " + timetable.Format(window.Closes)}
	}
	return []string{"closed until " + timetable.Format(window.Opens)}
}
