package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/atomicfile"
)

const (
	// SessionLength is how long a session lasts, unless its token ends first.
	SessionLength = 7 * 24 * time.Hour
	// mostSessions keeps the holder of one token from filling the disk.
	mostSessions = 100
)

// session is a file in sessionsDir, named by the hash of the session's secret.
type session struct {
	// Token is a hash. A name would let the session pass to a later token of that name.
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// SignIn trades a token's secret for that of a new session.
func (s Store) SignIn(tokenSecret string) (sessionSecret string, err error) {
	if _, err := s.Identify(tokenSecret); err != nil {
		return "", err
	}
	begun := session{Token: hashOf(tokenSecret), Expires: time.Now().Add(SessionLength).UTC()}
	data, err := json.Marshal(begun)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(s.path(sessionsDir), 0o700); err != nil {
		return "", fmt.Errorf("keep the session: %w", err)
	}
	s.makeRoomFor(begun)
	sessionSecret = newSecret()
	return sessionSecret, atomicfile.WriteIfChanged(s.path(sessionsDir, hashOf(sessionSecret)), data, true)
}

// Resume finds the token of a session that has not ended.
func (s Store) Resume(sessionSecret string) (Token, error) {
	found, err := s.readSession(hashOf(sessionSecret))
	if err != nil {
		return Token{}, err
	}
	return s.find(found.Token)
}

// SignOut ends a session, if there is one with this secret.
func (s Store) SignOut(sessionSecret string) error {
	err := os.Remove(s.path(sessionsDir, hashOf(sessionSecret)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("end the session: %w", err)
	}
	return nil
}

// readSession takes a damaged session for one that has ended, since signing in mends that.
func (s Store) readSession(name string) (session, error) {
	data, err := os.ReadFile(s.path(sessionsDir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return session{}, fmt.Errorf("read the session: %w", err)
	}
	var found session
	if json.Unmarshal(data, &found) != nil || !time.Now().Before(found.Expires) {
		return session{}, ErrUnknown
	}
	return found, nil
}

// makeRoomFor removes the sessions whose time is over, and the oldest of a token that has too many.
func (s Store) makeRoomFor(begun session) {
	files, _ := os.ReadDir(s.path(sessionsDir))
	expiries := map[string]time.Time{}
	var siblings []string
	for _, file := range files {
		name := file.Name()
		if strings.HasPrefix(name, ".") {
			// Another sign-in is writing it.
			continue
		}
		found, err := s.readSession(name)
		if errors.Is(err, ErrUnknown) {
			os.Remove(s.path(sessionsDir, name))
		} else if found.Token == begun.Token {
			expiries[name] = found.Expires
			siblings = append(siblings, name)
		}
	}
	slices.SortFunc(siblings, func(a, b string) int { return expiries[a].Compare(expiries[b]) })
	for _, name := range siblings[:max(0, len(siblings)+1-mostSessions)] {
		os.Remove(s.path(sessionsDir, name))
	}
}
