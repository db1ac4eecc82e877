// Package ui words what the commands show to a person: plans, status, summaries
// and the progress of a run. Text from a state or a host is made printable here,
// so that it cannot drive the terminal.
package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
)

// colour is the parameter of an SGR escape sequence.
type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	blue   colour = "34"
	cyan   colour = "36"

	brightRed    colour = "1;31"
	brightPurple colour = "1;35"
)

// Palette colours text, or leaves it alone.
type Palette bool

// PaletteFor colours only for a terminal, and never with NO_COLOR.
func PaletteFor(w io.Writer) Palette {
	return Palette(terminalOf(w) != nil && os.Getenv("NO_COLOR") == "")
}

// IsTerminal reports whether w is a terminal that understands escape sequences.
func IsTerminal(w io.Writer) bool { return terminalOf(w) != nil }

// terminalOf is nil unless w is a terminal that understands escape sequences.
func terminalOf(w io.Writer) *os.File {
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func (p Palette) paint(c colour, text string) string {
	if !p || text == "" || c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// paintResult colours text by the result or phase that it stands for.
func (p Palette) paintResult(word, text string) string {
	switch word {
	case agent.ResultPassed, agent.PhaseIdle:
		return p.paint(green, text)
	case agent.ResultFailed, agent.ResultUnknown:
		return p.paint(red, text)
	case agent.ResultRunning:
		return p.paint(cyan, text)
	case agent.ResultSkipped, agent.ResultQueued:
		return p.paint(faint, text)
	}
	return p.paint(yellow, text)
}

// PrintableLine is inventory.Printable for a program's output, where a tab is
// layout and a last carriage return is part of the line's end.
func PrintableLine(text string) string {
	return inventory.Printable(strings.ReplaceAll(strings.TrimSuffix(text, "\r"), "\t", "    "))
}

// PrintableLines is PrintableLine for text that keeps its line breaks.
func PrintableLines(text string) string { return hanging(text, "") }

// hanging is PrintableLines with every line but the first indented.
func hanging(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = PrintableLine(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// SomeOf lists a few names and counts the rest.
func SomeOf(names []string) string {
	most := 8
	if len(names) > most {
		// The count takes the last name's place.
		most--
	}
	return inventory.Printable(prose.List(names, most))
}

// noticeable is the least duration worth printing.
const noticeable = 50 * time.Millisecond

func elapsed(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func ago(then time.Time) string {
	switch age := max(time.Since(then), 0); {
	case age < time.Minute:
		return fmt.Sprintf("%ds ago", int(age.Seconds()))
	case age < time.Hour:
		return fmt.Sprintf("%dm ago", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm ago", int(age.Hours()), int(age.Minutes())%60)
	default:
		return fmt.Sprintf("%d days ago", int(age.Hours()/24))
	}
}
