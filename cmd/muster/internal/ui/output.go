package ui

import (
	"regexp"
	"strings"
	"sync"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/playlog"
	"github.com/muster/muster/inventory"
)

// Output words the lines of one run's log, in their order. It gives a playbook's lines
// the colours that Ansible would, so that the journal need hold no escape codes, which
// could split a secret.
type Output struct {
	Colours Palette

	// playbook follows the output of the step that wrote last.
	playbook playlog.Reader
	step     string
}

// Line keeps a bar before whatever a host wrote, so that it cannot pass for
// muster's own words.
func (o *Output) Line(line agent.LogLine) string {
	origin := inventory.Printable(strings.TrimSpace(line.Step + " " + line.Host))
	switch {
	case line.Note && origin == "":
		return "    " + hanging(line.Text, "      ")
	case line.Note:
		return "    " + origin + ": " + hanging(line.Text, "      ")
	}
	return o.margin(origin) + o.text(line)
}

func (o *Output) margin(origin string) string {
	return "    " + o.Colours.paint(faint, strings.TrimSpace(origin+" |")) + " "
}

// sgr is the one kind of escape code that only sets how text looks.
var sgr = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]{0,40}m") })

func (o *Output) text(line agent.LogLine) string {
	var part playlog.Part
	if o.Colours && line.Host == "" {
		if line.Step != o.step {
			o.step = line.Step
			o.playbook = playlog.Reader{}
		}
		part, _ = o.playbook.Read(line.Text)
	}
	if strings.Contains(line.Text, "\x1b[") {
		return o.Colours.keepColours(line.Text)
	}
	return o.Colours.paintAsAnsible(part, PrintableLine(line.Text))
}

// keepColours is PrintableLine for text with colours of its own. They end with the line.
func (p Palette) keepColours(text string) string {
	codes := sgr().FindAllString(text, -1)
	if !p || len(codes) == 0 {
		return PrintableLine(sgr().ReplaceAllString(text, ""))
	}
	var kept strings.Builder
	for i, piece := range sgr().Split(text, -1) {
		kept.WriteString(PrintableLine(piece))
		if i < len(codes) {
			kept.WriteString(codes[i])
		}
	}
	return kept.String() + "\x1b[0m"
}

// ansibleColours are Ansible's defaults, by a part's status and by a count in the recap.
var ansibleColours = map[string]colour{
	playlog.OK: green, playlog.Changed: yellow, playlog.Failed: red, playlog.Unreachable: brightRed,
	playlog.Skipped: cyan, playlog.Included: cyan, playlog.Ignored: cyan, playlog.Waiting: faint, playlog.Warning: brightPurple,
	"skipped": cyan, "rescued": green,
}

// countAboveZero is one of a recap's.
var countAboveZero = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[a-z]+=[1-9]\d*`) })

func (p Palette) paintAsAnsible(part playlog.Part, text string) string {
	switch {
	case !bool(p) || strings.TrimSpace(text) == "":
		return text
	case part.Kind == playlog.Recap:
		return p.paintRecap(text)
	case part.Kind == playlog.Connection:
		return p.paint(blue, text)
	case part.Status == playlog.Diff:
		return p.paint(map[byte]colour{'-': red, '+': green, '@': cyan}[text[0]], text)
	}
	return p.paint(ansibleColours[part.Status], text)
}

func (p Palette) paintRecap(text string) string {
	host, counts, _ := strings.Cut(text, " ")
	worst := green
	counts = countAboveZero().ReplaceAllStringFunc(counts, func(count string) string {
		name, _, _ := strings.Cut(count, "=")
		switch name {
		case playlog.Failed, playlog.Unreachable:
			worst = red
		case playlog.Changed:
			worst = yellow
		}
		return p.paint(ansibleColours[name], count)
	})
	return p.paint(worst, host) + " " + counts
}
