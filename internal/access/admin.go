package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/textfile"
)

// Admin names the operator whose secret is kept as it is, in adminFile, so that
// `muster status` can print a link that signs in.
const Admin = "admin"

const shortestSecret = 16

// AdminSecret is empty if there is no admin token.
func (s Store) AdminSecret() (string, error) {
	stored, err := s.read()
	if err != nil {
		return "", err
	}
	secret, _, err := s.admin(stored)
	return secret, err
}

// admin gives an empty secret if the file is gone, or has been put back after it was revoked.
func (s Store) admin(stored *contents) (secret string, token Token, err error) {
	path := s.path(adminFile)
	info, err := os.Stat(path)
	if err == nil {
		secret, err = textfile.ReadValue(path)
	}
	secret = strings.TrimSpace(secret)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", Token{}, nil
	case err != nil:
		return "", Token{}, fmt.Errorf("read the token: %w", err)
	case slices.Contains(stored.RevokedAdmins, hashOf(secret)):
		return "", Token{}, nil
	case info.Mode().Perm()&0o007 != 0:
		return "", Token{}, fmt.Errorf("the token %s is open to every user; delete it to have a new one made, or chmod 600 it", path)
	case len(secret) < shortestSecret:
		return "", Token{}, fmt.Errorf("the token %s has fewer than %d characters; delete it to have a new one made", path, shortestSecret)
	}
	return secret, Token{Name: Admin, Role: Operator, Pipelines: []string{}, Created: info.ModTime().UTC()}, nil
}

func (s Store) writeAdmin(secret string) error {
	return atomicfile.WriteIfChanged(s.path(adminFile), []byte(secret+"\n"), true)
}

func (s Store) createAdmin(stored *contents, secret string) error {
	present, _, err := s.admin(stored)
	if err != nil {
		return err
	}
	if present != "" {
		return nameTaken(Admin)
	}
	stored.AdminIsOff = false
	return s.writeAdmin(secret)
}

// revokeAdmin also takes a file that is unfit for use, which is when it is needed most.
func (s Store) revokeAdmin(stored *contents) error {
	secret, err := textfile.ReadValue(s.path(adminFile))
	if errors.Is(err, fs.ErrNotExist) {
		return unknownName(Admin)
	}
	if err != nil {
		return fmt.Errorf("read the token: %w", err)
	}
	stored.AdminIsOff = true
	stored.RevokedAdmins = append(stored.RevokedAdmins, hashOf(strings.TrimSpace(secret)))
	// A file that cannot be removed, such as a mounted secret, is refused by its hash.
	_ = os.Remove(s.path(adminFile))
	return nil
}

// Owner gives the user who has to be able to read the tokens, if any have been stored.
func (s Store) Owner() (uid int, known bool) {
	for _, name := range []string{tokensFile, adminFile} {
		if info, err := os.Stat(s.path(name)); err == nil {
			return int(info.Sys().(*syscall.Stat_t).Uid), true
		}
	}
	return 0, false
}
