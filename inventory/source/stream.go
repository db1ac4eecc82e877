package source

import (
	"context"
	"io"
	"os"
)

// stream is a document that can be read once: standard input, or a named pipe.
type stream struct {
	name string
	open func() (io.ReadCloser, error)
	read bool
}

func standardInput(input io.Reader) *stream {
	return &stream{name: "standard input", open: func() (io.ReadCloser, error) { return io.NopCloser(input), nil }}
}

func namedPipe(path string) *stream {
	return &stream{name: path, open: func() (io.ReadCloser, error) { return os.Open(path) }}
}

func (s *stream) Traits() Traits { return Traits{Location: s.name, Once: true} }

func (s *stream) Fetch(context.Context, Revision) (io.ReadCloser, Revision, error) {
	if s.read {
		return nil, Revision{}, ErrUnchanged
	}
	body, err := s.open()
	s.read = err == nil
	return body, Revision{ID: "stream"}, err
}
