package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// ErrHostKey matches every refusal of a host key. Nothing has been sent to
// such a machine, not even the user's name.
var ErrHostKey = errors.New("wrong host key")

// KeyChangedError means that a machine shows another key than its pin.
type KeyChangedError struct {
	Host, Identity string
	// HasIncarnation means that the state says it is still the same machine.
	// Otherwise it may have been replaced.
	HasIncarnation bool
	// Fingerprint is the new key's.
	Fingerprint string

	endpoint, pinned string
}

func (e *KeyChangedError) Error() string {
	text := fmt.Sprintf("the host key of %s has changed from %s to %s", e.Host, e.pinned, e.Fingerprint)
	if !e.HasIncarnation {
		return text + ", and the state does not tell whether the machine was replaced"
	}
	return text + ", though the state says that it is the same machine; if the new key is right, add it to known_hosts for " + e.endpoint
}

// Is makes the error an ErrHostKey.
func (e *KeyChangedError) Is(target error) bool { return errors.Is(ErrHostKey, target) }

// keyCheck judges the key that one machine shows in one handshake.
type keyCheck struct {
	login   login
	options *Options
	known   *knownHosts
	listing listing
	pinned  pin
	// outdated means that known_hosts lists an earlier machine at this address.
	outdated bool
	// current means that the pins already say all that this handshake could.
	current bool
}

func (p *Pool) newKeyCheck(l login) (*keyCheck, error) {
	files, required := l.knownHostsFiles, false
	if p.options.KnownHosts != "" {
		files, required = []string{p.options.KnownHosts}, p.options.Strict
	}
	known, err := p.knownHosts.load(files, required)
	if err != nil {
		return nil, err
	}
	c := &keyCheck{login: l, options: &p.options, known: known, listing: known.lookUp(l.endpoint())}
	return c, p.options.Pins.view(func(set *pinSet) {
		c.pinned, _ = set.find(l.pin(""))
		c.current = c.pinned == l.pin(c.pinned.Key) && set.isLatest(c.pinned)
		former := set.formerKeys(l.pin(""))
		c.outdated = slices.ContainsFunc(c.listing.keys, func(listed knownhosts.KnownKey) bool {
			return slices.Contains(former, keyText(listed.Key))
		})
	})
}

// algorithms asks first for the kinds of key that can be verified, since a
// server has several and shows one.
func (c *keyCheck) algorithms() []string {
	var wanted []string
	if c.listing.hasAuthority {
		wanted = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	var kinds []string
	for _, listed := range c.listing.keys {
		kinds = append(kinds, listed.Key.Type())
	}
	if kind, _, found := strings.Cut(c.pinned.Key, " "); found && (len(kinds) == 0 || slices.Contains(kinds, kind) || c.outdated) {
		kinds = slices.Insert(kinds, 0, kind)
	}
	for _, kind := range append(kinds, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA) {
		if slices.Contains(wanted, kind) {
			continue
		}
		if kind == ssh.KeyAlgoRSA {
			wanted = append(wanted, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		wanted = append(wanted, kind)
	}
	return wanted
}

// verify pins the key if it is acceptable.
func (c *keyCheck) verify(shown ssh.PublicKey) error {
	key := shown
	verdict := c.known.check(c.login.endpoint(), &net.TCPAddr{}, shown)
	if certificate, ok := shown.(*ssh.Certificate); ok {
		if key = certificate.Key; verdict != nil && c.known.check(c.login.endpoint(), &net.TCPAddr{}, key) != nil {
			return fmt.Errorf("%w: the certificate of %s is not valid: %w", ErrHostKey, c.login, verdict)
		}
	} else if verdict != nil {
		if err := c.withoutVoucher(key, verdict); err != nil {
			return err
		}
	}
	latest := c.login.pin(keyText(key))
	if c.current && latest == c.pinned {
		return nil
	}
	return c.options.Pins.change(func(set *pinSet) { set.put(latest) })
}

// withoutVoucher judges a key that known_hosts does not have.
func (c *keyCheck) withoutVoucher(key ssh.PublicKey, verdict error) error {
	fingerprint := ssh.FingerprintSHA256(key)
	var revoked *knownhosts.RevokedError
	if errors.As(verdict, &revoked) {
		return fmt.Errorf("%w: %s shows %s, which %s:%d revokes", ErrHostKey, c.login, fingerprint, revoked.Revoked.Filename, revoked.Revoked.Line)
	}
	accepted := c.pinned.Accepted == fingerprint
	if len(c.listing.keys) > 0 && (c.options.Strict || !c.outdated) {
		listed := c.listing.keys[0]
		return fmt.Errorf("%w: %s shows %s, but %s:%d has %s; if the new key is right, correct that line",
			ErrHostKey, c.login, fingerprint, listed.Filename, listed.Line, ssh.FingerprintSHA256(listed.Key))
	}
	if c.options.Strict {
		return fmt.Errorf("%w: %s shows %s, which is not in %s; with host_keys = \"strict\" it must be added there first",
			ErrHostKey, c.login, fingerprint, cmp.Or(c.options.KnownHosts, c.login.knownHostsFiles[0]))
	}
	if c.pinned.Key == "" || c.pinned.Key == keyText(key) || accepted {
		return nil
	}
	changed := &KeyChangedError{
		Host: cmp.Or(c.login.Name, c.login.Address), Identity: c.pinned.Identity, HasIncarnation: c.login.Incarnation != "",
		Fingerprint: fingerprint, endpoint: knownhosts.Normalize(c.login.endpoint()), pinned: "an unreadable pin",
	}
	if pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.pinned.Key)); err == nil {
		changed.pinned = ssh.FingerprintSHA256(pinned)
	}
	return changed
}

func keyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
