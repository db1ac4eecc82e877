package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/compare"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// Comparison is the text of `muster compare`. The suggested block comes last.
func Comparison(r *compare.Report, p Palette) string {
	var text strings.Builder
	scope := fmt.Sprintf("%s, %s and %s", prose.Count(r.Hosts, "host"), prose.Count(r.Groups, "group"), prose.Count(r.Variables, "variable"))
	switch {
	case len(r.Differences) > 0:
		text.WriteString(differences(r.Differences, p))
		fmt.Fprintf(&text, "%s from today's %s.\n", p.paint(bold, prose.Count(countSubjects(r.Differences), "difference")), scope)
	case len(r.Ignored) > 0:
		fmt.Fprintf(&text, "Today's %s differ only in what is ignored.\n", scope)
	default:
		fmt.Fprintf(&text, "%s in %s.\n", p.paint(green, "No difference"), scope)
	}
	if len(r.Ignored) > 0 {
		fmt.Fprintf(&text, "Ignored: %s.\n", SomeOf(subjects(r.Ignored)))
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&text, "Note: %s.\n", hanging(note, "  "))
	}
	switch {
	case r.Blocks == "":
		return text.String()
	case len(r.Remaining) == 0:
		text.WriteString("\nWith this merged into the configuration, nothing differs:\n\n")
	default:
		fmt.Fprintf(&text, "\nWith the block below, this would still differ:\n\n%s", differences(r.Remaining, p))
	}
	return text.String() + PrintableLines(r.Blocks) + "\n"
}

// subjects names each host, group and variable that differs once.
func subjects(all []compare.Difference) []string {
	var names []string
	for _, d := range all {
		subject := d.Name
		if d.Kind == compare.Order {
			subject = "the order of " + d.Name
		}
		names = append(names, subject)
	}
	return slices.Compact(names)
}

func countSubjects(all []compare.Difference) int {
	return len(slices.CompactFunc(slices.Clone(all), sameSubject))
}

func sameSubject(a, b compare.Difference) bool { return a.Kind == b.Kind && a.Name == b.Name }

func differences(all []compare.Difference, p Palette) string {
	const mostValues = 2
	var text strings.Builder
	heading := ""
	for len(all) > 0 {
		d := all[0]
		run := slices.IndexFunc(all, func(other compare.Difference) bool { return !sameSubject(d, other) })
		if run < 0 {
			run = len(all)
		}
		if next := headingOf(d.Kind); next != heading {
			heading = next
			text.WriteString(p.paint(bold, heading) + "\n")
		}
		for _, d := range all[:min(run, mostValues)] {
			fmt.Fprintf(&text, "  %s %s: %s\n", sign(d, p), inventory.Printable(d.Name), inventory.Printable(describe(d)))
		}
		if run > mostValues {
			fmt.Fprintf(&text, "    and %s; --json has them all\n", prose.Count(run-mostValues, "more value"))
		}
		all = all[run:]
	}
	return text.String() + "\n"
}

func headingOf(kind compare.Kind) string {
	switch kind {
	case compare.Host:
		return "Hosts"
	case compare.Variable:
		return "Variables"
	}
	return "Groups"
}

// sign shows what a switch to muster would take away, add or change.
func sign(d compare.Difference, p Palette) string {
	switch {
	case d.Muster == nil:
		return p.paint(red, "-")
	case d.Today == nil:
		return p.paint(green, "+")
	}
	return p.paint(yellow, "~")
}

func describe(d compare.Difference) string {
	today, _ := d.Today.([]string)
	muster, _ := d.Muster.([]string)
	side := "only today"
	if d.Today == nil {
		side = "only in muster"
	}
	switch d.Kind {
	case compare.Host:
		if d.Today != nil && d.Muster != nil {
			side = fmt.Sprintf("muster calls it %s", d.Muster)
		}
		return side + " (" + d.Why + ")"
	case compare.Group:
		if len(today)+len(muster) == 0 {
			return side + ", with no hosts"
		}
		return side + ", with " + SomeOf(append(today, muster...))
	case compare.Members:
		var parts []string
		if len(today) > 0 {
			parts = append(parts, "muster lacks "+SomeOf(today))
		}
		if len(muster) > 0 {
			parts = append(parts, "muster adds "+SomeOf(muster))
		}
		return strings.Join(parts, "; ")
	case compare.Order:
		return "the order is " + SomeOf(today) + " today, and " + SomeOf(muster) + " in muster"
	}
	hosts := ", for " + prose.List(d.Hosts, 3)
	switch {
	case d.Muster == nil:
		return side + ", " + shortValue(d.Today) + hosts
	case d.Today == nil:
		return side + ", " + shortValue(d.Muster) + hosts
	}
	return shortValue(d.Today) + " today, " + shortValue(d.Muster) + " in muster" + hosts
}

func shortValue(value any) string {
	const longest = 60
	text := []rune(fmt.Sprint(value))
	if len(text) > longest {
		return string(text[:longest-1]) + "…"
	}
	return string(text)
}
