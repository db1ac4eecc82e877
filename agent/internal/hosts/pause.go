package hosts

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
)

func (s *Session) pausePath() string { return s.copyPath("pause") }

// FetchPause reads what StorePause has left on the bastion, or gives "". It does
// not wait for a bastion that is down.
func (s *Session) FetchPause(ctx context.Context) (string, error) {
	file, err := s.control.Get(brief(ctx), s.pausePath())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return strings.TrimSpace(string(text)), err
}

// StorePause leaves one line beside the bastion's copy of the journal.
func (s *Session) StorePause(ctx context.Context, text string) error {
	return s.control.Put(brief(ctx), s.pausePath(), strings.NewReader(text+"\n"), 0o600)
}
