package api

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	certificateFile, keyFile string

	mu       sync.Mutex
	loaded   *tls.Certificate
	modified time.Time
}

// current keeps the last good pair while a renewal has replaced only one file.
func (c *certificate) current() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var modified time.Time
	if info, err := os.Stat(c.certificateFile); err == nil {
		modified = info.ModTime()
	}
	if c.loaded != nil && modified.Equal(c.modified) {
		return c.loaded, nil
	}
	pair, err := tls.LoadX509KeyPair(c.certificateFile, c.keyFile)
	if err == nil {
		c.loaded = &pair
		c.modified = modified
	} else if c.loaded == nil {
		return nil, fmt.Errorf("load --tls-cert %s and --tls-key %s: %w", c.certificateFile, c.keyFile, err)
	}
	return c.loaded, nil
}

func (c *certificate) covers(host string) bool {
	pair, err := c.current()
	return err == nil && pair.Leaf.VerifyHostname(host) == nil
}

// nameFor prefers the address, and otherwise takes a name that a browser would accept.
func (c *certificate) nameFor(address string) string {
	pair, err := c.current()
	if err != nil || c.covers(address) {
		return address
	}
	for _, name := range pair.Leaf.DNSNames {
		if !strings.Contains(name, "*") {
			return name
		}
	}
	return address
}
