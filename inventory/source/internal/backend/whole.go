package backend

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
)

// Whole answers a fetch for a backend that has no revisions of its own, so
// that its state must be held in memory to tell whether it changed.
func Whole(document []byte, previous Revision) (io.ReadCloser, Revision, error) {
	digest := sha256.Sum256(document)
	revision := Revision{ID: hex.EncodeToString(digest[:])}
	if revision.ID == previous.ID {
		return nil, Revision{}, ErrUnchanged
	}
	return io.NopCloser(bytes.NewReader(document)), revision, nil
}
