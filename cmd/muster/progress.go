package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
)

// progress shows a run as it goes: as plain lines, under which a terminal also
// gets a live board of the steps and hosts at work.
type progress struct {
	out     io.Writer
	colours palette

	mutex sync.Mutex
	// board is nil when out is no terminal.
	board *board
	// unwritten holds whole lines that arrived in a burst, to go in one write.
	unwritten []byte
}

// showProgress starts the display. Nothing else may write to standard error
// until stop is called, except through the display's own methods.
func (a *app) showProgress() (p *progress, stop func()) {
	p = &progress{out: a.stderr, colours: paletteFor(a.stderr)}
	terminal := terminalOf(a.stderr)
	if terminal == nil {
		return p, func() {}
	}
	p.board = &board{out: terminal, colours: p.colours, size: func() (int, int) { return sizeOf(terminal) }}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(frameTime)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				p.mutex.Lock()
				p.board.draw(now)
				p.mutex.Unlock()
			case <-stopping:
				return
			}
		}
	}()
	return p, func() {
		close(stopping)
		<-stopped
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.board.erase()
	}
}

func (p *progress) observe(event agent.Event) {
	line, shown := p.describe(event)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.board != nil {
		p.board.note(event, time.Now())
	}
	if shown {
		p.write(line, event.More)
	}
}

// print shows text that is already fit for a terminal.
func (p *progress) print(text string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.write(text, false)
}

// write leaves the board erased until its next frame, so that a flood of output
// costs no redrawing.
func (p *progress) write(text string, more bool) {
	const enough = 64 << 10
	if p.unwritten = append(append(p.unwritten, text...), '\n'); more && len(p.unwritten) < enough {
		return
	}
	if p.board != nil {
		p.board.erase()
	}
	_, _ = p.out.Write(p.unwritten)
	p.unwritten = p.unwritten[:0]
}

func (p *progress) describe(event agent.Event) (line string, shown bool) {
	c := p.colours
	switch event.Kind {
	case agent.RunStarted:
		line = fmt.Sprintf("%s/%s: run %s", event.Pipeline, event.Workspace, event.Run.ID)
		if len(event.Run.Events) > 0 {
			line += " (" + strings.Join(event.Run.Events, ", ") + ")"
		}
		return c.paint(bold, inventory.Printable(line)) + after(": ", event.Text), true
	case agent.StepStarted:
		line = c.paint(bold, "==> "+stageTitle(event.Step, event.Type))
		if len(event.Hosts) > 0 {
			line += " on " + someOf(event.Hosts)
		}
		return line, true
	case agent.StepEnded:
		return "<== " + stageTitle(event.Step, event.Type) + " " + p.ending(event), true
	case agent.HostEnded:
		// On a terminal the board has counted the hosts that passed.
		quiet := event.Host == "" || p.board != nil && event.Result == agent.ResultPassed
		return "    " + inventory.Printable(event.Host) + " " + p.ending(event), !quiet
	case agent.Output:
		// Ansible fills 80 columns, so on a terminal a margin would wrap its lines.
		if p.board != nil && event.Host == "" {
			return strings.TrimRight(printableLine(event.Text), " "), true
		}
		return logLine(c, agent.LogLine{Host: event.Host, Text: event.Text}), true
	case agent.Notice:
		return logLine(c, agent.LogLine{Host: event.Host, Text: event.Text, Note: true}), true
	case agent.Warning:
		return "muster: " + c.paint(yellow, "warning") + ": " + printableLines(event.Text), true
	}
	return "", false
}

func (p *progress) ending(event agent.Event) string {
	line := p.colours.verdict(event.Result, event.Result)
	if event.Duration >= noticeable && event.Result != agent.ResultSkipped {
		line += " in " + elapsed(event.Duration)
	}
	if where, repeats := strings.CutPrefix(event.Text, event.Result+" on "); repeats {
		return line + after(" on ", where)
	}
	return line + after(": ", event.Text)
}

func stageTitle(name, kind string) string {
	if kind == "check" {
		return "check " + inventory.Printable(name)
	}
	return "step " + inventory.Printable(name)
}

// after is the separator and the text, or nothing when there is no text.
func after(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + hanging(text, "      ")
}

// logLine keeps a bar before whatever a host wrote, so that it cannot pass for
// muster's own words.
func logLine(c palette, line agent.LogLine) string {
	origin := inventory.Printable(strings.TrimSpace(line.Step + " " + line.Host))
	switch {
	case line.Note && origin == "":
		return "    " + hanging(line.Text, "      ")
	case line.Note:
		return "    " + origin + ": " + hanging(line.Text, "      ")
	}
	return "    " + c.paint(faint, strings.TrimSpace(origin+" |")) + " " + printableLine(line.Text)
}
