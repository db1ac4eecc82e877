package state

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// maxDocument bounds a document's size, both as read and once unpacked. A state
// of 100,000 machines has about 600 MB.
const maxDocument = 2 << 30

// plainText undoes gzip and any encoding but UTF-8, and refuses binary files.
func plainText(r io.Reader) (*bufio.Reader, error) {
	if file, ok := r.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > maxDocument {
			return nil, tooLarge("the document", maxDocument)
		}
	}
	source := &guard{r: r, name: "the document", limit: maxDocument, explain: func(err error) error {
		return fmt.Errorf("read: %w", err)
	}}
	text := bufio.NewReader(source)
	if begins(text, "\x1f\x8b") {
		explainGzip := func(err error) error {
			switch {
			case source.failure != nil:
				return source.failure
			case errors.Is(err, io.ErrUnexpectedEOF):
				return fmt.Errorf("%w: the gzip data is cut short; fetch it again", ErrIncomplete)
			}
			return fmt.Errorf("the gzip data is damaged (%w); fetch it again", err)
		}
		unpacked, err := gzip.NewReader(text)
		if err != nil {
			return nil, explainGzip(err)
		}
		text = bufio.NewReader(&guard{r: unpacked, name: "the unpacked document", limit: maxDocument, explain: explainGzip})
	}
	if begins(text, "PK\x03\x04") {
		return nil, errors.New("this is a binary plan file, or some other zip archive; " +
			"turn a plan into JSON with `terraform show -json PLANFILE`")
	}
	if wide := wideEncoding(text); wide != nil {
		text = bufio.NewReader(wide.NewDecoder().Reader(text))
	}
	for begins(text, "\uFEFF") {
		_, _ = text.Discard(len("\uFEFF")) // it has been peeked
	}
	if head, _ := text.Peek(256); isBinary(head) {
		return nil, fmt.Errorf("a binary file, %w", errNotTerraform)
	}
	return text, nil
}

// begins leaves a failed read for the next one to report: every reader under
// text repeats its error.
func begins(text *bufio.Reader, prefix string) bool {
	head, _ := text.Peek(len(prefix))
	return string(head) == prefix
}

// wideEncoding knows UTF-16 and UTF-32 by their mark or, as every document
// begins with ASCII, by where the zero bytes are.
func wideEncoding(text *bufio.Reader) encoding.Encoding {
	head, _ := text.Peek(4)
	if len(head) < 2 {
		return nil
	}
	zeros := make([]byte, len(head))
	for i, c := range head {
		zeros[i] = '0' + min(c, 1)
	}
	switch {
	case begins(text, "\xff\xfe\x00\x00"), string(zeros) == "1000":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case begins(text, "\x00\x00\xfe\xff"), string(zeros) == "0001":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case begins(text, "\xff\xfe"), string(zeros) == "1010":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case begins(text, "\xfe\xff"), string(zeros) == "0101":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// isBinary lets zero bytes pass at the end, where some copies pad a file.
func isBinary(head []byte) bool {
	return len(head) > 0 && head[0] == 0 || bytes.IndexByte(bytes.TrimRight(head, "\x00"), 0) >= 0
}

// guard bounds a reader's length, words its errors and repeats them.
type guard struct {
	r       io.Reader
	name    string
	limit   int64
	explain func(error) error

	length  int64
	ended   bool
	failure error
}

func (g *guard) Read(p []byte) (int, error) {
	if g.failure != nil {
		return 0, g.failure
	}
	if g.ended {
		return 0, io.EOF
	}
	n, err := g.r.Read(p)
	g.length += int64(n)
	switch {
	case g.length > g.limit:
		g.failure = tooLarge(g.name, g.limit)
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failed read, not the end
		g.ended = true
		return n, io.EOF
	case err != nil:
		g.failure = g.explain(err)
	}
	return n, g.failure
}

func tooLarge(what string, limit int64) error {
	size := fmt.Sprintf("%d MiB", limit>>20)
	if limit >= 1<<30 {
		size = fmt.Sprintf("%d GiB", limit>>30)
	}
	return fmt.Errorf("%s is larger than the limit of %s; check that it is the right file", what, size)
}
