package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/textfile"
)

// These are in the state directory.
const (
	adminFile   = "api-token"
	tokensFile  = "api-tokens.json"
	lockFile    = "api-tokens.lock"
	sessionsDir = "api-sessions"
)

const fileVersion = 1

// contents is what tokensFile holds.
type contents struct {
	Version int `json:"version"`
	// ID tells this state directory from others. It is no secret.
	ID     string  `json:"id,omitempty"`
	Tokens []entry `json:"tokens"`
	// AdminIsOff keeps a service from making a new admin token in place of one that was revoked.
	AdminIsOff bool `json:"admin_is_off,omitempty"`
	// RevokedAdmins are hashes. They keep a copy of adminFile that is put back from working again.
	RevokedAdmins []string `json:"revoked_admins,omitempty"`
}

type entry struct {
	Token
	Hash string `json:"sha256"`
}

func (s Store) path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

// read needs no lock, since the file is only ever replaced whole.
func (s Store) read() (*contents, error) {
	path := s.path(tokensFile)
	data, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &contents{Version: fileVersion, Tokens: []entry{}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the tokens: %w", err)
	}
	var stored contents
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; restore it, or delete it and create the tokens again", path, err)
	}
	if stored.Version != fileVersion {
		return nil, fmt.Errorf("%s has version %d, and this muster reads version %d; use the muster that wrote it", path, stored.Version, fileVersion)
	}
	return &stored, nil
}

// update lets one process at a time change the tokens. Nothing is stored if change fails.
func (s Store) update(change func(*contents) error) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("make the state directory: %w", err)
	}
	lock := flock.New(s.path(lockFile), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the tokens: %w", err)
	}
	defer lock.Close()
	stored, err := s.read()
	if err != nil {
		return err
	}
	if err := change(stored); err != nil {
		return err
	}
	data, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteIfChanged(s.path(tokensFile), append(data, '\n'), true)
}
