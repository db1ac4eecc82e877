package run

import (
	"fmt"
	"strings"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/internal/playlog"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/provision"
)

// A line longer than lineLimit and lookahead together is folded, so that output
// without line breaks takes no memory. Folds depend on the bytes alone, never on how
// they arrived, because lines are counted to tell which of them the log has.
const (
	lineLimit = journal.MaxLine / 2
	lookahead = journal.MaxLine / 8
)

// stream turns one attempt's output into masked lines, for the log and for
// whoever watches. After a crash it is given the output again from the start,
// and passes over the lines that the log already has.
type stream struct {
	recorder *recorder
	origin   journal.Origin
	repeats  int
	// text is undelivered from next on. What is before may hold the start of a secret.
	text string
	next int
	// slice is the task's, if it has one, and task the latest heading of its playbook.
	slice    int
	task     string
	playbook playlog.Reader
}

func (r *recorder) newStream(step, host, name string) *stream {
	return &stream{recorder: r, origin: journal.Origin{Step: step, Host: host, Stream: name}, repeats: r.log.Had(name)}
}

func (s *stream) Write(data []byte) (int, error) {
	s.text += string(data)
	lines, rest := s.split()
	for len(lines) > 0 {
		last := lines[len(lines)-1]
		if len(s.text)-last.End > secret.Reach || !s.recorder.secrets.All.MayGoOn(s.text[last.Start:last.End]) {
			break
		}
		lines = lines[:len(lines)-1]
		rest = last.Start
	}
	return len(data), s.deliver(lines, rest)
}

// end delivers what is left, such as a last line that has no line break. Call it
// only when the attempt is over: otherwise the rest of that line is still to come.
func (s *stream) end() error {
	if s == nil {
		return nil
	}
	lines, rest := s.split()
	if rest < len(s.text) {
		lines = append(lines, secret.Span{Start: rest, End: len(s.text)})
	}
	return s.deliver(lines, len(s.text))
}

// split finds the whole lines that are undelivered, and where the rest begins.
func (s *stream) split() (lines []secret.Span, rest int) {
	for rest = s.next; ; {
		window := s.text[rest:min(len(s.text), rest+lineLimit+lookahead)]
		if line, _, whole := strings.Cut(window, "\n"); whole {
			lines = append(lines, secret.Span{Start: rest, End: rest + len(strings.TrimSuffix(line, "\r"))})
			rest += len(line) + 1
		} else if len(window) == lineLimit+lookahead {
			lines = append(lines, secret.Span{Start: rest, End: rest + lineLimit})
			rest += lineLimit
		} else {
			return lines, rest
		}
	}
}

// takeTurn says whose the lines are, since another slice's may have come between them and their heading.
func (s *stream) takeTurn(lines []string) {
	if s.recorder.speaker != s {
		s.recorder.speaker = s
		text := fmt.Sprintf("slice %d", s.slice)
		if s.task != "" && strings.TrimSpace(lines[0]) != "" {
			text += ", still in " + s.task
		}
		s.recorder.remark(s.origin.Step, s.origin.Host, text)
	}
	for _, line := range lines {
		if part, begins := s.playbook.Read(line); begins && (part.Kind == playlog.Task || part.Kind == playlog.Play) {
			s.task = strings.TrimRight(textfile.WithoutColour(line), "* ")
		}
	}
}

func (s *stream) deliver(spans []secret.Span, rest int) error {
	known := min(s.repeats, len(spans))
	s.repeats -= known
	var lines []string
	if known < len(spans) {
		lines = s.recorder.secrets.All.HideIn(s.text, spans[known:])
	}
	for i, span := range spans[known:] {
		// The host has cut this line, perhaps in the middle of a secret.
		if strings.HasSuffix(s.text[span.Start:span.End], provision.Omission) {
			lines[i] = provision.Omission
		}
	}
	s.next = min(rest, secret.Reach)
	s.text = s.text[rest-s.next:]
	if s.slice > 0 && len(lines) > 0 {
		s.recorder.turn.Lock()
		defer s.recorder.turn.Unlock()
		s.takeTurn(lines)
	}
	if err := s.recorder.append(s.origin, lines); err != nil {
		return err
	}
	for i, line := range lines {
		s.recorder.observe(progress.Event{Kind: progress.Output, Step: s.origin.Step, Host: s.origin.Host, Text: line, More: i < len(lines)-1})
	}
	return nil
}
