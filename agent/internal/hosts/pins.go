package hosts

import (
	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/provision/ssh"
)

// ExportPins gives the pinned host keys, for the bastion's copy of the journal.
func (s *Session) ExportPins() []byte { return s.pins.Export() }

// ImportPins takes the keys that ExportPins gave on another machine.
func (s *Session) ImportPins(content []byte) error { return s.pins.Import(content) }

// KnownHosts gives the pinned host keys as a known_hosts file.
func KnownHosts(pinsFile string) ([]byte, error) {
	pins, err := ssh.OpenPins(pinsFile)
	if err != nil {
		return nil, err
	}
	return pins.KnownHosts(), nil
}

// AcceptKeys lets hosts show the given keys in place of their pinned ones.
func AcceptKeys(pinsFile string, keys []gate.HostKey) error {
	pins, err := ssh.OpenPins(pinsFile)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := pins.Accept(key.Identity, key.Fingerprint); err != nil {
			return err
		}
	}
	return nil
}

// ChangedKeys finds every changed host key in a tree of errors.
func ChangedKeys(err error) []gate.KeyChange {
	switch err := err.(type) { //nolint:errorlint // this walks the tree itself, to find more than the first
	case *ssh.KeyChangedError:
		key := gate.HostKey{Identity: err.Identity, Fingerprint: err.Fingerprint}
		return []gate.KeyChange{{Host: err.Host, Key: key, StateWouldShow: err.HasIncarnation}}
	case interface{ Unwrap() error }:
		return ChangedKeys(err.Unwrap())
	case interface{ Unwrap() []error }:
		var all []gate.KeyChange
		for _, inner := range err.Unwrap() {
			all = append(all, ChangedKeys(inner)...)
		}
		return all
	}
	return nil
}
