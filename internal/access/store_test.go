package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// wantBoth checks what a token's secret and one of its sessions give.
func wantBoth(t *testing.T, s Store, secret, session string, want error) {
	t.Helper()
	if _, err := s.Identify(secret); !errors.Is(err, want) {
		t.Errorf("the token gives %v, want %v", err, want)
	}
	if _, err := s.Resume(session); !errors.Is(err, want) {
		t.Errorf("its session gives %v, want %v", err, want)
	}
}

func TestNoSecretButAdminsIsStored(t *testing.T) {
	s := Store{filepath.Join(t.TempDir(), "state")}
	must(s.Prepare())
	secret := must(s.Create(Token{Name: "vera", Role: Viewer}))
	session := must(s.SignIn(secret))
	files := 0
	wantError(t, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
		files++
		content, _ := os.ReadFile(path)
		if text := path + string(content); strings.Contains(text, secret) || strings.Contains(text, session) {
			t.Errorf("%s has a secret", path)
		}
		if mode := must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
		return nil
	}), "")
	if files != 6 {
		t.Errorf("there are %d files and folders", files)
	}
	// Neither is the other, and what is on disk is neither.
	wantBoth(t, s, session, secret, ErrUnknown)
	wantBoth(t, s, hashOf(secret), hashOf(session), ErrUnknown)
	wantBoth(t, s, "", "", ErrUnknown)
}

func TestSessionsEndWithTheirTokenOrTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Store{t.TempDir()}
		brief := must(s.Create(Token{Name: "brief", Role: Viewer, Expires: time.Now().Add(time.Hour)}))
		briefSession := must(s.SignIn(brief))
		lasting := must(s.Create(Token{Name: "lasting", Role: Viewer}))
		lastingSession := must(s.SignIn(lasting))
		time.Sleep(time.Hour - time.Second)
		wantBoth(t, s, brief, briefSession, nil)
		time.Sleep(time.Second)
		wantBoth(t, s, brief, briefSession, ErrExpired)

		wantError(t, s.Revoke("brief"), "")
		must(s.Create(Token{Name: "brief", Role: Operator}))
		wantBoth(t, s, brief, briefSession, ErrUnknown)
		wantBoth(t, s, lasting, lastingSession, nil)

		time.Sleep(SessionLength)
		_, err := s.Resume(lastingSession)
		wantError(t, err, ErrUnknown.Error())
		must(s.SignIn(lasting))
		if left := must(os.ReadDir(s.path(sessionsDir))); len(left) != 1 {
			t.Errorf("%d sessions are kept", len(left))
		}
	})
}

func TestATokenWithTooManySessionsLosesItsOwnOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Store{t.TempDir()}
		other := must(s.Create(Token{Name: "other", Role: Viewer}))
		otherSession := must(s.SignIn(other))
		busy := must(s.Create(Token{Name: "busy", Role: Viewer}))
		var sessions []string
		for range mostSessions + 1 {
			time.Sleep(time.Second)
			sessions = append(sessions, must(s.SignIn(busy)))
		}
		_, err := s.Resume(sessions[0])
		wantError(t, err, ErrUnknown.Error())
		wantBoth(t, s, busy, sessions[1], nil)
		wantBoth(t, s, other, otherSession, nil)
	})
}

func TestChangesAtTheSameTimeAreAllKept(t *testing.T) {
	s := Store{t.TempDir()}
	const count = 12
	for i := range count {
		must(s.Create(Token{Name: fmt.Sprint("old", i), Role: Viewer}))
	}
	var changes sync.WaitGroup
	var winners atomic.Int32
	for i := range count {
		changes.Go(func() { wantError(t, s.Revoke(fmt.Sprint("old", i)), "") })
		changes.Go(func() { must(s.Identify(must(s.Create(Token{Name: fmt.Sprint("new", i), Role: Viewer})))) })
		changes.Go(func() {
			if _, err := s.Create(Token{Name: "contested", Role: Viewer}); err == nil {
				winners.Add(1)
			}
		})
	}
	changes.Wait()
	if tokens := must(s.List()); len(tokens) != count+1 || winners.Load() != 1 || strings.Contains(fmt.Sprint(tokens), "old") {
		t.Errorf("%d took the same name, and the tokens are %v", winners.Load(), tokens)
	}
}

func TestAdminStaysRevokedUntilItIsCreated(t *testing.T) {
	s := Store{t.TempDir()}
	const old = "as-the-first-release-left-it"
	wantError(t, os.WriteFile(s.path(adminFile), []byte("\ufeff"+old+"\r\n"), 0o600), "")
	id := must(s.Prepare())
	if token := must(s.Identify(old)); token.Name != Admin || token.Role != Operator || !token.Sees("any") {
		t.Errorf("the first release's token is %+v", token)
	}
	session := must(s.SignIn(old))

	wantError(t, s.Revoke(Admin), "")
	if must(s.Prepare()) != id || must(s.AdminSecret()) != "" {
		t.Error("a restart changed the ID, or made a new admin")
	}
	wantError(t, s.writeAdmin(old), "")
	wantBoth(t, s, old, session, ErrUnknown)

	created := must(s.Create(Token{Name: Admin, Role: Operator}))
	session = must(s.SignIn(created))
	wantError(t, os.Remove(s.path(adminFile)), "")
	must(s.Prepare())
	wantBoth(t, s, created, session, ErrUnknown)
	must(s.Identify(must(s.AdminSecret())))
}

func TestFilesThatAreUnfitLetNobodyIn(t *testing.T) {
	const secret = "long-enough-to-be-a-token"
	for _, bad := range []struct {
		file, content, want string
		mode                os.FileMode
	}{
		{adminFile, "\n", "fewer than", 0o600},
		{adminFile, secret, "open to every user", 0o644},
		{tokensFile, "", "is damaged", 0o600},
		{tokensFile, `{"version": 2}`, "has version 2", 0o600},
	} {
		s := Store{t.TempDir()}
		wantError(t, s.writeAdmin(secret), "")
		wantError(t, errors.Join(os.WriteFile(s.path(bad.file), []byte(bad.content), 0o600), os.Chmod(s.path(bad.file), bad.mode)), "")
		_, err := s.Prepare()
		wantError(t, err, bad.want)
		_, err = s.Identify(secret)
		wantError(t, err, bad.want)
	}
}

func TestAnUnknownRoleHasNothingAndIsHadByNone(t *testing.T) {
	for _, unknown := range []Role{"", "owner"} {
		if unknown.Includes(Viewer) || unknown.Includes(unknown) || Operator.Includes(unknown) || (Token{Role: unknown}).Sees("web") {
			t.Errorf("the role %q allows something", unknown)
		}
	}
}
