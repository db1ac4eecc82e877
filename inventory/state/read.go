package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/inventory/state/internal/decode"
	"github.com/muster/muster/inventory/state/internal/printed"
	"github.com/muster/muster/inventory/state/internal/scan"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrIncomplete is a document with no bytes, or one that is cut short.
	// Terraform rewrites its state in place, so a watcher should look again.
	ErrIncomplete = decode.ErrIncomplete
	// ErrEncrypted is an encrypted state that no key opens.
	ErrEncrypted = errors.New("encrypted state")
)

// maxDocuments bounds a stream, since each document has limits of its own.
const maxDocuments = 1000

// Read reads one document to its end. An error from r is returned wrapped, and
// is never ErrIncomplete. No error quotes a value from the document.
func Read(r io.Reader, keep Keep) (*Snapshot, error) {
	documents, err := read(r, keep, false)
	if err != nil {
		return nil, err
	}
	return documents[0], nil
}

// ReadAll is Read for a stream that may hold several JSON documents, as Terragrunt
// prints one for each unit. It gives at least one. Among several, it passes over
// the `{}` of a unit that has no outputs.
func ReadAll(r io.Reader, keep Keep) ([]*Snapshot, error) { return read(r, keep, true) }

func read(r io.Reader, keep Keep, several bool) ([]*Snapshot, error) {
	text, err := decode.Text(r)
	if err != nil {
		return nil, err
	}
	head, isJSON, err := printed.FindJSON(text)
	if err != nil {
		return nil, err
	}
	if !isJSON {
		snapshot, err := readPrinted(head)
		return []*Snapshot{snapshot}, err
	}
	line := 1
	for skipped := range bytes.Lines(head) {
		if several && printed.HidesDocument(skipped) {
			return nil, printed.HiddenDocument(line)
		}
		line++
	}
	return readJSON(text, line, keep, several)
}

func readPrinted(document []byte) (*Snapshot, error) {
	found, err := printed.Outputs(document)
	if err != nil {
		return nil, err
	}
	if output, ok := found[printed.Nameless]; ok {
		return namelessSnapshot(Output(output))
	}
	outputs := make(map[string]Output, len(found))
	for name, output := range found {
		outputs[name] = Output(output)
	}
	return outputSnapshot(outputs), nil
}

func readJSON(r io.Reader, line int, keep Keep, several bool) ([]*Snapshot, error) {
	var documents []*Snapshot
	for count := 0; r != nil; count++ {
		if count == maxDocuments {
			return nil, fmt.Errorf("there are more than %d documents; name the units' folder instead", maxDocuments)
		}
		document, s, err := scanJSON(r, line, keep)
		if err != nil {
			return nil, decode.Explain(err)
		}
		r, line, err = printed.NextJSON(s.Rest(), s.Line(), several)
		if err != nil {
			return nil, err
		}
		if r != nil && !several {
			return nil, printed.SecondDocument(line)
		}
		snapshot, err := document.snapshot()
		if errors.Is(err, errNoOutputs) {
			continue
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, snapshot)
	}
	if len(documents) == 0 {
		return nil, errNoOutputs
	}
	return documents, nil
}

// scanned is a JSON document that has been read to its end.
type scanned interface{ snapshot() (*Snapshot, error) }

func scanJSON(r io.Reader, line int, keep Keep) (scanned, *scan.Scanner, error) {
	kind, r, err := sniff(r, line)
	if err != nil {
		return nil, nil, err
	}
	s := scan.New(r, line)
	var document scanned
	switch kind {
	case KindState:
		document = scanStateFile(s, keep)
	case KindShow:
		document = scanShow(s, keep)
	default:
		document = jsonOutputs{s.Value()}
	}
	return document, s, s.Err()
}
