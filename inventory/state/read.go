package state

import (
	"errors"
	"io"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrIncomplete is a document with no bytes, or one that is cut short.
	// Terraform rewrites its state in place, so a watcher should look again.
	ErrIncomplete = errors.New("incomplete document")
	// ErrEncrypted is an encrypted state that no key opens.
	ErrEncrypted = errors.New("encrypted state")
)

// Read reads one document to its end. An error from r is returned wrapped, and
// is never ErrIncomplete. No error quotes a value from the document.
func Read(r io.Reader, keep Keep) (*Snapshot, error) {
	return nil, errors.New("not written yet")
}
