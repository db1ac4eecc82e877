package hosts

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/provision"
)

// These files lie beside the bastion's copy of the journal, and are written without its lock.
const (
	pauseFile = "pause"
	auditFile = "audit.jsonl"
)

// FetchPause reads what StorePause has left on the bastion, or gives "". It does
// not wait for a bastion that is down.
func (s *Session) FetchPause(ctx context.Context) (string, error) {
	text, _, err := s.FetchCopy(brief(ctx), pauseFile)
	return strings.TrimSpace(string(text)), err
}

// StorePause leaves one line beside the bastion's copy of the journal.
func (s *Session) StorePause(ctx context.Context, text string) error {
	return s.control.Put(brief(ctx), s.copyPath(pauseFile), strings.NewReader(text+"\n"), 0o600)
}

// FetchAudit reads the bastion's copy of the audit, or gives nil.
func (s *Session) FetchAudit(ctx context.Context) ([]byte, error) {
	content, _, err := s.FetchCopy(brief(ctx), auditFile)
	return content, err
}

// AppendAudit adds lines to it.
func (s *Session) AppendAudit(ctx context.Context, lines []byte) error {
	script := fmt.Sprintf("umask 077; mkdir -p -- %s && printf %%s %s >> %s",
		provision.Quote(s.copyPath("")), provision.Quote(string(lines)), provision.Quote(s.copyPath(auditFile)))
	_, err := s.control.Output(brief(ctx), script)
	return err
}
