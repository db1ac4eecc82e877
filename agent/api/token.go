package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/textfile"
)

// tokenFile is in the state directory.
const tokenFile = "api-token"

const (
	shortestToken = 16
	sessionLength = 7 * 24 * time.Hour
)

// token is the one credential. Sessions are signed with it, so they outlast a
// restart and end when it is replaced.
type token string

func loadOrMakeToken(stateDir string) (token, error) {
	path := filepath.Join(stateDir, tokenFile)
	t, err := loadToken(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return t, err
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return "", fmt.Errorf("make the state directory: %w", err)
	}
	fresh := rand.Text() + rand.Text()
	if err := renameio.WriteFile(path, []byte(fresh+"\n"), 0o600); err != nil {
		return "", fmt.Errorf("write the token %s: %w", path, err)
	}
	return token(fresh), nil
}

func loadToken(path string) (token, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if info.Mode().Perm()&0o007 != 0 {
		return "", fmt.Errorf("the token %s is open to every user; delete it to have a new one made, or chmod 600 it", path)
	}
	content, err := textfile.ReadValue(path)
	if err != nil {
		return "", fmt.Errorf("read the token: %w", err)
	}
	text := strings.TrimSpace(content)
	if len(text) < shortestToken {
		return "", fmt.Errorf("the token %s has fewer than %d characters; delete it to have a new one made", path, shortestToken)
	}
	return token(text), nil
}

// sameSecret compares digests, so that its timing reveals neither a secret's content nor its length.
func sameSecret(a, b string) bool {
	sumA := sha256.Sum256([]byte(a))
	sumB := sha256.Sum256([]byte(b))
	return hmac.Equal(sumA[:], sumB[:])
}

func (t token) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs between daemons, because cookies ignore the port, and two
// tunnels to localhost would otherwise sign each other out.
func (t token) cookieName() string { return "muster_" + t.sign("cookie")[:8] }

func (t token) newSession(now time.Time) string {
	expiry := strconv.FormatInt(now.Add(sessionLength).Unix(), 10)
	return expiry + "." + t.sign("session "+expiry)
}

func (t token) validSession(session string, now time.Time) bool {
	expiry, signature, _ := strings.Cut(session, ".")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	return err == nil && sameSecret(signature, t.sign("session "+expiry)) && now.Unix() < seconds
}
