package api

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/access"
)

// These are in the state directory, which several daemons may share.
const (
	// urlFile has the address of the daemon that started last.
	urlFile = "api-url"
	// listenersDir has a file with each daemon's address. The daemon keeps it
	// locked, which tells it from the file of one that was killed.
	listenersDir = "api-listeners"
)

// publishURL says where a daemon listens, until withdraw is called.
func publishURL(stateDir, address string) (withdraw func(), err error) {
	own := flock.New(filepath.Join(stateDir, listenersDir, rand.Text()))
	withdraw = func() {
		os.Remove(own.Path())
		own.Close()
		handOver(stateDir, address)
	}
	err = os.MkdirAll(filepath.Dir(own.Path()), 0o700)
	if err == nil {
		err = own.Lock()
	}
	if err == nil {
		err = errors.Join(os.WriteFile(own.Path(), []byte(address+"\n"), 0o600), writeURL(stateDir, address))
	}
	if err != nil {
		withdraw()
		return nil, fmt.Errorf("note the listener's address in %s: %w", stateDir, err)
	}
	_, abandoned := listeners(stateDir)
	for _, path := range abandoned {
		os.Remove(path)
	}
	return withdraw, nil
}

// handOver gives urlFile to another daemon, if it has this address.
func handOver(stateDir, address string) {
	path := filepath.Join(stateDir, urlFile)
	if current, _ := readURL(path); current != address {
		return
	}
	if live, _ := listeners(stateDir); len(live) == 0 || writeURL(stateDir, live[0]) != nil {
		os.Remove(path)
	}
}

// listeners gives the addresses of the daemons that are alive, and the files that
// dead ones have left.
func listeners(stateDir string) (live, abandoned []string) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, listenersDir))
	for _, entry := range entries {
		path := filepath.Join(stateDir, listenersDir, entry.Name())
		// An empty file is that of a daemon which is starting.
		address, _ := readURL(path)
		if address == "" {
			continue
		}
		probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if free, err := probe.TryRLock(); free {
			abandoned = append(abandoned, path)
		} else if err == nil {
			live = append(live, address)
		}
		probe.Close()
	}
	return live, abandoned
}

func writeURL(stateDir, address string) error {
	return renameio.WriteFile(filepath.Join(stateDir, urlFile), []byte(address+"\n"), 0o600)
}

func readURL(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

// SignInLink is the link to the status page of a daemon that listens with this
// state directory. It holds the admin token, unless that has been revoked.
//
// Deprecated: This is for muster's own use. `muster status` prints the link.
func SignInLink(stateDir string) (string, error) {
	address, err := readURL(filepath.Join(stateDir, urlFile))
	if live, _ := listeners(stateDir); len(live) > 0 && !slices.Contains(live, address) {
		address = live[0]
	} else if err != nil {
		return "", err
	}
	secret, err := access.Store{Dir: stateDir}.AdminSecret()
	if err != nil {
		return "", err
	}
	if secret == "" {
		return address, nil
	}
	return address + "?token=" + url.QueryEscape(secret), nil
}
