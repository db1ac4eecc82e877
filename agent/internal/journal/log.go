package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
)

// Origin is where some lines of a log came from.
type Origin struct {
	Step, Host string
	// Stream names the attempt whose output it is, and is empty for lines of
	// muster's own.
	Stream string
}

// Line is one line of a run's log.
type Line struct {
	Origin
	Text string
}

// A log is a series of blocks. Each is a heading, "== STEP\tHOST\tSTREAM\tBYTES",
// and that many bytes of whole lines, so a flood of short lines costs no more
// than its own size and no output can pass for a heading.
const headingMark = "== "

const (
	// MaxLine is the most text that a Line may hold.
	MaxLine = 128 << 10
	// blockSize ends a block, and pageSize a page, once it has been passed.
	blockSize = 64 << 10
	pageSize  = 256 << 10
)

// Log appends to a run's log. It is safe for concurrent use.
type Log struct {
	mu     sync.Mutex
	file   *os.File
	counts map[string]int
}

// OpenLog opens a run's log to add to it. A last block that a crash cut short is
// dropped, since its attempt's output is about to be read again.
func (j *Journal) OpenLog(id string) (*Log, error) {
	path := j.path("runs", id, "log")
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, writeError(path, err)
	}
	log := &Log{file: file, counts: map[string]int{}}
	whole := readBlocks(file, func(origin Origin, text []byte, _ int64) bool {
		log.counts[origin.Stream] += bytes.Count(text, []byte("\n"))
		return true
	})
	if err := file.Truncate(whole); err != nil {
		file.Close()
		return nil, writeError(path, err)
	}
	return log, nil
}

// Had is how many lines of a stream the log held when it was opened.
func (l *Log) Had(stream string) int { return l.counts[stream] }

// Append writes lines that hold no line break.
func (l *Log) Append(origin Origin, lines ...string) error {
	field := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var blocks, text bytes.Buffer
	for i, line := range lines {
		text.WriteString(line[:min(len(line), MaxLine)])
		text.WriteByte('\n')
		if text.Len() >= blockSize || i == len(lines)-1 {
			fmt.Fprintf(&blocks, "%s%s\t%s\t%s\t%d\n", headingMark, field(origin.Step), field(origin.Host), field(origin.Stream), text.Len())
			blocks.Write(text.Bytes())
			text.Reset()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.file.Write(blocks.Bytes()); err != nil {
		return writeError(l.file.Name(), err)
	}
	return nil
}

// Close ends the writing.
func (l *Log) Close() error { return errors.Join(l.file.Sync(), l.file.Close()) }

// ReadLog returns a page of lines, and the offset of the next. An offset is 0 or
// one that it has returned.
func (j *Journal) ReadLog(id string, offset int64) (lines []Line, next int64, err error) {
	file, err := os.Open(j.path("runs", id, "log"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset, nil
	}
	if err != nil {
		return nil, offset, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, offset, err
	}
	size := readBlocks(file, func(origin Origin, text []byte, size int64) bool {
		for line := range strings.Lines(string(text)) {
			lines = append(lines, Line{origin, strings.TrimSuffix(line, "\n")})
		}
		return size < pageSize
	})
	return lines, offset + size, nil
}

// readBlocks gives each whole block to take, with the size of all so far, for as
// long as that returns true. It returns the size of the blocks that it gave.
func readBlocks(file io.Reader, take func(origin Origin, text []byte, size int64) bool) (size int64) {
	reader := bufio.NewReader(file)
	for {
		heading, err := reader.ReadSlice('\n')
		rest, marked := strings.CutPrefix(string(heading), headingMark)
		fields := strings.Split(strings.TrimSuffix(rest, "\n"), "\t")
		if err != nil || !marked || len(fields) != 4 {
			return size
		}
		length, err := strconv.Atoi(fields[3])
		if err != nil || length < 0 || length > blockSize+MaxLine {
			return size
		}
		text := make([]byte, length)
		if _, err := io.ReadFull(reader, text); err != nil {
			return size
		}
		size += int64(len(heading) + length)
		if !take(Origin{fields[0], fields[1], fields[2]}, text, size) {
			return size
		}
	}
}

// TailOffset is the latest offset after which a log has at least that many bytes of the
// wanted blocks. It is 0 for a log that has no more than that.
func (j *Journal) TailOffset(id string, bytes int64, wanted func(Origin) bool) (int64, error) {
	file, err := os.Open(j.path("runs", id, "log"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	type block struct{ end, length int64 }
	var tail []block
	var offset, kept int64
	readBlocks(file, func(origin Origin, text []byte, end int64) bool {
		if !wanted(origin) {
			return true
		}
		tail = append(tail, block{end, int64(len(text))})
		for kept += int64(len(text)); len(tail) > 1 && kept-tail[0].length >= bytes; tail = tail[1:] {
			kept -= tail[0].length
			offset = tail[0].end
		}
		return true
	})
	return offset, nil
}
