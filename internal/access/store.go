package access

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The errors of a credential that lets nobody in. Any other error is a fault of the store.
var (
	ErrUnknown = errors.New("the token is unknown, or has been revoked")
	ErrExpired = errors.New("the token has expired")
)

// Store is the tokens and sessions of one state directory. Many processes may use it at once.
type Store struct{ Dir string }

// Prepare is for a service that starts. It makes the admin token, unless there is one or it has
// been revoked. The ID that it returns stays the same, and differs from other directories'.
func (s Store) Prepare() (id string, err error) {
	err = s.update(func(stored *contents) error {
		stored.ID = cmp.Or(stored.ID, strings.ToLower(rand.Text()[:8]))
		id = stored.ID
		secret, _, err := s.admin(stored)
		if err != nil || secret != "" || stored.AdminIsOff {
			return err
		}
		return s.writeAdmin(newSecret())
	})
	return id, err
}

// Create returns the new token's secret. Only admin's can be had again.
func (s Store) Create(token Token) (secret string, err error) {
	if err := token.Check(); err != nil {
		return "", err
	}
	token.Created = time.Now().UTC()
	token.Pipelines = append([]string{}, slices.Compact(slices.Sorted(slices.Values(token.Pipelines)))...)
	secret = newSecret()
	err = s.update(func(stored *contents) error {
		if token.Name == Admin {
			return s.createAdmin(stored, secret)
		}
		// The audit would not tell two names apart that differ only in case.
		for _, other := range stored.Tokens {
			if strings.EqualFold(other.Name, token.Name) {
				return nameTaken(other.Name)
			}
		}
		stored.Tokens = append(stored.Tokens, entry{token, hashOf(secret)})
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// Revoke ends a token, and with it its sessions.
func (s Store) Revoke(name string) error {
	return s.update(func(stored *contents) error {
		if name == Admin {
			return s.revokeAdmin(stored)
		}
		at := slices.IndexFunc(stored.Tokens, func(e entry) bool { return e.Name == name })
		if at < 0 {
			return unknownName(name)
		}
		stored.Tokens = slices.Delete(stored.Tokens, at, at+1)
		return nil
	})
}

func nameTaken(name string) error {
	return fmt.Errorf("there is already a token %q; choose another name, or first run: muster token revoke %s", name, name)
}

func unknownName(name string) error {
	return fmt.Errorf("there is no token %q; `muster token list` has their names", name)
}

// List gives the tokens by name, also those that have expired.
func (s Store) List() ([]Token, error) {
	stored, err := s.read()
	if err != nil {
		return nil, err
	}
	secret, admin, err := s.admin(stored)
	if err != nil {
		return nil, err
	}
	tokens := []Token{}
	if secret != "" {
		tokens = append(tokens, admin)
	}
	for _, e := range stored.Tokens {
		tokens = append(tokens, e.Token)
	}
	slices.SortFunc(tokens, func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
	return tokens, nil
}

// Identify finds the token that has this secret.
func (s Store) Identify(secret string) (Token, error) { return s.find(hashOf(secret)) }

func (s Store) find(hash string) (Token, error) {
	stored, err := s.read()
	if err != nil {
		return Token{}, err
	}
	for _, e := range stored.Tokens {
		if e.Hash != hash {
			continue
		}
		if e.HasExpired() {
			return Token{}, ErrExpired
		}
		return e.Token, nil
	}
	secret, admin, err := s.admin(stored)
	if err != nil {
		return Token{}, err
	}
	if secret == "" || hashOf(secret) != hash {
		return Token{}, ErrUnknown
	}
	return admin, nil
}
