package run

import (
	"bytes"
	"strings"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/progress"
)

// A line longer than lineLimit is folded, so that output without line breaks
// takes no memory. The lookahead lets the fold avoid the middle of a secret.
// Folds depend on the bytes alone, never on how they arrived, because lines are
// counted to tell which of them the log has.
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
	partial  []byte
}

func (r *recorder) newStream(step, host, name string) *stream {
	return &stream{recorder: r, origin: journal.Origin{Step: step, Host: host, Stream: name}, repeats: r.log.Had(name)}
}

func (s *stream) Write(data []byte) (int, error) {
	s.partial = append(s.partial, data...)
	rest := s.partial
	var texts []string
	for {
		window := rest[:min(len(rest), lineLimit+lookahead)]
		if end := bytes.IndexByte(window, '\n'); end >= 0 {
			texts = append(texts, strings.TrimSuffix(string(rest[:end]), "\r"))
			rest = rest[end+1:]
		} else if len(window) == lineLimit+lookahead {
			end = s.recorder.secrets.All.SafeCut(window, lineLimit)
			texts = append(texts, string(rest[:end]))
			rest = rest[end:]
		} else {
			break
		}
	}
	s.partial = s.partial[:copy(s.partial, rest)]
	return len(data), s.deliver(texts)
}

// end delivers a last line that has no line break. Call it only when the attempt
// is over: otherwise the rest of that line is still to come.
func (s *stream) end() error {
	if s == nil || len(s.partial) == 0 {
		return nil
	}
	last := string(s.partial)
	s.partial = nil
	return s.deliver([]string{last})
}

func (s *stream) deliver(texts []string) error {
	known := min(s.repeats, len(texts))
	s.repeats -= known
	lines := texts[known:]
	for i, text := range lines {
		lines[i] = s.recorder.secrets.All.Hide(text)
	}
	if err := s.recorder.append(s.origin, lines); err != nil {
		return err
	}
	for i, line := range lines {
		s.recorder.observe(progress.Event{Kind: progress.Output, Step: s.origin.Step, Host: s.origin.Host, Text: line, More: i < len(lines)-1})
	}
	return nil
}
