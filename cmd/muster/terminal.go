package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/agent"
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
	cyan   colour = "36"
)

// palette colours text, or leaves it alone.
type palette bool

func paletteFor(w io.Writer) palette {
	return palette(terminalOf(w) != nil && os.Getenv("NO_COLOR") == "")
}

// terminalOf is nil unless w is a terminal that understands escape sequences.
func terminalOf(w io.Writer) *os.File {
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func (p palette) paint(c colour, text string) string {
	if !p || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// verdict colours text by the result or phase that it stands for.
func (p palette) verdict(word, text string) string {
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

// printableLine is inventory.Printable for a program's output, where a tab is
// layout and a last carriage return is part of the line's end.
func printableLine(text string) string {
	return inventory.Printable(strings.ReplaceAll(strings.TrimSuffix(text, "\r"), "\t", "    "))
}

// printableLines is printableLine for text that keeps its line breaks.
func printableLines(text string) string { return hanging(text, "") }

// hanging is printableLines with every line but the first indented.
func hanging(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printableLine(line)
	}
	return strings.Join(lines, "\n"+indent)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// someOf lists a few names and counts the rest.
func someOf(names []string) string {
	const most = 8
	if len(names) <= most {
		return inventory.Printable(strings.Join(names, ", "))
	}
	return fmt.Sprintf("%s and %d more", inventory.Printable(strings.Join(names[:most-1], ", ")), len(names)-most+1)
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
