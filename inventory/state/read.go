package state

import (
	"bytes"
	"errors"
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

// Read reads one document to its end. An error from r is returned wrapped, and
// is never ErrIncomplete. No error quotes a value from the document.
func Read(r io.Reader, keep Keep) (*Snapshot, error) {
	text, err := decode.Text(r)
	if err != nil {
		return nil, err
	}
	head, isJSON, err := printed.FindJSON(text)
	if err != nil {
		return nil, err
	}
	if !isJSON {
		return readPrinted(head)
	}
	return readJSON(text, 1+bytes.Count(head, []byte("\n")), keep)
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

func readJSON(r io.Reader, line int, keep Keep) (*Snapshot, error) {
	kind, r, err := sniff(r, line)
	if err != nil {
		return nil, decode.Explain(err)
	}
	s := scan.New(r, line)
	var document interface{ snapshot() (*Snapshot, error) }
	switch kind {
	case KindState:
		document = scanStateFile(s, keep)
	case KindShow:
		document = scanShow(s, keep)
	default:
		document = jsonOutputs{s.Value()}
	}
	if err := s.Err(); err != nil {
		return nil, decode.Explain(err)
	}
	if err := printed.CheckTrailer(s.Rest(), s.Line()); err != nil {
		return nil, err
	}
	return document.snapshot()
}
