package ui

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/inventory"
)

const (
	frameTime = 100 * time.Millisecond
	// hostsOnBoard is how many hosts of one step get a row of their own.
	hostsOnBoard = 8
)

// board is the rows at the bottom of a terminal that are drawn again and again.
type board struct {
	out     io.Writer
	colours Palette
	size    func() (width, height int)

	// stages are those in progress. There are two while a step waits for its gate.
	stages []*liveStage
	// drawn is how many rows are on the screen.
	drawn int
}

type liveStage struct {
	title                 string
	started               time.Time
	total, passed, failed int
	hosts                 []liveHost
}

type liveHost struct {
	name    string
	started time.Time
}

func sizeOf(terminal *os.File) (width, height int) {
	width, height, err := term.GetSize(int(terminal.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

func (b *board) update(event agent.Event, now time.Time) {
	title := stageTitle(event.Step, event.Type)
	switch event.Kind {
	case agent.StepStarted:
		b.stages = append(b.stages, &liveStage{title: title, started: now, total: len(event.Hosts)})
	case agent.StepEnded:
		b.stages = slices.DeleteFunc(b.stages, func(stage *liveStage) bool { return stage.title == title })
	case agent.RunEnded:
		b.stages = nil
	case agent.HostStarted, agent.HostEnded:
		for _, stage := range slices.Backward(b.stages) {
			if _, name, _ := strings.Cut(stage.title, " "); name == event.Step && event.Host != "" {
				stage.update(event, now)
				break
			}
		}
	}
}

func (s *liveStage) update(event agent.Event, now time.Time) {
	if event.Kind == agent.HostStarted {
		s.hosts = append(s.hosts, liveHost{event.Host, now})
		return
	}
	if i := slices.IndexFunc(s.hosts, func(host liveHost) bool { return host.name == event.Host }); i >= 0 {
		s.hosts = slices.Delete(s.hosts, i, i+1)
	}
	if event.Result == agent.ResultFailed || event.Result == agent.ResultUnknown {
		s.failed++
	} else {
		s.passed++
	}
}

// draw replaces the last frame in one write, which keeps it from flickering.
func (b *board) draw(now time.Time) {
	width, height := b.size()
	var rows []string
	for _, stage := range b.stages {
		rows = append(rows, stage.rows(b.colours, now, width)...)
	}
	// Rows that wrapped or scrolled off could not be erased.
	rows = rows[:min(len(rows), height-1)]
	frame := b.eraser()
	for _, row := range rows {
		frame += row + "\n"
	}
	b.drawn = len(rows)
	if frame != "" {
		fmt.Fprint(b.out, frame)
	}
}

func (b *board) erase() {
	if b.drawn > 0 {
		fmt.Fprint(b.out, b.eraser())
		b.drawn = 0
	}
}

func (b *board) eraser() string {
	if b.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", b.drawn)
}

func (s *liveStage) rows(c Palette, now time.Time, width int) []string {
	clip := func(text string) string { return fmt.Sprintf("%.*s", max(width-1, 0), text) }
	since := func(then time.Time) time.Duration { return now.Sub(then).Truncate(time.Second) }
	spinner := `|/-\`[now.UnixMilli()/frameTime.Milliseconds()%4]

	head := fmt.Sprintf("  %c %s  %s", spinner, s.title, since(s.started))
	if s.total > 0 {
		const length = 20
		filled := min(length, length*(s.passed+s.failed)/s.total)
		head += fmt.Sprintf("  [%s%s] %d/%d hosts", strings.Repeat("#", filled), strings.Repeat(".", length-filled), s.passed+s.failed, s.total)
	}
	if s.failed > 0 {
		head += fmt.Sprintf(", %d failed", s.failed)
	}
	rows := []string{c.paint(cyan, clip(head))}
	for _, host := range s.hosts[:min(len(s.hosts), hostsOnBoard)] {
		rows = append(rows, c.paint(faint, clip(fmt.Sprintf("      %s  %s", inventory.Printable(host.name), since(host.started)))))
	}
	if more := len(s.hosts) - hostsOnBoard; more > 0 {
		rows = append(rows, c.paint(faint, clip(fmt.Sprintf("      and %d more", more))))
	}
	return rows
}
