// Package decode turns a document's bytes into a stream of text of bounded
// length. It also has the errors that all the stages of reading share.
package decode

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/muster/muster/internal/textfile"
)

// maxDocument bounds a document's size, both as read and once unpacked. A state
// of 100,000 machines has about 600 MB.
const maxDocument = 2 << 30

// Text undoes gzip and the text's encoding, and refuses binary files.
func Text(r io.Reader) (*bufio.Reader, error) {
	if file, ok := r.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > maxDocument {
			return nil, TooLarge("the document", maxDocument)
		}
	}
	source := &limited{r: r, name: "the document", limit: maxDocument, explain: func(err error) error {
		return fmt.Errorf("read: %w", err)
	}}
	content := bufio.NewReader(source)
	if begins(content, "\x1f\x8b") {
		unpacked, err := gunzip(content, source)
		if err != nil {
			return nil, err
		}
		content = bufio.NewReader(unpacked)
	}
	if begins(content, "PK\x03\x04") {
		return nil, errors.New("this is a binary plan file, or some other zip archive; " +
			"turn a plan into JSON with `terraform show -json PLANFILE`")
	}
	return textfile.NewReader("", content)
}

// gunzip reads packed, which buffers source. It asks source whether a read
// failed, so that a broken link is not reported as damaged data.
func gunzip(packed io.Reader, source *limited) (io.Reader, error) {
	explain := func(err error) error {
		switch {
		case source.failure != nil:
			return source.failure
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("%w: the gzip data is cut short; fetch it again", ErrIncomplete)
		}
		return fmt.Errorf("the gzip data is damaged (%w); fetch it again", err)
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, explain(err)
	}
	return &limited{r: unpacked, name: "the unpacked document", limit: maxDocument, explain: explain}, nil
}

// begins can ignore a failed read, because the next read fails the same way.
func begins(content *bufio.Reader, prefix string) bool {
	head, _ := content.Peek(len(prefix))
	return string(head) == prefix
}

// limited bounds a reader's length and explains its errors. Once it has failed,
// every read gives the same error.
type limited struct {
	r       io.Reader
	name    string
	limit   int64
	explain func(error) error

	length  int64
	ended   bool
	failure error
}

func (l *limited) Read(p []byte) (int, error) {
	if l.failure != nil {
		return 0, l.failure
	}
	if l.ended {
		return 0, io.EOF
	}
	n, err := l.r.Read(p)
	l.length += int64(n)
	switch {
	case l.length > l.limit:
		l.failure = TooLarge(l.name, l.limit)
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failed read, not the end
		l.ended = true
		return n, io.EOF
	case err != nil:
		l.failure = l.explain(err)
	}
	return n, l.failure
}
