package ssh

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// knownHosts is a set of known_hosts files, parsed.
type knownHosts struct {
	check ssh.HostKeyCallback
	infos []fs.FileInfo
	// authorities are the @cert-authority lines, which the library does not
	// tell from the others.
	authorities map[place]bool
}

type place struct {
	file string
	line int
}

// listing is what known_hosts has for one address.
type listing struct {
	keys         []knownhosts.KnownKey
	hasAuthority bool
}

// knownHostsCache parses files again only when they have changed.
type knownHostsCache struct {
	mu     sync.Mutex
	parsed map[string]*knownHosts
}

// load passes over missing files, unless they are required.
func (c *knownHostsCache) load(files []string, required bool) (*knownHosts, error) {
	known := &knownHosts{authorities: map[place]bool{}}
	var present []string
	for _, file := range files {
		info, err := os.Stat(file)
		if err == nil {
			present = append(present, file)
			known.infos = append(known.infos, info)
		} else if required {
			return nil, fmt.Errorf("reading known_hosts, which verifies host keys: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	name := strings.Join(present, "\x00")
	if cached := c.parsed[name]; cached != nil && slices.EqualFunc(cached.infos, known.infos, sameContent) {
		return cached, nil
	}
	var err error
	known.check, err = knownhosts.New(present...)
	if err != nil {
		return nil, fmt.Errorf("reading known_hosts, which verifies host keys: %w", err)
	}
	for _, file := range present {
		content, _ := os.ReadFile(file)
		for i, line := range strings.Split(string(content), "\n") {
			if strings.HasPrefix(strings.TrimSpace(line), "@cert-authority") {
				known.authorities[place{file, i + 1}] = true
			}
		}
	}
	if c.parsed == nil {
		c.parsed = map[string]*knownHosts{}
	}
	c.parsed[name] = known
	return known, nil
}

// lookUp lists the keys for an address. The library gives them only in a
// refusal, so it is shown a key that nobody has.
func (k *knownHosts) lookUp(endpoint string) (found listing) {
	nobodys, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	var refusal *knownhosts.KeyError
	if errors.As(k.check(endpoint, &net.TCPAddr{}, nobodys), &refusal) {
		for _, listed := range refusal.Want {
			if k.authorities[place{listed.Filename, listed.Line}] {
				found.hasAuthority = true
			} else {
				found.keys = append(found.keys, listed)
			}
		}
	}
	return found
}
