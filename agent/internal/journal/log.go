package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
)

// Line is one line of a run's log. On disk its four fields are joined by tabs.
type Line struct {
	Step, Host string
	// Stream names the attempt whose output this is, and is empty for a line of
	// muster's own.
	Stream string
	Text   string
}

// MaxLine is the most text that a Line may hold.
const MaxLine = 128 << 10

// pageSize bounds what ReadLog holds at once, and always fits a whole line.
const pageSize = 4 * MaxLine

// Log appends to a run's log. It is safe for concurrent use.
type Log struct {
	mu     sync.Mutex
	file   *os.File
	counts map[string]int
}

// OpenLog opens a run's log to add to it. A last line that a crash cut short is
// dropped, since its attempt's output is about to be read again.
func (j *Journal) OpenLog(id string) (*Log, error) {
	path := j.path("runs", id, "log")
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, writeError(path, err)
	}
	log := &Log{file: file, counts: map[string]int{}}
	var whole int64
	for reader := bufio.NewReader(file); ; {
		text, err := reader.ReadString('\n')
		if err != nil {
			break
		}
		whole += int64(len(text))
		log.counts[parseLine(text).Stream]++
	}
	if err := file.Truncate(whole); err != nil {
		file.Close()
		return nil, writeError(path, err)
	}
	return log, nil
}

// Had is how many lines of a stream the log held when it was opened.
func (l *Log) Had(stream string) int { return l.counts[stream] }

// Append writes lines whose fields hold no line break.
func (l *Log) Append(lines ...Line) error {
	var buffer bytes.Buffer
	for _, line := range lines {
		for _, field := range []string{line.Step, line.Host, line.Stream} {
			buffer.WriteString(strings.ReplaceAll(field, "\t", " "))
			buffer.WriteByte('\t')
		}
		buffer.WriteString(line.Text[:min(len(line.Text), MaxLine)])
		buffer.WriteByte('\n')
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.file.Write(buffer.Bytes()); err != nil {
		return writeError(l.file.Name(), err)
	}
	return nil
}

// Sync makes what was appended durable.
func (l *Log) Sync() error {
	if err := l.file.Sync(); err != nil {
		return writeError(l.file.Name(), err)
	}
	return nil
}

// Close ends the writing.
func (l *Log) Close() error { return l.file.Close() }

// ReadLog returns a page of whole lines from a byte offset, and the offset of
// the next.
func (j *Journal) ReadLog(id string, offset int64) (lines []Line, next int64, err error) {
	file, err := os.Open(j.path("runs", id, "log"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset, nil
	}
	if err != nil {
		return nil, offset, err
	}
	defer file.Close()
	page, err := io.ReadAll(io.NewSectionReader(file, offset, pageSize))
	if err != nil {
		return nil, offset, err
	}
	page = page[:bytes.LastIndexByte(page, '\n')+1]
	for text := range strings.Lines(string(page)) {
		lines = append(lines, parseLine(text))
	}
	return lines, offset + int64(len(page)), nil
}

func parseLine(text string) (line Line) {
	line.Step, text, _ = strings.Cut(strings.TrimSuffix(text, "\n"), "\t")
	line.Host, text, _ = strings.Cut(text, "\t")
	line.Stream, line.Text, _ = strings.Cut(text, "\t")
	return line
}
