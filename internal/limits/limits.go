// Package limits has the limits that every kind of input shares. A limit on bytes
// is not enough, since a few can stand for a vast number or a deep recursion.
// docs/limits.md lists all the limits.
package limits

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const (
	// Depth is how deep values, blocks and expressions may nest.
	Depth = 1000
	// Digits is how long a number may be, once it is written out. Python, and so
	// Ansible, reads no longer one.
	Digits = 4300
	// Items bounds a text that is parsed whole, as CountItems counts them.
	Items = 3_000_000
	// FileSize bounds a file that is read whole.
	FileSize = 64 << 20
)

// The errors of the limits.
var (
	ErrDepth    = fmt.Errorf("values are nested deeper than the limit of %d levels", Depth)
	ErrDigits   = fmt.Errorf("a number is longer than the limit of %d digits, once it is written out", Digits)
	ErrItems    = fmt.Errorf("the text has more keys and values than the limit of %d", Items)
	ErrFileSize = fmt.Errorf("the file is larger than the limit of %d MiB", FileSize>>20)
)

// Length is about how many digits a number has without its exponent, from its text.
func Length(number string) int {
	at := strings.IndexAny(number, "eEpP")
	if at < 0 {
		return len(number)
	}
	// This gives the nearest value for an exponent that is out of range, and 0 for none.
	exponent, _ := strconv.ParseInt(number[at+1:], 10, 30)
	return at + int(max(exponent, -exponent))
}

// CountItems estimates the keys and values in JSON, YAML, CSV or INI by the marks
// between them. Parsing holds some 200 bytes for each.
func CountItems(text []byte) int {
	count := func(mark string) int { return bytes.Count(text, []byte(mark)) }
	return max(count(","), count("\n"), count("\r")) + count(":") + count("[") + count("{") + count("- ")
}

// ReadFile is os.ReadFile, up to FileSize. A device or a pipe may have no end.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, FileSize+1))
	if len(content) > FileSize {
		return nil, &os.PathError{Op: "read", Path: path, Err: ErrFileSize}
	}
	return content, err
}
