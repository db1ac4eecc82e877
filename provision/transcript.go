package provision

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/inventory"
)

const (
	// longestQuote is the longest line of output that an error repeats.
	longestQuote = 400
	// tailSize has room for the start of a secret that ends in that line.
	tailSize = longestQuote + secret.Reach
)

// transcript passes an attempt's output on, and remembers how far it has come
// and how it ends.
type transcript struct {
	to     io.Writer
	hidden bool
	// hide may be nil.
	hide   func(string) string
	offset int64
	tail   []byte
	err    error
}

func (t *transcript) Write(p []byte) (int, error) {
	if !t.hidden {
		_, t.err = t.to.Write(p)
		if t.err != nil {
			return 0, t.err
		}
		t.tail = append(t.tail, p[max(0, len(p)-tailSize):]...)
		t.tail = t.tail[max(0, len(t.tail)-tailSize):]
	}
	t.offset += int64(len(p))
	return len(p), nil
}

// note adds a line of muster's own after the job's output.
func (t *transcript) note(text string) {
	if len(t.tail) > 0 && !bytes.HasSuffix(t.tail, []byte("\n")) {
		fmt.Fprintln(t.to)
	}
	fmt.Fprintf(t.to, "muster: %s\n", text)
}

// explain makes a failure of the verdict and the last line of output. The line is
// quoted whole or not at all, so that no part of a secret escapes masking.
func (t *transcript) explain(verdict string) error {
	if t.hidden {
		return errors.New(verdict + " (the output of a sensitive step is not shown)")
	}
	text := strings.TrimRight(string(t.tail), "\r\n")
	if t.hide != nil {
		text = t.hide(text)
	}
	start := strings.LastIndexByte(text, '\n') + 1
	line := text[start:]
	isWhole := start > 0 || t.offset == int64(len(t.tail))
	if line == "" || !isWhole || len(line) > longestQuote || inventory.Printable(line) != line {
		return errors.New(verdict)
	}
	return errors.New(verdict + ": " + line)
}
