package ui

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
)

// Progress shows a run as it goes: as plain lines, under which a terminal also
// gets a live board of the steps and hosts at work.
type Progress struct {
	out     io.Writer
	colours Palette

	mutex  sync.Mutex
	output Output
	// board is nil when out is no terminal.
	board *board
	// unwritten holds whole lines that arrived in a burst, to go in one write.
	unwritten []byte

	stopping chan struct{}
	redrawer sync.WaitGroup
}

// StartProgress starts the display. Until Stop, nothing else may write to out.
func StartProgress(out io.Writer) *Progress {
	p := &Progress{out: out, colours: PaletteFor(out), stopping: make(chan struct{})}
	p.output.Colours = p.colours
	if terminal := terminalOf(out); terminal != nil {
		p.board = &board{out: terminal, colours: p.colours, size: func() (int, int) { return sizeOf(terminal) }}
		p.redrawer.Go(p.redraw)
	}
	return p
}

// Stop ends the display, and erases the board.
func (p *Progress) Stop() {
	close(p.stopping)
	p.redrawer.Wait()
}

func (p *Progress) redraw() {
	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			p.mutex.Lock()
			p.board.draw(now)
			p.mutex.Unlock()
		case <-p.stopping:
			p.mutex.Lock()
			p.board.erase()
			p.mutex.Unlock()
			return
		}
	}
}

// Observe shows an event. It is safe for concurrent use.
func (p *Progress) Observe(event agent.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	line, shown := p.describe(event)
	if p.board != nil {
		p.board.update(event, time.Now())
	}
	if shown {
		p.write(line, event.More)
	}
}

// PrintSummary ends the output of apply, retry and drain. It takes their error only to word the summary.
func (p *Progress) PrintSummary(title string, outcome agent.Outcome, err error) {
	if text := summary(p.colours, title, outcome, err); text != "" {
		p.Print(text)
	}
}

// Print shows text that is already fit for a terminal.
func (p *Progress) Print(text string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.write(text, false)
}

// write leaves the board erased until its next frame, so that a flood of output
// costs no redrawing.
func (p *Progress) write(text string, more bool) {
	const enough = 64 << 10
	p.unwritten = append(p.unwritten, text...)
	p.unwritten = append(p.unwritten, '\n')
	if more && len(p.unwritten) < enough {
		return
	}
	if p.board != nil {
		p.board.erase()
	}
	_, _ = p.out.Write(p.unwritten)
	p.unwritten = p.unwritten[:0]
}

func (p *Progress) describe(event agent.Event) (line string, shown bool) {
	c := p.colours
	switch event.Kind {
	case agent.RunStarted:
		line = fmt.Sprintf("%s/%s: run %s", event.Pipeline, event.Workspace, event.Run.ID)
		if len(event.Run.Events) > 0 {
			line += " (" + strings.Join(event.Run.Events, ", ") + ")"
		}
		return c.paint(bold, inventory.Printable(line)) + suffix(": ", event.Text), true
	case agent.StepStarted:
		line = c.paint(bold, "==> "+stageTitle(event.Step, event.Type))
		if len(event.Hosts) > 0 {
			line += " on " + SomeOf(event.Hosts)
		}
		return line, true
	case agent.StepEnded:
		return "<== " + stageTitle(event.Step, event.Type) + " " + p.ending(event), true
	case agent.HostEnded:
		// On a terminal the board has counted the hosts that passed.
		quiet := event.Host == "" || p.board != nil && event.Result == agent.ResultPassed
		return "    " + inventory.Printable(event.Host) + " " + p.ending(event), !quiet
	case agent.Output:
		if p.board != nil {
			event.Text = strings.TrimRight(event.Text, " ")
		}
		text := p.output.text(agent.LogLine{Step: event.Step, Host: event.Host, Text: event.Text})
		// Ansible fills 80 columns, so on a terminal a margin would wrap its lines.
		if p.board != nil && event.Host == "" {
			return text, true
		}
		return p.output.margin(inventory.Printable(event.Host)) + text, true
	case agent.Notice:
		return p.output.Line(agent.LogLine{Host: event.Host, Text: event.Text, Note: true}), true
	case agent.Warning:
		return "muster: " + c.paint(yellow, "warning") + ": " + PrintableLines(event.Text), true
	}
	return "", false
}

func (p *Progress) ending(event agent.Event) string {
	line := p.colours.paintResult(event.Result, event.Result)
	if event.Duration >= noticeable && event.Result != agent.ResultSkipped {
		line += " in " + elapsed(event.Duration)
	}
	// The cause is printed once, at the end, where no output buries it.
	if event.Result == agent.ResultFailed {
		return line
	}
	return line + suffix(": ", event.Text)
}

func stageTitle(name, kind string) string { return StageWord(kind) + " " + inventory.Printable(name) }

// StageWord is the word that goes before the name of a step or a check of that type.
func StageWord(kind string) string {
	if kind == "check" {
		return "check"
	}
	return "step"
}

// suffix is the separator and the text, or nothing when there is no text.
func suffix(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + hanging(text, "      ")
}
