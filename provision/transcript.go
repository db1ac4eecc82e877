package provision

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/inventory"
)

// longestQuote is the longest line of output that an error repeats.
const longestQuote = 400

// transcript passes an attempt's output on, and remembers how far it has come
// and how it ends.
type transcript struct {
	to     io.Writer
	hidden bool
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
		t.tail = append(t.tail, p[max(0, len(p)-2*longestQuote):]...)
		t.tail = t.tail[max(0, len(t.tail)-2*longestQuote):]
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

// explain makes a failure of the verdict and the last line of output. The line
// is quoted whole and unchanged or not at all, so that the caller can still
// find a secret in it and mask it.
func (t *transcript) explain(verdict string) error {
	if t.hidden {
		return errors.New(verdict + " (the output of a sensitive step is not shown)")
	}
	text := bytes.TrimRight(t.tail, "\r\n")
	start := bytes.LastIndexByte(text, '\n') + 1
	line := string(text[start:])
	isWhole := start > 0 || t.offset == int64(len(t.tail))
	if line == "" || !isWhole || len(line) > longestQuote || inventory.Printable(line) != line {
		return errors.New(verdict)
	}
	return errors.New(verdict + ": " + line)
}
