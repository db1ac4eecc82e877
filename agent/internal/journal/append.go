package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// growing is a document whose file goes on with changes to it, one on each line.
// That keeps the cost of recording an event apart from the size of the whole.
type growing interface {
	apply(change []byte) error
}

// readChanges passes over a last line that has no end. Either it is being written,
// or a crash has cut it short before anything relied on it.
func readChanges(rest io.Reader, into growing) error {
	lines := bufio.NewReader(rest)
	for number := 1; ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := into.apply(line); err != nil {
			return fmt.Errorf("its change %d: %w", number, err)
		}
		number++
	}
}

func decodeChange(line []byte, into any) error {
	decoder := newDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func newDecoder(content io.Reader) *json.Decoder {
	decoder := json.NewDecoder(content)
	decoder.UseNumber()
	return decoder
}

func encodeLine(value any) ([]byte, error) {
	line, err := json.Marshal(value)
	return append(line, '\n'), err
}

// presentFormat is how every document that this muster writes begins.
func presentFormat() []byte { return fmt.Appendf(nil, `{"version":%d,`, version) }

// appendChanges adds whole lines to a file and syncs it, provided that the file
// starts as expected and ends in a whole line. Otherwise it reports false, and the
// caller must replace the file. That is how one of an older format is migrated.
func appendChanges(path string, start []byte, lines func(io.Writer) error) (appended bool, err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, writeError(path, err)
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return false, writeError(path, err)
	}
	if !hasAt(file, 0, start) || !hasAt(file, size-1, []byte("\n")) {
		return false, nil
	}
	if err := lines(file); err != nil {
		return false, writeError(path, err)
	}
	if err := file.Sync(); err != nil {
		return false, writeError(path, err)
	}
	return true, nil
}

func hasAt(file *os.File, offset int64, expected []byte) bool {
	found := make([]byte, len(expected))
	_, err := file.ReadAt(found, offset)
	return err == nil && bytes.Equal(found, expected)
}
