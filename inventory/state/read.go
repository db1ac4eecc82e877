package state

import (
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrIncomplete is a document with no bytes, or one that is cut short.
	// Terraform rewrites its state in place, so a watcher should look again.
	ErrIncomplete = errors.New("incomplete document")
	// ErrEncrypted is an encrypted state that no key opens.
	ErrEncrypted = errors.New("encrypted state")
)

const (
	whatIsRead   = "give a state file, or what `terraform show -json` or `terraform output -json` prints"
	whenComplete = "if Terraform is writing it, try again when it has finished"
)

var errNotTerraform = errors.New("not a Terraform state, plan or output; " + whatIsRead)

// Read reads one document to its end. An error from r is returned wrapped, and
// is never ErrIncomplete. No error quotes a value from the document.
func Read(r io.Reader, keep Keep) (*Snapshot, error) {
	text, err := plainText(r)
	if err != nil {
		return nil, err
	}
	head, isJSON, err := findJSON(text)
	if err != nil {
		return nil, err
	}
	if !isJSON {
		return readText(head)
	}
	return readJSON(text, 1+countLines(head), keep)
}

func readJSON(r io.Reader, line int, keep Keep) (*Snapshot, error) {
	kind, r, err := sniff(r, line)
	if err != nil {
		return nil, explain(err)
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
		return nil, explain(err)
	}
	if err := checkTrailer(s.Rest(), s.Line()); err != nil {
		return nil, err
	}
	return document.snapshot()
}

// explain adds what to do to a scanner's error.
func explain(err error) error {
	var fault *scan.Error
	switch {
	case !errors.As(err, &fault):
		return err
	case errors.Is(err, scan.ErrCut):
		return cutShort(fault.Line)
	}
	return fmt.Errorf("%w; use the document as Terraform wrote it", err)
}

func cutShort(line int) error {
	return fmt.Errorf("%w: it is cut short at line %d; %s, or else fetch it again", ErrIncomplete, line, whenComplete)
}
